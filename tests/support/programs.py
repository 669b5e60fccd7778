"""Runs written by hand as a host that launches work on in-order streams."""

import itertools

from janusmon.model.events import Kind
from tests.support.runs import RunBuilder

US, MS, S = 1_000, 1_000_000, 1_000_000_000


class Program(RunBuilder):
    """`now` is the host's clock. A launch takes 5 µs, and its work can start 3 µs after that."""

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.now = S
        self.free = {}
        self._corr = itertools.count(1)

    def launch(self, name, duration_ns, kind=Kind.KERNEL, stream=7, not_before=0, **columns):
        corr = next(self._corr)
        self.add(Kind.LAUNCH, self.thread(), "launch", self.now, self.now + 5 * US, corr=corr)
        self.now += 5 * US
        start_ns = max(self.now + 3 * US, self.free.get(stream, 0), not_before)
        self.free[stream] = start_ns + duration_ns
        self.add(kind, self.stream(stream), name, start_ns, self.free[stream], corr=corr, **columns)

    def sync(self):
        self.host("synchronize", max(max(self.free.values()) - self.now, 0) + 2 * US, Kind.SYNC)

    def host(self, name, duration_ns, kind=Kind.RANGE):
        self.add(kind, self.thread(), name, self.now, self.now + duration_ns)
        self.now += duration_ns

    def step(self):
        self.add(Kind.STEP, self.thread(), "", self.now, self.now)


def rules(diagnosis):
    return [finding.rule for finding in diagnosis.findings]
