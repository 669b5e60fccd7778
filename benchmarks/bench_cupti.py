"""What the CUPTI adapter costs, with a stand-in CUPTI around the real one's buffer walker.

CUPTI's own cost of tracing can only be measured on a GPU: tests/gpu does that.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Unavailable
from janusmon.model.events import Kind
from janusmon.session.files import open_files
from tests.cuda import building

_LAUNCHES = 256 * 400
_ROUNDS = 9
_RECORDS_A_LAUNCH = 2  # its call's, and its kernel's
_NAME = "_ZN2at6native29vectorized_elementwise_kernel" + "ILi4ENS0_15CUDAFunctor_addIfEE" * 6


def run() -> Iterator[Figure]:
    if not (building.DEPS / "driver").exists():
        raise Unavailable(".deps/cuda is missing; .ci/setup/cuda.sh installs it")
    with tempfile.TemporaryDirectory(prefix="janus") as name:
        folder = Path(name)
        recording = folder / "run.janus"
        variables = {
            "LD_LIBRARY_PATH": str(building.driver(folder).parent),
            "JANUS_CUPTI": str(building.cupti(folder, "13.0")),
        }
        output = subprocess.run(
            [sys.executable, "-m", "janusmon", "run", "-o", recording, building.player(folder)],
            input=f"measure count={_LAUNCHES} name={_NAME}\n" * _ROUNDS,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        totals = open_files([recording]).store.totals()
        recorded = int(totals.rows["count"][totals.is_kind(Kind.KERNEL)].sum())
    rounds = [[int(ns) / _LAUNCHES for ns in line.split()] for line in output.splitlines()]
    calling_ns, decoding_ns, flushing_ns = map(statistics.median, zip(*rounds, strict=True))
    yield Figure(
        "CUPTI adapter, for each record",
        (calling_ns + decoding_ns + flushing_ns) / _RECORDS_A_LAUNCH,
        "ns",
        ("<=", 100),
        f"a launch makes two records: {calling_ns:.0f} ns in its callbacks, {decoding_ns:.0f} ns "
        f"decoding, {flushing_ns:.0f} ns in the flusher",
    )
    yield Figure("CUPTI adapter, kernels lost", _LAUNCHES * _ROUNDS - recorded, "", ("<=", 0))
