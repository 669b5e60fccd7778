"""Matching the collectives of many ranks, and the UI on a job of 1,024."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure
from benchmarks.support.terminal import Screen, on_terminal
from janusmon.analysis.ranks.calls import CallLog
from janusmon.analysis.ranks.sums import add_up
from janusmon.model.entities import Device, Lane, LaneKind, Source
from janusmon.model.events import Events, Kind
from janusmon.model.facts import End, RunInfo
from janusmon.recording.files import FileMedium
from janusmon.recording.writer import Writer
from janusmon.store.store import Store

_US = 1000
_PERIOD_NS = 2000 * _US
_IN_A_STEP = 10


def write_job(folder: Path, ranks: int, collectives: int) -> None:
    """Each all-reduce has a launch and a description, and follows a kernel. One rank is slow."""
    folder.mkdir()
    jitter_ns = np.random.default_rng(0).integers(0, 50 * _US, collectives)
    edges_ns = 10**9 + np.append(0, np.cumsum(_PERIOD_NS + jitter_ns))
    at_ns, end_ns, corr = edges_ns[:-1], edges_ns[1:] - 5 * _US, 2 * np.arange(collectives) + 1
    for rank in range(ranks):
        pace = np.random.default_rng(rank).uniform(0.48, 0.52, collectives)
        came_ns = at_ns + ((pace + 0.3 * (rank == ranks * 2 // 3)) * _PERIOD_NS).astype(np.int64)
        with (folder / f"{rank}.janus").open("wb") as file:
            host = f"node{rank // 8}"
            writer = Writer(file, RunInfo(f"rank {rank}", "train.py", host=host, boot=host))
            catalog, name = writer.catalog, writer.catalog.name
            source = catalog.source(Source(f"rank {rank}", host, 100 + rank, rank))
            device = catalog.device(Device(f"gpu {rank}", rank % 8, "GPU", "cuda", host, rank))
            thread = catalog.lane(Lane(source, LaneKind.THREAD, 1))
            stream = catalog.lane(Lane(source, LaneKind.STREAM, 7, device))
            group = catalog.attributes({"group": "0", "group_size": ranks})
            marks_ns = end_ns[_IN_A_STEP - 1 :: _IN_A_STEP]
            rows = (
                (Kind.LAUNCH, "launch", at_ns - 4 * _US, at_ns - _US, corr, 0, 0),
                (Kind.KERNEL, "gemm", at_ns, came_ns, corr, -1, 0),
                (Kind.COLLECTIVE, "all_reduce", at_ns, at_ns + 9 * _US, 0, 1 << 22, group),
                (Kind.LAUNCH, "launch", at_ns + _US, at_ns + 4 * _US, corr + 1, 0, 0),
                (Kind.KERNEL, "ncclDevKernel_AllReduce", came_ns, end_ns, corr + 1, -1, 0),
                (Kind.STEP, "step", marks_ns, marks_ns, 0, 0, 0),
            )
            events = Events.concat(
                Events.of(
                    start,
                    end_ns=end,
                    kind=kind,
                    lane=stream if kind == Kind.KERNEL else thread,
                    name=name(text),
                    corr=ids,
                    value=value,
                    attrs=attrs,
                )
                for kind, text, start, end, ids, value, attrs in rows
            )
            writer.add(events.by_start())
            writer.close(End(exit_code=0))


def _matching_s(folder: Path, ranks: int, collectives: int) -> tuple[float, float]:
    """The CPU time to read the calls from the recordings' frames, and to match and add them up."""
    write_job(folder, ranks, collectives)
    store = Store()
    for path in folder.iterdir():
        store.add(FileMedium.open(path))
    began_s = time.process_time()
    log = CallLog.of(store)
    read_s = time.process_time()
    found = add_up(log)
    if found.matched != collectives:
        raise RuntimeError(f"only {found.matched} of {collectives} collectives were matched")
    return read_s - began_s, time.process_time() - read_s


def _key_ms(screen: Screen, key: str) -> float:
    time.sleep(0.5)
    drawn, began_ns = len(screen.pieces), time.monotonic_ns()
    screen.press(key)
    while len(screen.pieces) == drawn:
        time.sleep(0.001)
    return (screen.pieces[drawn][0] - began_ns) / 1e6


def _ui(folder: Path) -> Iterator[Figure]:
    write_job(folder, 1024, 200 * _IN_A_STEP)
    with on_terminal("view", folder) as screen:
        opened_s = screen.wait_for("Overview")
        cpu = f"{sum(screen.process.cpu_times()[:2]):.2f} s of CPU"
        yield Figure("1,024 ranks of 200 steps: the UI opens in", opened_s, "s", paced(3), cpu)
        screen.press("K")
        drawn_s = max(map(screen.wait_for, ("How late", "all_reduce", "is late to")))
        cpu = f"{sum(screen.process.cpu_times()[:2]):.2f} s of CPU"
        yield Figure("the Ranks screen is whole after", drawn_s, "s", None, cpu)
        times_ms = [_key_ms(screen, key) for key in "ljwks\r"]
        each = " ".join(f"{each:.0f}" for each in times_ms)
        yield Figure("its slowest key takes", max(times_ms), "ms", paced(100), each)
        status = Path(f"/proc/{screen.process.pid}/status").read_text()
        peak_mb = int(status.partition("VmHWM:")[2].split()[0]) / 1000
        yield Figure("its memory peaks at", peak_mb, "MB", ("<=", 1000))


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        read_s, took_s = _matching_s(folder / "long", 64, 100_000)
        yield Figure("matching 64 ranks of 100,000 collectives", took_s, "s", paced(5), "CPU time")
        yield Figure("reading them first, from 33 million events", read_s, "s", None, "CPU time")
        few_s, many_s = (sum(_matching_s(folder / str(x), x, 10_000)) for x in (64, 640))
        detail = f"{few_s:.2f} s for 64 ranks of 10,000, {many_s:.2f} s for 640"
        yield Figure("both, for ten times the ranks", many_s / few_s, "x", ("<=", 11), detail)
        yield from _ui(folder / "wide")
