"""PyTorch workloads. On the CPU they are small, and serve only to check this program."""

import argparse
from contextlib import nullcontext
from functools import partial

import torch
from phases import run_phase, warm_up
from torch import nn

LAUNCHES = 1000
NODES = 20


def transformer(device):
    """GPT-2's smallest shape, with random weights, trained in bfloat16 as is usual."""
    on_gpu = device != "cpu"
    width, layers, words, tokens = (768, 12, 50_304, 1024) if on_gpu else (24, 1, 64, 8)
    layer = nn.TransformerEncoderLayer(
        width, 12, 4 * width, dropout=0, activation="gelu", batch_first=True, norm_first=True
    )
    embedding = nn.Embedding(words, width)
    blocks = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width), enable_nested_tensor=False)
    head = nn.Linear(width, words, bias=False)
    optimizer = torch.optim.AdamW(nn.ModuleList([embedding, blocks, head]).to(device).parameters())
    mask = nn.Transformer.generate_square_subsequent_mask(tokens, device=device)
    texts = torch.randint(words, (4, tokens + 1))

    def step():
        batch = texts.to(device)
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            guesses = head(blocks(embedding(batch[:, :-1]), mask=mask, is_causal=True))
            loss = nn.functional.cross_entropy(guesses.flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        return loss

    return step


def launches(device):
    """Kernels far shorter than their launch calls."""
    count = torch.zeros(1, device=device)

    def step():
        for _ in range(LAUNCHES):
            count.add_(1)
        return count

    return step


def graph(device):
    """A graph of kernels that each add one. The CPU has no graphs, and just adds."""
    counts = zeros(device)

    def add():
        for _ in range(NODES):
            counts.add_(1)

    add()
    if device == "cuda":
        captured = torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured):
            add()

    def step():
        captured.replay() if device == "cuda" else add()
        return counts

    return step


def compiled(device, mode=None):
    width = 2048 if device == "cuda" else 8
    model = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(4 * width, width).to(device)
    loss_of = torch.compile(lambda inputs: model(inputs).square().mean(), mode=mode, fullgraph=True)

    def step():
        torch.compiler.cudagraph_mark_step_begin()
        optimizer.zero_grad()
        loss = loss_of(batch)
        loss.backward()
        optimizer.step()
        return loss

    return step


def triton(device):
    """On the CPU, this needs TRITON_INTERPRET=1."""
    from triton_kernel import BLOCK, add_one

    counts = zeros(device)

    def step():
        add_one[(counts.numel() // BLOCK,)](counts, BLOCK, num_warps=4)
        return counts

    return step


def bad_index(device):
    """On a GPU, the kernel fails an assertion, and a later call reports it."""
    values, index = torch.zeros(8, device=device), torch.tensor([1000], device=device)
    return lambda: values[index]


def zeros(device):
    return torch.zeros(1 << 26 if device == "cuda" else 1 << 10, device=device)


def wait(result):
    """All the work is on one stream, so this copy waits for it."""
    return result.detach().flatten()[-1].item()


WORKLOADS = {
    **{each.__name__: each for each in (transformer, launches, graph, compiled, triton, bad_index)},
    "compiled_graphs": partial(compiled, mode="reduce-overhead"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "xpu", "cpu"])
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("steps", type=int)
    parser.add_argument("phases", nargs="*", help="each is plain, or profiled by torch.profiler")
    parser.add_argument("--trace", help="where the profiler's trace goes")
    options = parser.parse_args()
    torch.manual_seed(0)
    step = WORKLOADS[options.workload](options.device)
    warm_up(step, wait)
    for phase in options.phases or ["plain"]:
        with torch.profiler.profile() if phase == "profiled" else nullcontext() as profiler:
            run_phase(step, options.steps, wait)
        if profiler and options.trace:
            profiler.export_chrome_trace(options.trace)
