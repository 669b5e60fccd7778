"""Programs that janus did not start, and attaching to them from the test's own process."""

import ctypes
import os
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from janusmon.capture.attach.family import TracedFamily
from janusmon.capture.launcher.collector_process import CollectorProcess
from janusmon.capture.settings import Settings
from tests.support.commands import wait_for

PR_SET_PTRACER = 0x59616D61


def admit_parent(prctl=ctypes.CDLL(None).prctl):  # noqa: B008
    """And its descendants, on a machine where Yama would keep a sibling out."""
    prctl(PR_SET_PTRACER, os.getppid(), 0, 0, 0)


class Foreign(subprocess.Popen):
    """It prints "ready", and ends with its input."""

    def __init__(self, *command, **settings):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__(
            [*map(str, command)], text=True, preexec_fn=admit_parent, **pipes, **settings
        )
        assert self.stdout.readline() == "ready\n", self.communicate()

    def ask(self, line):
        print(line, file=self.stdin, flush=True)
        return self.stdout.readline().strip()

    def finish(self):
        """What it printed last, once it has ended well and without a complaint."""
        output, complaints = self.communicate(timeout=60)
        assert (self.returncode, complaints) == (0, ""), output
        return output.strip()

    def __exit__(self, *_):
        self.kill()
        super().__exit__(*_)


def agent_threads(pid):
    names = []
    for task in Path(f"/proc/{pid}/task").glob("*/comm"):
        with suppress(OSError):
            names.append(task.read_text().strip())
    return [name for name in names if name.startswith("janus-")]


def is_recording(pid):
    """Whether a thread of the agent is there. The rest is asked of the programs themselves."""
    return "janus-attach" in agent_threads(pid)


def wait_until_left(pid):
    wait_for(lambda: not agent_threads(pid))


@contextmanager
def collecting(path=None):
    if path:
        path.touch()
    settings = Settings("test", path and os.fsencode(path), owns_program=False)
    with closing(CollectorProcess(settings)) as collector:
        collector.wait_until_ready()
        collector.started(os.getpid())
        yield collector
        collector.let_end()
        assert collector.wait_until_done()


@contextmanager
def attached(pid, collector, **settings):
    """Much quicker than the command, which has to start Python twice."""
    family = TracedFamily(pid, {"JANUS_SOCKET": str(collector.agent_socket), **settings}, print)
    try:
        family.attach([pid])
        yield
    finally:
        assert not family.detach()
