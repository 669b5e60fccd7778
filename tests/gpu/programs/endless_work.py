"""Takes steps of a workload of torch_work.py until its input ends, and waits for each.

Each line of input gets the times of the steps since the last one.
"""

import os
import select
import sys
import time

from phases import warm_up
from torch_work import WORKLOADS, wait

device, workload = sys.argv[1:]
step = WORKLOADS[workload](device)
warm_up(step, wait)
print("ready", flush=True)
times_ns, marked_ns = [], time.monotonic_ns()
while True:
    wait(step())
    before_ns, marked_ns = marked_ns, time.monotonic_ns()
    times_ns.append(marked_ns - before_ns)
    if select.select([0], [], [], 0)[0]:
        if not os.read(0, 4096):
            break
        print(*times_ns, flush=True)
        times_ns, marked_ns = [], time.monotonic_ns()
