"""How closely `janusmon.bench` agrees with OpenCL's own events, and with clpeak."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from importlib import import_module
from statistics import fmean, median
from typing import Any

import numpy as np

import janusmon
from benchmarks.support.harness import Figure, Unavailable

PLATFORM = "Portable Computing Language"
PAIRS = 3
MULTIPLY_ADDS, GROUP, GROUPS = 2048, 256, 512

# Like clpeak's scalar test, each work-item does one chain of dependent multiply-adds.
SOURCE = f"""
kernel void chain(global float *result, float x) {{
    float y = get_local_id(0);
    for (int round = 0; round < {MULTIPLY_ADDS // 16}; round++) {{
        {"x = mad(y, x, y); y = mad(x, y, x); " * 8}
    }}
    result[get_global_id(0)] = y;
}}
"""


def _clpeak_gflops(platform: int) -> float:
    command = ["clpeak", "--compute-sp", "--use-event-timer", "-p", str(platform), "-d", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as clpeak:
        for line in clpeak.stdout or ():
            if row := re.fullmatch(r"\s*float\s*: ([\d.]+)\s*", line):
                clpeak.terminate()  # The vector rows come next, and take as long again.
                return float(row[1])
    raise Unavailable("clpeak printed no float row")


def run() -> Iterator[Figure]:
    try:
        cl = import_module("pyopencl")
        platform = [each.name for each in cl.get_platforms()].index(PLATFORM)
    except Exception:
        raise Unavailable("it needs pyopencl and Debian's pocl-opencl-icd") from None
    if not shutil.which("clpeak"):
        raise Unavailable("it needs clpeak")
    context = cl.Context(cl.get_platforms()[platform].get_devices()[:1])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    kernel, items = cl.Program(context, SOURCE).build().chain, GROUP * GROUPS
    result = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4 * items)
    events: list[Any] = []

    def launch() -> Any:
        events.append(kernel(queue, [items], [GROUP], result, np.float32(1.3)))
        return events[-1]

    to_events, ours, theirs = [], [], []
    for _ in range(PAIRS):
        theirs.append(_clpeak_gflops(platform))
        found = janusmon.bench(launch, flops=2 * MULTIPLY_ADDS * items)
        own_ns = fmean(x.profile.end - x.profile.start for x in events[-len(found.samples_ns) :])
        to_events.append(found.time_ns / own_ns)
        ours.append(found.gflop_per_s or 0)
    error = 100 * abs(median(to_events) - 1)
    yield Figure("bench's difference from the mean of the same events", error, "%", ("<=", 5))
    error = 100 * abs(median(np.divide(ours, theirs)) - 1)
    detail = f"{median(ours):.2f} against {median(theirs):.2f} GFLOP/s"
    yield Figure("bench's difference from clpeak's scalar float", error, "%", ("<=", 15), detail)
