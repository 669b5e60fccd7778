"""Attaches to a program that is taking steps, and times those before, during and after."""

import subprocess
import time
from contextlib import closing
from statistics import median

import numpy as np

from janusmon.capture import sockets
from janusmon.session.files import open_files
from janusmon.session.live import LiveSession
from tests.gpu.comparing import spread
from tests.gpu.workloads import PROGRAMS
from tests.support.attaching import Foreign, wait_until_left
from tests.support.commands import JANUS, wait_for


class Endless(Foreign):
    """`kind` is what janus must record before it counts as tracing. A phase lasts `phase_s`."""

    def __init__(self, python, device, workload, kind, phase_s):
        super().__init__(python, "-Wignore", PROGRAMS / "endless_work.py", device, workload)
        self.kind, self.phase_s = kind, phase_s

    def steps_ns(self):
        """Since it was last asked."""
        return [*map(int, self.ask("").split())]

    def usual_ns(self):
        self.steps_ns()
        time.sleep(self.phase_s)
        return median(self.steps_ns())

    def visit(self, path):
        """One attach. Returns its recording, and its figures by name."""
        before_ns, again_ns = self.usual_ns(), self.usual_ns()
        began_s = time.monotonic()
        with subprocess.Popen([*JANUS, "attach", str(self.pid), "--force", "-o", path]) as attach:
            try:
                with closing(LiveSession(*wait_for(sockets.live_runs))) as session:
                    wait_for(
                        lambda: session.poll() or session.store.totals().where(self.kind).count
                    )
                waited_s = time.monotonic() - began_s
                attaching_ns, during_ns = max(self.steps_ns()), self.usual_ns()
            finally:
                attach.terminate()
        wait_until_left(self.pid)
        detaching_ns = max(self.steps_ns())
        return open_files([path]).store, {
            "ms a step, before": before_ns / 1e6,
            f"s until the first {self.kind.noun}": waited_s,
            "ms added to the longest step, attaching": (attaching_ns - before_ns) / 1e6,
            "ms added to the longest step, detaching": (detaching_ns - during_ns) / 1e6,
            "while attached / before": during_ns / before_ns,
            "after / before": self.usual_ns() / before_ns,
            "before / the same, as a control": again_ns / before_ns,
        }


def report_visits(report, heading, visits):
    for name in visits[0]:
        report(f"{heading}: {name}: {spread([each[name] for each in visits])}")


def counts_between(events, marks):
    """How many events start between each two marks. The recording may cut the outer steps."""
    return np.diff(np.searchsorted(np.sort(events.start_ns), np.sort(marks.start_ns)))[1:-1]
