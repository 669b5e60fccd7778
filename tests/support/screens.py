"""The UI's screens as text, and runs to show on them."""

import numpy as np

from janusmon.model.entities import Device, Lane, LaneKind
from janusmon.model.events import Direction, Events, Flag, Kind, sample_bits
from janusmon.session.session import Session
from janusmon.tui.draw.text import length, plain
from janusmon.tui.viewer import Viewer
from tests.support.programs import MS, US, Program, S


class User:
    """Presses keys and reads the screen, with no terminal."""

    def __init__(self, run, size=(80, 24), baseline=None):
        session = run if isinstance(run, Session) else Session(run)
        self.viewer = Viewer(session, baseline and Session(baseline))
        self.state = self.viewer.state
        self.resize(*size)

    def resize(self, *size):
        self.size = size
        self.viewer.resize(*size)
        return self.text

    @property
    def lines(self):
        lines = self.viewer.settle().lines
        assert [length(line) for line in lines] == [self.size[0]] * self.size[1]
        assert not self.state.background.failures
        return lines

    @property
    def text(self):
        return plain(self.lines)

    def press(self, *keys):
        for key in keys:
            self.viewer.settle()
            self.viewer.press(key)
        return self.text

    def type(self, text):
        """The first character opens a prompt."""
        return self.press(*text, "enter")

    def row(self, label):
        """The first line that holds the label."""
        return next(line for line in self.text.splitlines() if label in line)


def train(run, steps=12, load_ns=30 * MS, gemm_ns=20 * MS):
    """Each step loads data on the host, copies 8 MB in 2 ms, and runs `gemm` and `relu`."""
    for _ in range(steps):
        run.host("load batch", load_ns)
        began = run.now
        flags = Direction.HtoD | Flag.PINNED
        run.launch("Memcpy HtoD", 2 * MS, Kind.COPY, value=8_000_000, flags=flags)
        run.launch("gemm", gemm_ns, attrs={"grid": [512, 1, 1], "block": [256, 1, 1]})
        run.launch("relu", 400 * US)
        run.add(Kind.RANGE, run.thread(), "forward", began, run.now)
        run.sync()
        run.step()
    return run


def training(**settings):
    return train(Program(), **settings).finish()


def add_gauges(run, index=0, seconds=30, name="Test GPU", **values):
    """Ten samples a second of each value, which may be a function of the time in seconds."""
    device = None
    if index is not None:
        device = (
            run.device if index == 0 else run.catalog.device(Device(f"gpu {index}", index, name))
        )
    lane = run.catalog.lane(Lane(run.source, LaneKind.SAMPLES, None, device))
    times_s = np.arange(0, seconds, 0.1)
    for gauge, value in values.items():
        samples = value(times_s) if callable(value) else np.full(len(times_s), value)
        columns = {"kind": Kind.GAUGE, "lane": lane, "name": run.catalog.name(gauge)}
        run.writer.add(Events.of(S + times_s * S, value=sample_bits(samples), **columns))
