"""The step ledger at scale: analysing stored rows, their size, and the cost of keeping them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from benchmarks.support import building, long_jobs
from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure
from benchmarks.support.running import JANUS, collector_of
from janusmon.recording.files import FileMedium
from janusmon.session.files import open_files
from janusmon.session.watch import LiveDiagnosis
from janusmon.store.store import Store

STEPS_AN_HOUR = 7200
RATE, SECONDS = 10_000, 131  # five of the bookkeeper's turns

# A child starts with its parent's peak memory, so a small process stands between.
_MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        long_jobs.write_job(folder / "week", range(8), 7 * 24 * STEPS_AN_HOUR, newest=320)
        yield from _analysed("a week on 8 ranks", folder / "week", 8 * 7 * 24 * STEPS_AN_HOUR)
        for each in (8, 1):
            for first in range(0, 1024, each):
                path = folder / f"by-{each}" / f"{first:04}"
                long_jobs.write_job(path, range(first, first + each), 10_000, newest=3)
            label = f"1,024 ranks in {1024 // each:,} recordings"
            yield from _analysed(label, folder / f"by-{each}", 1024 * 10_000)
        yield from refreshed(folder)
        yield from kept_live(folder)


def _analysed(label: str, path: Path, rows: int) -> Iterator[Figure]:
    command = [sys.executable, "-S", "-c", _MEASURE, *JANUS, "profile", "analyze", str(path)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    if f"Every {long_jobs.CHECKPOINT_EVERY}th step loses" not in result.stderr:
        raise RuntimeError(f"the checkpoints were not found: {result.stderr[:2000]}")
    cpu_s, peak_kb = map(float, result.stdout.split())
    size_bytes = sum(file.stat().st_size for file in path.rglob("ledger*.janus"))
    yield Figure(f"{label}: analyze's CPU time", cpu_s, "s", paced(10))
    yield Figure(f"{label}: its peak memory", peak_kb * 1024 / 1e6, "MB", ("<=", 1000))
    yield Figure(f"{label}: size of a row", size_bytes / rows, "B", ("<=", 100))


class _Growing(FileMedium):
    shown_bytes = 0

    def size(self) -> int:
        return self.shown_bytes


def refreshed(folder: Path) -> Iterator[Figure]:
    """Both runs have the same events, and take turns, so the machine's load falls on both."""
    runs = []
    for steps in (180, 10 * STEPS_AN_HOUR):
        path = folder / f"live-{steps}"
        sizes = long_jobs.write_job(path, range(8), steps, newest=180, to_come=60)
        store, medium = Store(), _Growing((path / long_jobs.SEGMENT).open("rb"))
        store.live, medium.shown_bytes = True, sizes[0]
        store.add(medium)
        store.add(FileMedium.open(path / "ledger.janus"), extra=True)
        (watch := LiveDiagnosis(store)).poll()
        runs.append((watch, medium, iter(sizes[1:]), list[float]()))
    for _ in sizes[1:]:
        for watch, medium, coming, times_ms in runs:
            medium.shown_bytes, watch._due_s, began_s = next(coming), 0, time.process_time()
            watch.store.advance()
            watch.poll()
            times_ms.append((time.process_time() - began_s) * 1000)
    early_ms, late_ms = (median(each[3]) for each in runs)
    detail = f"{late_ms:.0f} ms against {early_ms:.0f} ms"
    yield Figure(
        "a refresh: tenth hour / first minute", late_ms / early_ms, "x", ("<=", 1.1), detail
    )
    began_s = time.process_time()
    LiveDiagnosis(runs[1][0].store).poll()
    yield Figure("a review of all ten hours", (time.process_time() - began_s) * 1000, "ms")


def kept_live(folder: Path) -> Iterator[Figure]:
    producer = building.producer(folder)
    running: list[tuple[str, Path, subprocess.Popen[bytes]]] = []
    for label, options in (("one file", []), ("--keep=1MB", ["--keep=1MB"])):
        path = folder / f"{len(running)}.janus"
        program = [str(producer), str(RATE * (SECONDS + 45)), str(RATE)]
        janus = subprocess.Popen(
            [*JANUS, "run", *options, "-o", str(path), *program],
            env=os.environ | {"PRODUCER_STEP_EVENTS": str(RATE // 2)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        running.append((label, path, janus))
    time.sleep(40)  # until each has started, and had a turn
    keepers = [collector_of(janus.pid).children()[0] for _, _, janus in running]
    before_s = [_cpu_s(each) for each in keepers]
    time.sleep(SECONDS)
    spent_s = [_cpu_s(each) - before for each, before in zip(keepers, before_s, strict=True)]
    for (label, path, janus), cpu_s in zip(running, spent_s, strict=True):
        janus.wait()
        name = f"bookkeeper's CPU at {RATE:,} events/s, {label}"
        yield Figure(name, 100 * cpu_s / SECONDS, "%", paced(1))
        store = open_files([path]).store
        size_bytes = sum(
            x.length for part in store.extras or store.parts for x in part.ledger.values()
        )
        yield Figure(f"size of a row, {label}", size_bytes / (2 * (SECONDS + 45)), "B", ("<=", 100))


def _cpu_s(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))
