"""`profile analyze` on a long Kineto trace, beside HolisticTraceAnalysis; import sizes."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Figure, Unavailable
from benchmarks.tiling import tile

_EVENTS = 1_000_000
_REAL = "kineto/a100-nccl.json.gz"
_LARGE = ("a100-cuda-graphs", "v100-ddp-large", "v100-resnet50-2021")  # over 50,000 events
_JANUS = [sys.executable, "-m", "janusmon", "profile"]
_HTA_PYTHON = Path(__file__).resolve().parents[1] / ".deps/hta/bin/python"
_HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir="/")
analysis.get_temporal_breakdown(visualize=False)
analysis.get_gpu_kernel_breakdown(visualize=False)
analysis.get_idle_time_breakdown(ranks=[0], visualize=False)
"""
# A child's peak memory starts at its parent's, so a small process does the starting.
_MEASURE = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class _Cost(NamedTuple):
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mebibytes:,.0f} MiB"


def _cost(folder: Path, *command: object) -> _Cost:
    # Both tools run from cached bytecode, as they do once installed.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    measured = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    result = subprocess.run(measured, capture_output=True, text=True, check=False, env=environment)
    if result.returncode:
        raise RuntimeError(f"{command} failed: {result.stderr[-2000:]}")
    return _Cost(time.perf_counter() - began, int(result.stdout) / 1024)


def _bytes_an_event(trace: Path, folder: Path) -> Figure:
    recording = folder / "size.janus"
    _cost(folder, *_JANUS, "import", trace, "--output", recording, "--force")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    count = sum(event["ph"] in "Xi" for event in events)  # not flows, which cost nothing
    name, size = trace.name.removesuffix(".json.gz"), recording.stat().st_size
    detail = f"{size:,} bytes, {count:,} slices and instants"
    return Figure(f"{name}, imported", size / count, "B/ev", ("<=", 6), detail)


def _best_of_three(real: Path, trace: Path, events: int) -> _Cost:
    tile(real, trace, events)
    os.sync()  # or writing the file out would compete with reading it
    return min(_cost(trace.parent, *_JANUS, "analyze", trace) for _ in range(3))


def run() -> Iterator[Figure]:
    traces = Path(os.environ.get("JANUS_TRACES", ""))
    if not (traces / _REAL).is_file():
        raise Unavailable("JANUS_TRACES does not name the folder of real traces")
    with tempfile.TemporaryDirectory(prefix="janus-bench") as name:
        folder = Path(name)
        for large in _LARGE:
            yield _bytes_an_event(traces / "kineto" / f"{large}.json.gz", folder)
        trace = folder / "tiled.json"
        ours = _best_of_three(traces / _REAL, trace, _EVENTS)
        peer = None
        if _HTA_PYTHON.exists():
            _cost(folder, _HTA_PYTHON, "-c", "import hta.trace_analysis")
            peer = _cost(folder, _HTA_PYTHON, "-c", _HTA, trace)
        longer = _best_of_three(traces / _REAL, trace, 10 * _EVENTS)
    detail = f"{longer} against {ours}"
    yield Figure(
        "10 times the events: time", longer.seconds / ours.seconds, "x", ("<=", 11), detail
    )
    yield Figure("10 times the events: memory", longer.mebibytes / ours.mebibytes, "x", ("<=", 3))
    if peer is None:
        raise Unavailable("HolisticTraceAnalysis is missing; .ci/setup/hta.sh installs it")
    detail = f"{ours} against {peer}"
    speed, memory = peer.seconds / ours.seconds, ours.mebibytes / peer.mebibytes
    yield Figure("a million events: speed over HTA", speed, "x", (">=", 10), detail)
    yield Figure("a million events: share of HTA's memory", memory, "x", ("<=", 0.2))
