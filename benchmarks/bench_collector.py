"""How many events the collector takes, and what it and the agent cost."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support import building
from benchmarks.support.calibration import paced, slowness
from benchmarks.support.harness import Figure
from benchmarks.support.running import PRODUCED, collector_of, parse, recorded_and_dropped, start
from benchmarks.support.terminal import on_terminal
from janusmon.session.files import open_files

SECONDS = 8


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        producer, path = building.producer(Path(name)), Path(name, "run.janus")
        for rate in (500_000, 2_000_000, 5_000_000):
            yield from _sustained(producer, path, round(rate / slowness()))
        yield from _past_capacity(producer, path)
        for rate in (1_000, 10_000):
            yield from _at_rest(producer, path, rate)


def _sustained(producer: Path, path: Path, rate: int) -> Iterator[Figure]:
    janus = start(producer, rate * SECONDS, rate, path)
    produced = parse(janus.communicate()[0])
    recorded, dropped = recorded_and_dropped(path)
    detail = f"{recorded:,} recorded in {produced.seconds:.2f} s"
    yield Figure(f"dropped at {rate:,} events/s", dropped, "", ("<=", 0), detail)
    yield Figure(f"size at {rate:,} events/s", path.stat().st_size / recorded, "B/ev", ("<=", 8))


def _past_capacity(producer: Path, path: Path) -> Iterator[Figure]:
    count = 100_000_000
    alone = parse(subprocess.check_output([producer, str(count), "0"]))
    watched = parse(start(producer, count, 0, path).communicate()[0])
    recorded, dropped = recorded_and_dropped(path)
    rates = (
        f"{count / watched.seconds:,.0f}/s emitted, {recorded / watched.seconds:,.0f}/s recorded"
    )
    yield Figure(
        "flat out: emitted - recorded - dropped",
        abs(count - recorded - dropped),
        "",
        ("<=", 0),
        rates,
    )
    costs = f"{watched.cpu_ns_each:.0f} ns an event, against {alone.cpu_ns_each:.0f} ns unwatched"
    yield Figure(
        "flat out: program's wall time / its CPU time",
        watched.seconds * 1e9 / count / watched.cpu_ns_each,
        "x",
        None,
        costs,
    )
    yield Figure(
        "memory that the agent adds, ring full",
        (watched.peak_kb - alone.peak_kb) / 1e3,
        "MB",
        ("<=", 10),
    )


def _at_rest(producer: Path, path: Path, rate: int) -> Iterator[Figure]:
    janus = start(producer, rate * (2 * SECONDS + 10), rate, path)
    collector = collector_of(janus.pid)
    time.sleep(2)
    collector.cpu_percent()
    behind_ns = 0
    for _ in range(SECONDS * 10):
        time.sleep(0.1)
        now_ns = time.monotonic_ns()
        written = open_files([path]).store.extent(PRODUCED)
        behind_ns = max(behind_ns, now_ns - (written.end_ns if written else 0))
    yield Figure(f"collector's CPU at {rate:,} events/s", collector.cpu_percent(), "%", paced(3))
    yield Figure(
        f"most that the file is behind at {rate:,} events/s", behind_ns / 1e9, "s", ("<=", 1)
    )
    with on_terminal("attach", janus.pid) as screen:
        screen.wait_for("LIVE")
        collector.cpu_percent()
        time.sleep(SECONDS)
        percent = collector.cpu_percent()
        yield Figure(f"collector's CPU at {rate:,} events/s, under the UI", percent, "%", paced(3))
    janus.communicate()
    size = path.stat().st_size / recorded_and_dropped(path)[0]
    yield Figure(f"size at {rate:,} events/s", size, "B/ev", ("<=", 8))
