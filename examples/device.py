"""What the slow-and-fixed examples share: an OpenCL queue, one kernel, and a timed loop."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import pyopencl as cl

import janusmon

Steps: TypeAlias = Iterator[None]
"""A loop that yields after each step."""

_SOURCE = """
kernel void relax(global float *values, int first, int count, int rounds) {
    for (int at = first; at < first + count; at++)
        for (int round = 0; round < rounds; round++)
            values[at] = values[at] * 0.999f + 0.001f;
}
"""


class Device:
    def __init__(self, size: int = 4096) -> None:
        self.context = cl.create_some_context(interactive=False)
        self.queue = cl.CommandQueue(self.context)
        zeros = np.zeros(size, np.float32)
        self.values = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, zeros.nbytes)
        cl.enqueue_copy(self.queue, self.values, zeros)
        self._kernel = cl.Program(self.context, _SOURCE).build().relax
        self._kernel.set_scalar_arg_dtypes([None, np.int32, np.int32, np.int32])
        self.relax(0, 1, 1).wait()

    def relax(self, first: int, count: int, rounds: int) -> cl.Event:
        """Queue the kernel as one work-item, which leaves a CPU's other cores to the host."""
        done = self._kernel(self.queue, (1,), (1,), self.values, first, count, rounds)
        self.queue.flush()
        return done


def main(device: Device, slow: Callable[[Device], Steps], fixed: Callable[[Device], Steps]) -> None:
    """Run the steps of `slow` or `fixed`, and print the time of one."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--fixed", action="store_true", help="run the version without the fault")
    parser.add_argument("--steps", type=int, default=60)
    arguments = parser.parse_args()
    steps = (fixed if arguments.fixed else slow)(device)
    next(steps)  # the first step warms up
    device.queue.finish()
    janusmon.step()
    began = time.perf_counter()
    for _ in range(arguments.steps):
        next(steps)
        janusmon.step()
    device.queue.finish()
    print(f"{(time.perf_counter() - began) / arguments.steps * 1e3:.3f} ms a step")
