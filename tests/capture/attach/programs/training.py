"""Trains the same small model from the same seed again and again, and fails if a result differs.

It answers each line of its input with the value of that expression, and ends with its input. With
the argument "workers", its batches come from a DataLoader that forks anew for each epoch.
"""

import gc
import os
import select
import sys

import torch

torch.set_num_threads(1)


def originals():
    """What the hook replaces while it is attached."""
    module, loader = torch.nn.Module, torch.utils.data.DataLoader
    return [module._call_impl, module.train, loader.__iter__, torch.save, *gc.callbacks]


def train():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    data = torch.utils.data.TensorDataset(torch.randn(64, 8))
    for (batch,) in torch.utils.data.DataLoader(data, 4, num_workers=int("workers" in sys.argv)):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    return [each.tolist() for each in model.parameters()]


first, at_first, rounds = train(), originals(), 1
print("ready", flush=True)
while True:
    assert train() == first
    rounds += 1
    if select.select([0], [], [], 0.005)[0]:
        if not (line := os.read(0, 4096)):
            break
        print(eval(line), flush=True)
print(rounds)
