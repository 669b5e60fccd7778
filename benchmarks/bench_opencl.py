"""What the OpenCL layer adds to an enqueue, on PoCL."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.support.building import ROOT, compile_c
from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.running import JANUS

POCL = "/etc/OpenCL/vendors/pocl.icd"
PAIRS = 5


def _enqueue_ns(*command: str | Path) -> float:
    environment = os.environ | {"OCL_ICD_VENDORS": POCL}
    return float(subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL))


def run() -> Iterator[Figure]:
    if not all(map(os.path.exists, (POCL, "/usr/include/CL/cl.h"))):
        raise Unavailable("it needs Debian's pocl-opencl-icd and ocl-icd-opencl-dev")
    with tempfile.TemporaryDirectory() as folder:
        program = compile_c(
            Path(folder, "enqueue"), ROOT / "benchmarks/programs/enqueue.c", "-lOpenCL"
        )
        watch = [*JANUS, "run", "--force", "-o", f"{folder}/run.janus"]
        pairs = [(_enqueue_ns(program), _enqueue_ns(*watch, program)) for _ in range(PAIRS)]
    alone_ns, watched_ns = map(median, zip(*pairs, strict=True))
    detail = f"{watched_ns / alone_ns:.2f}x: {watched_ns:.0f} ns against {alone_ns:.0f} ns"
    added_ns = median(watched - alone for alone, watched in pairs)
    yield Figure("added to an enqueue", added_ns / 1000, "µs", paced(1.5), detail)
