"""Trains with two optimizers, and pauses in three ways, each in a step that janus does not trace.

Prints the steps that it paused in, and how many frames lay between each step and a module's code.
"""

import ctypes
import json
import os
import sys
import time

import torch

STEPS = 300
core = ctypes.CDLL(os.environ["JANUS_CORE_LIBRARY"])
core.janus_tracing.restype = ctypes.c_bool
depths = []


class Probe(torch.nn.Module):
    def forward(self, values):
        frame, depth = sys._getframe(), 0
        while frame := frame.f_back:
            depth += 1
        depths.append(depth)
        return values


def upload():
    with torch.profiler.record_function("upload"):
        time.sleep(1.5)


def evaluate():
    model.eval()
    time.sleep(1.5)
    model.train()


def fork():
    if not os.fork():
        torch.ones(3).cumsum(0)
        os._exit(0)
    os.wait()


torch.set_num_threads(1)
model = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(10)), Probe())
optimizers = [torch.optim.SGD(part.parameters(), lr=0.01) for part in (model[:5], model[5:])]
pauses, planted = [fork, evaluate, upload], {}
for step in range(STEPS):
    if pauses and step > max(planted.values(), default=100) + 20 and not core.janus_tracing():
        planted[pauses[-1].__name__] = step
        pauses.pop()()
    model(torch.ones(2, 4)).sum().backward()
    for optimizer in optimizers:
        optimizer.step()
print(json.dumps({"planted": planted, "depths": depths}))
