"""Whether the collector's and the UI's memory stay flat through twenty minutes."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.support import building
from benchmarks.support.harness import Figure
from benchmarks.support.running import collector_of
from benchmarks.support.terminal import on_terminal

RATE = 10_000
MINUTES = 20
WARM_UP_MINUTES = 4  # by then the UI's cache of blocks is full


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        command = [building.producer(Path(folder)), RATE * (MINUTES + 5) * 60, RATE]
        with on_terminal("monitor", "-o", f"{folder}/run.janus", *command) as screen:
            screen.wait_for("LIVE")
            processes = {"collector": collector_of(screen.process.pid), "UI": screen.process}
            samples_mb: dict[str, list[float]] = {name: [] for name in processes}
            for second in range(MINUTES * 60):
                if second % 20 == 0:
                    screen.press("123"[second // 20 % 3])
                time.sleep(1)
                for name, process in processes.items():
                    samples_mb[name].append(process.memory_info().rss / 1e6)
    for name, samples in samples_mb.items():
        at = {
            m: median(samples[60 * m - 60 : 60 * m])
            for m in (MINUTES // 10, WARM_UP_MINUTES, MINUTES)
        }
        detail = ", ".join(f"{mb:.0f} MB in minute {minute}" for minute, mb in at.items())
        growth = at[MINUTES] / at[WARM_UP_MINUTES]
        yield Figure(f"{name}'s memory, last minute / fourth", growth, "x", ("<=", 1.1), detail)
