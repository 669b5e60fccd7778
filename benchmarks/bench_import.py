"""`profile analyze` on a long Kineto trace, beside HolisticTraceAnalysis; import sizes."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.tiling import tile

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


def _environment(folder: Path) -> dict[str, str]:
    """Both tools run from cached bytecode, as they do once installed."""
    return os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}


def _cost(folder: Path, *command: object) -> _Cost:
    environment = _environment(folder)
    began = time.perf_counter()
    measured = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    result = subprocess.run(measured, capture_output=True, text=True, check=False, env=environment)
    if result.returncode:
        raise RuntimeError(f"{command} failed: {result.stderr[-2000:]}")
    return _Cost(time.perf_counter() - began, int(result.stdout) / 1024)


def _mebibytes_with_workers(folder: Path, *command: object) -> float:
    """The most that a process and its children held together, with a shared page counted once."""
    most_bytes, line = 0, list(map(str, command))
    with psutil.Popen(line, stdout=subprocess.DEVNULL, env=_environment(folder)) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                own = [child.memory_full_info().uss for child in process.children()]
                most_bytes = max(most_bytes, process.memory_info().rss + sum(own))
            time.sleep(0.005)
    return most_bytes / 2**20


def _bytes_an_event(trace: Path, folder: Path) -> Figure:
    recording = folder / "size.janus"
    _cost(folder, *_JANUS, "import", trace, "--output", recording, "--force")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    count = sum(event["ph"] in "Xi" for event in events)  # not flows, which cost nothing
    name, size = trace.name.removesuffix(".json.gz"), recording.stat().st_size
    detail = f"{size:,} bytes, {count:,} slices and instants"
    return Figure(f"{name}, imported", size / count, "B/ev", ("<=", 6), detail)


def _analysis(path: Path, folder: Path) -> _Cost:
    """The best time of three runs. Another, which is watched, counts the workers' memory."""
    os.sync()  # or writing the file out would compete with reading it
    best = min(_cost(folder, *_JANUS, "analyze", path) for _ in range(3))
    together = _mebibytes_with_workers(folder, *_JANUS, "analyze", path)
    return _Cost(best.seconds, max(best.mebibytes, together))


def _ranks(real: Path, folder: Path, count: int) -> _Cost:
    (ranks := folder / f"{count}-ranks").mkdir()
    text = gzip.decompress(real.read_bytes())
    for rank in range(count):
        own = text.replace(b'"rank": 0, "world_size": 2', b'"rank": %d' % rank)
        (ranks / f"rank-{rank}.json").write_bytes(own)
    return _analysis(ranks, folder)


def run() -> Iterator[Figure]:
    traces = Path(os.environ.get("JANUS_TRACES", ""))
    if not (traces / _REAL).is_file():
        raise Unavailable("JANUS_TRACES does not name the folder of real traces")
    with tempfile.TemporaryDirectory(prefix="janus-bench") as name:
        folder = Path(name)
        for large in _LARGE:
            yield _bytes_an_event(traces / "kineto" / f"{large}.json.gz", folder)
        trace = folder / "tiled.json"
        tile(traces / _REAL, trace, _EVENTS)
        ours = _analysis(trace, folder)
        peer = None
        if _HTA_PYTHON.exists():
            _cost(folder, _HTA_PYTHON, "-c", "import hta.trace_analysis")
            peer = _cost(folder, _HTA_PYTHON, "-c", _HTA, trace)
        tile(traces / _REAL, trace, 10 * _EVENTS)
        longer = _analysis(trace, folder)
        few, many = (_ranks(traces / _REAL, folder, count) for count in (8, 80))
    for what, less, more in ("files", few, many), ("events", ours, longer):
        growth, detail = more.seconds / less.seconds, f"{more} against {less}"
        yield Figure(f"10 times the {what}: time", growth, "x", ("<=", 11), detail)
    yield Figure("10 times the events: memory", longer.mebibytes / ours.mebibytes, "x", ("<=", 3))
    if peer is None:
        raise Unavailable("HolisticTraceAnalysis is missing; .ci/setup/hta.sh installs it")
    detail = f"{ours} against {peer}"
    speed, memory = peer.seconds / ours.seconds, ours.mebibytes / peer.mebibytes
    yield Figure("a million events: speed over HTA", speed, "x", (">=", 20), detail)
    yield Figure("a million events: share of HTA's memory", memory, "x", ("<=", 0.1))
