"""Under janus, takes each step twice: as janus would have it, and with nothing of janus on.

The arguments are "transformer" or "tiny", the steps to warm up with, and the seconds to run for.
Prints a line for each pair: whether it was traced, and the two times. taking_turns.c
does the same for OpenCL, and says why steps are marked on a clock of their own.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable

import torch
from _janus_hook import callback, operators
from transformer import training  # type: ignore[import-not-found]

TINY_OPERATORS = 1000
AHEAD_NS = 10**12

core = ctypes.PyDLL(os.environ["JANUS_CORE_LIBRARY"])
core.janus_tracing.restype = ctypes.c_bool
core.janus_step.argtypes = ctypes.c_bool, ctypes.c_int64
WRAPPED = torch.nn.Module._call_impl


def tiny() -> Callable[[], None]:
    values, one = torch.zeros(4), torch.ones(4)

    def step() -> None:
        for _ in range(TINY_OPERATORS):
            values.add_(one)

    return step


def switch(on: bool) -> None:
    callback.record(operators._USUAL * on)
    torch.nn.Module._call_impl = WRAPPED if on else WRAPPED.__wrapped__


def main() -> None:
    step = {"transformer": training, "tiny": tiny}[sys.argv[1]]()
    clock_ns = time.monotonic_ns() + AHEAD_NS
    core.janus_step(False, clock_ns)
    mark_ns = 0

    def timed(on: bool) -> int:
        nonlocal clock_ns, mark_ns
        switch(on)
        start_ns = time.monotonic_ns()
        step()
        end_ns = time.monotonic_ns()
        if not on:
            return end_ns - start_ns
        clock_ns += mark_ns + end_ns - start_ns
        core.janus_step(False, clock_ns)
        mark_ns = time.monotonic_ns() - end_ns
        return mark_ns + end_ns - start_ns

    for _ in range(int(sys.argv[2])):
        timed(True)
    lines: list[str] = []
    deadline_s = time.monotonic() + float(sys.argv[3])
    while time.monotonic() < deadline_s:
        traced, first = core.janus_tracing(), len(lines) % 2 == 0
        times_ns = {on: timed(on) for on in (first, not first)}
        lines.append(f"{traced:d} {times_ns[True]} {times_ns[False]}")
    print(*lines, sep="\n")


main()
