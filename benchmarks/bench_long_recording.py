"""Opening a very long recording, and moving about in it."""

import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.support import building
from benchmarks.support.calibration import paced, slowness
from benchmarks.support.harness import Figure
from benchmarks.support.running import recorded_and_dropped, start

RATE = 2_500_000
ZOOMS = 22


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        producer, path = building.producer(Path(folder)), Path(folder, "run.janus")
        for count in (10_000_000, 100_000_000):
            start(producer, count, round(RATE / slowness()), path).communicate()
            label = f"{recorded_and_dropped(path)[0] / 1e6:.0f} million events"
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                open_s, frames_ms, peak_mb = fresh.apply(_browse, [path])
            typical = f"median {median(frames_ms):.1f} ms of {len(frames_ms)}"
            yield Figure(f"{label}: open and draw", open_s, "s", paced(2))
            yield Figure(f"{label}: slowest pan or zoom", max(frames_ms), "ms", paced(50), typical)
            yield Figure(f"{label}: peak memory", peak_mb, "MB", ("<=", 500))


def _browse(path: Path) -> tuple[float, list[float], float]:
    """At 160x45: zoom from the whole run to single events, panning at each step, and out again."""
    from janusmon.session.files import open_files
    from janusmon.tui.viewer import Viewer

    began = time.perf_counter()
    viewer = Viewer(open_files([path]), None)
    viewer.resize(160, 45)
    viewer.press("2")
    viewer.frame()
    open_s = time.perf_counter() - began
    chance, frames_ms = random.Random(0), []
    for zoom in "w" * ZOOMS + "s" * ZOOMS:
        for key in (zoom, *chance.choice("ad") * 2):
            while not viewer.state.background.idle:
                time.sleep(0.005)
            began = time.perf_counter()
            viewer.press(key)
            viewer.frame()
            frames_ms.append((time.perf_counter() - began) * 1000)
    status = Path("/proc/self/status").read_text()
    return open_s, frames_ms, int(status.partition("VmHWM:")[2].split()[0]) / 1e3
