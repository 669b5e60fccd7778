"""A data-parallel job on the CPU that knows nothing of janusmon."""

import argparse
import os
import signal
import time

import torch
import torch.distributed as dist
from leaving import leave

parser = argparse.ArgumentParser()
parser.add_argument("folder", help="one in which the ranks find each other")
parser.add_argument("--kill", type=int, help="a rank that is killed in its eleventh step")
options = parser.parse_args()

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.set_num_threads(1)
dist.init_process_group("gloo", f"file://{options.folder}/store", rank=rank, world_size=size)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(30):
    time.sleep(0.03)
    if rank == options.kill and step == 10:
        os.kill(os.getpid(), signal.SIGKILL)
    optimizer.zero_grad()
    model(torch.ones(8, 64)).square().mean().backward()
    optimizer.step()
leave()
