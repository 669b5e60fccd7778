"""A job for torchrun in which rank 1 is late in every step. With --hang, it stops at step 20."""

import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.profiler import record_function

dist.init_process_group("gloo")
hangs = "--hang" in sys.argv
group = dist.new_group(timeout=timedelta(seconds=10) if hangs else None)
weights = torch.zeros(65_536, requires_grad=True)
optimizer = torch.optim.SGD([weights], lr=0.01)
for step in range(30):
    with record_function("load batch"):
        time.sleep(0.08 if dist.get_rank() == 1 else 0.02)
    if hangs and step == 20 and dist.get_rank() == 1:
        with record_function("save checkpoint"):
            time.sleep(60)
    weights.sum().backward()
    dist.all_reduce(weights.grad, group=group)
    optimizer.step()
    optimizer.zero_grad()
dist.destroy_process_group()
del group  # which ends its threads. If one outlives Python, it can abort the process
