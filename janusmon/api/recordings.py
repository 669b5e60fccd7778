"""The two ways that a `profile` gets its recording: its own collector, or the run around it."""

import os
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path

from janusmon.api.activities import metrics_for, set_environment
from janusmon.api.agent import native
from janusmon.api.excerpt import write_excerpt
from janusmon.backends import backends
from janusmon.backends.protocol import Tracing
from janusmon.capture import sockets
from janusmon.capture.launcher.collector_process import CollectorProcess
from janusmon.capture.launcher.environment import agent_environment, launcher_rank
from janusmon.capture.settings import Settings
from janusmon.model.errors import JanusError
from janusmon.model.events import WORK
from janusmon.model.intervals import Window
from janusmon.model.text.masking import command_title
from janusmon.session.live import LiveSession

_SETTLE_NS = 3_000_000_000


class OwnRun:
    """A collector for this process and the children that it starts, until `undo` is closed."""

    def __init__(self, path: Path, activities: Collection[str], undo: ExitStack) -> None:
        metrics = metrics_for(activities)
        variables, notices = agent_environment(os.environ, metrics)
        environment = os.environ | variables
        for backend in backends():
            if backend.name in activities:
                notices += backend.inject(environment, Tracing([sys.executable], metrics, {}))
        variables |= dict(environment.items() - os.environ.items())
        settings = Settings(
            title=command_title(sys.orig_argv),
            path=os.fsencode(path),
            metrics=metrics,
            rank=launcher_rank(os.environ),
            notices=tuple(notices),
            owns_program=False,
        )
        self._collector = collector = undo.enter_context(closing(CollectorProcess(settings)))
        collector.wait_until_ready()
        collector.started(os.getpid())
        set_environment(variables | {"JANUS_SOCKET": str(collector.agent_socket)}, undo)
        undo.callback(native.attach, None)
        if not native.attach(os.fsencode(collector.agent_socket)):
            raise JanusError("this process could not join its own collector")
        self._tracing = undo.enter_context(ExitStack())
        for backend in backends():
            self._tracing.callback(backend.stop_in_process)
        self.address = collector.view_socket

    def finish(self, session: LiveSession, window: Window) -> None:
        self._tracing.close()
        native.attach(None)
        self._collector.exited(0)
        self._collector.wait_until_done()


class SurroundingRun:
    """The run that janus, or another profile, is recording."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.address = sockets.view_socket_of(Path(os.environ["JANUS_SOCKET"]))

    @staticmethod
    def exists() -> bool:
        agents = os.environ.get("JANUS_SOCKET")
        return bool(agents and native.metrics() and os.path.exists(agents))

    def finish(self, session: LiveSession, window: Window) -> None:
        with self._path.open("wb") as file:
            write_excerpt(session.store, window, launcher_rank(os.environ), file)


def settle(session: LiveSession, until_ns: int) -> None:
    """Wait until the collector has what happened before then, and briefly for late device work."""
    store = session.store
    while store.live:
        session.poll()
        if (store.now_ns or 0) > until_ns:
            begun = store.open_events().only(*WORK)
            behind = time.monotonic_ns() - (session.lag_ns or 0) < until_ns
            late = behind or (begun.start_ns < until_ns).any()
            if not late or time.monotonic_ns() > until_ns + _SETTLE_NS:
                return
        time.sleep(0.01)
