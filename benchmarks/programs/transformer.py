"""Takes two training steps of a small transformer for each line of input, and times the second.

The first brings back the caches that the program lost while it waited. With the argument "profiler"
it runs under torch.profiler. With "switched" and the path of empty_callback.c's library, under
janus, each line says what is to be recorded. Then it has not waited, and so the first step, which
only settles Python after the switch, takes a single word.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable

import torch

WIDTH, HEADS, LAYERS, TOKENS, BATCH, WORDS = 128, 4, 2, 64, 16, 1000


def switch(setting: str) -> None:
    from _janus_hook import callback, operators

    if operators._stop_modules:
        operators._stop_modules.pop()()
    operators._requests.clear()
    callback.record(0)
    ctypes.CDLL(sys.argv[2]).listen_idly(setting == "empty")
    if setting not in ("off", "again", "empty"):
        operators.begin(torch, shapes=setting == "shapes", memory=setting == "memory")
    if setting == "operators":
        operators._stop_modules.pop()()


def training() -> Callable[..., None]:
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
    batch = torch.randint(WORDS, (BATCH, TOKENS + 1))

    def step(text: torch.Tensor = batch) -> None:
        optimizer.zero_grad()
        guesses = model(text[:, :-1]).flatten(0, 1)
        torch.nn.functional.cross_entropy(guesses, text[:, 1:].flatten()).backward()
        optimizer.step()

    return step


def main() -> None:
    step = training()
    if sys.argv[1:] == ["profiler"]:
        torch.profiler.profile().start()
    for line in sys.stdin:
        if sys.argv[1:2] == ["switched"]:
            switch(line.strip())
            step(torch.zeros(1, 2, dtype=torch.int64))
        else:
            step()
        start_ns = time.perf_counter_ns()
        step()
        print(time.perf_counter_ns() - start_ns, flush=True)
    os._exit(0)  # so that the profiler is charged for recording only, and never for its report


if __name__ == "__main__":
    main()
