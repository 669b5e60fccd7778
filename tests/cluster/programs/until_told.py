"""Trains on every rank until a file named `stop` appears in the folder where the ranks meet."""

import os
import sys
import time

import torch
import torch.distributed as dist
from leaving import leave

folder, rank, size = sys.argv[1], int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.set_num_threads(1)
dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
os.write(1, f"{time.monotonic()}\n".encode())
weights, stop, steps = torch.ones(64, requires_grad=True), torch.zeros(1), 0
optimizer = torch.optim.SGD([weights], lr=0.01)
while not stop.item() or steps < 20:
    time.sleep(0.05)
    weights.square().sum().backward()
    stop[0] = os.path.exists(f"{folder}/stop")
    dist.all_reduce(stop)
    optimizer.step()
    steps += 1
leave()
