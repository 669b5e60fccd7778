"""How long each screen of a large run takes, from a key to the escape sequences of every line."""

# The runs are made by the tests' builders, which have no annotations.
# mypy: allow-untyped-calls, no-warn-return-any

import time
from collections.abc import Iterator
from statistics import median

from rich.console import Console

from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure
from benchmarks.support.terminal import COLUMNS, LINES
from janusmon.session.session import Session
from janusmon.store.store import Store
from janusmon.tui.palette import Palette
from janusmon.tui.theme import DEFAULT_THEME, load_theme
from janusmon.tui.viewer import Viewer
from tests.support.jobs import data_parallel
from tests.support.networks import TENSOR_GEMM, Network
from tests.support.programs import MS, US, Program, S
from tests.support.runs import RunBuilder
from tests.support.sampling import sample
from tests.support.training import Training
from tests.support.warps import add_launch

_ROUNDS = 5


def frames() -> Iterator[Figure]:
    runs = [
        ("148 SMs, 100,640 sections", _warps, "6", "j w d pagedown s a pageup 0"),
        ("Steps, of 100,000", _steps, "9", "j w w l d e s 0"),
        ("Model, of 2,000 modules", _model, "M", "j l pagedown tab pagedown t j t tab h"),
        ("Ranks, 64 by 100 steps", _ranks, "K", "j l w l j s tab tab"),
        ("Flame, of 2,000 functions", _flame, "F", "j j l enter j l escape k"),
        ("the menu", _flame, "1", ": down pagedown s t backspace escape"),
    ]
    for label, make, screen, keys in runs:
        frames_ms = [*_timed(make(), screen, keys.split() * _ROUNDS)]
        typical = f"median {median(frames_ms):.1f}"
        yield Figure(f"{label}: slowest frame", max(frames_ms), "ms", paced(50), typical)


def _timed(store: Store, screen: str, keys: list[str]) -> Iterator[float]:
    viewer = Viewer(Session(store), None)
    palette, console = Palette(load_theme(DEFAULT_THEME), True, False), Console()
    viewer.resize(COLUMNS, LINES)
    viewer.press(screen)
    viewer.settle()
    for key in keys:
        began = time.perf_counter()
        viewer.press(key)
        for line in viewer.frame().lines:
            palette.strip(line).render(console)
        yield (time.perf_counter() - began) * 1000


def _warps() -> Store:
    add_launch(run := RunBuilder())
    return run.finish()


def _steps() -> Store:
    run = Training(100_000, layers=1, noise=0.02).pause("reindex", [43_700], 60 * S)
    return run.pause("torch.save", range(999, 100_000, 1000), S).store()


def _model() -> Store:
    def layers(run: Network) -> None:
        with run.module("Net"):
            for at in range(2000):
                with run.module(f"layers.{at}.linear"):
                    shape = [64 + at, 4096]
                    run.call("mm", f"{TENSOR_GEMM}_{at}", (20 + at % 7) * US, shape, shape[::-1])

    return Network().repeat(layers, 3)


def _ranks() -> Store:
    return data_parallel(64, 100, lambda job, step: job.pause(step % 3, "log", MS)).store()


def _flame() -> Store:
    run, doing = Program(), []
    for at in range(2000):
        stack = [f"layer{depth}.py(1): call_{at >> (11 - depth)}" for depth in range(12)]
        doing.append((run.now, run.now + 10 * MS, stack))
        run.host("load", 10 * MS)
    sample(run, doing)
    return run.finish()
