"""Takes two training steps of a small transformer for each line of input, and times the second.

The first brings back the caches that the program lost while it waited. With the argument "profiler"
it runs under torch.profiler.
"""

import os
import sys
import time
from collections.abc import Callable

import torch

WIDTH, HEADS, LAYERS, TOKENS, BATCH, WORDS = 128, 4, 2, 64, 16, 1000


def training() -> Callable[[], None]:
    """Returns the way to take a step."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, batch_first=True)
    model = torch.nn.Sequential(
        torch.nn.Embedding(WORDS, WIDTH),
        torch.nn.TransformerEncoder(layer, LAYERS),
        torch.nn.Linear(WIDTH, WORDS),
    )
    optimizer = torch.optim.AdamW(model.parameters())
    text = torch.randint(WORDS, (BATCH, TOKENS + 1))

    def step() -> None:
        optimizer.zero_grad()
        guesses = model(text[:, :-1]).flatten(0, 1)
        torch.nn.functional.cross_entropy(guesses, text[:, 1:].flatten()).backward()
        optimizer.step()

    return step


def main() -> None:
    step = training()
    if sys.argv[1:] == ["profiler"]:
        torch.profiler.profile().start()
    for _ in sys.stdin:
        step()
        start_ns = time.perf_counter_ns()
        step()
        print(time.perf_counter_ns() - start_ns, flush=True)
    os._exit(0)  # so that the profiler is charged for recording only, and never for its report


if __name__ == "__main__":
    main()
