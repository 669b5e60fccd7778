"""Records a part of a program, with or without janus around it."""

from __future__ import annotations

import atexit
import os
import tempfile
import threading
import time
import warnings
from collections.abc import Iterable
from contextlib import ExitStack, closing
from html import escape
from pathlib import Path
from typing import Literal, Self

from janusmon.analysis.analyze import analyze
from janusmon.api import activities as switches
from janusmon.api.activities import ACTIVITIES
from janusmon.api.callbacks import Callback, Callbacks
from janusmon.api.excerpt import belongs
from janusmon.api.recordings import OwnRun, SurroundingRun, settle
from janusmon.backends import backends
from janusmon.backends.installed import load_hook
from janusmon.capture.launcher import outputs
from janusmon.capture.launcher.environment import launcher_rank
from janusmon.exporters.formats import export, format_of
from janusmon.model.errors import JanusError
from janusmon.model.events import Kind
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.recording.files import FileMedium
from janusmon.report.contents.profile import report
from janusmon.report.formats import render
from janusmon.report.formats.text import summary
from janusmon.session.live import LiveSession
from janusmon.store.store import Store

State = Literal["ready", "running", "stopped"]

_COUNTED = [kind for kind in Kind if kind not in (Kind.GAUGE, Kind.STACK)]

# A process is in one run at a time, so profiles start and stop one at a time.
_switching = threading.RLock()


class profile:
    """A context manager, or `start()` and `stop()`, around the part of a program to record.

    `activities` are "cpu", "ops", "cuda", "opencl", "rocm" and "xpu"; by default, all.
    `on_kernel` and `on_transfer` are called from another thread, about a second after the work.
    """

    def __init__(
        self,
        *,
        activities: Iterable[str] | None = None,
        output: str | os.PathLike[str] | None = None,
        force: bool = False,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        on_kernel: Callback | None = None,
        on_transfer: Callback | None = None,
    ) -> None:
        self._asked_for = [] if activities is None else _checked(activities)
        self._activities = self._asked_for or list(ACTIVITIES)
        if record_shapes or profile_memory:
            self._asked_for = [*self._asked_for, "ops"]
            self._activities = [*self._activities, "ops"]
        self._output, self._force = output, force
        self._shapes, self._memory, self._stacks = record_shapes, profile_memory, with_stack
        callbacks = {Kind.KERNEL: on_kernel, Kind.COPY: on_transfer}
        self._callbacks = {kind: each for kind, each in callbacks.items() if each is not None}
        self._state: State = "ready"
        self._unavailable: dict[str, str] = {}
        self._path: Path | None = None
        self._store = Store()
        self._running: _Running | None = None

    @property
    def state(self) -> State:
        return self._state

    @property
    def unavailable(self) -> dict[str, str]:
        """The activities that are not being recorded, each with the reason."""
        return dict(self._unavailable)

    @property
    def path(self) -> Path | None:
        """The recording, once started with an `output`."""
        return self._path

    @property
    def event_count(self) -> int:
        """The program's events, without gauges. While running, those that have arrived."""
        if running := self._running:
            return running.event_count()
        return sum(map(len, self._store.blocks(kinds=_COUNTED)))

    def start(self) -> Self:
        with _switching:
            if self._state != "ready":
                raise JanusError(f"this profile is already {self._state}; make a new one")
            load_hook()
            with ExitStack() as undo:
                self._running = self._begin(undo)
                self._running.undo = undo.pop_all()
            self._state = "running"
            atexit.register(self.stop)
        for activity, reason in self._unavailable.items():
            if activity in self._asked_for:
                warnings.warn(f'janusmon cannot record "{activity}": {reason}', stacklevel=2)
        return self

    def stop(self) -> None:
        """Finish the recording. Stopping again does nothing."""
        with _switching:
            running = self._running
            if running is None or running.pid != os.getpid():
                return
            if running.thread not in (None, threading.current_thread()):
                raise JanusError(
                    "PyTorch's operators need stop() on the thread that called start()"
                )
            self._running, self._state = None, "stopped"
            atexit.unregister(self.stop)
            try:
                running.finish()
                self._store.add(FileMedium.open(running.path))
            finally:
                if self._output is None:
                    running.path.unlink(missing_ok=True)
        running.deliver_the_rest()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def summary(self) -> str:
        """The totals and findings, as `janus run` prints them."""
        return summary(analyze(self._stopped_store()))

    def _repr_html_(self) -> str | None:
        """For notebooks. A frame keeps the report's styles and script apart from theirs."""
        if self._state != "stopped":
            return None
        analysis = analyze(self._store)
        page = render(report(analysis), "html", analysis)
        style = "width:100%;height:720px;border:0;resize:vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'

    def export(
        self, path: str | os.PathLike[str], format: str | None = None, *, force: bool = False
    ) -> None:
        """Write a format of `janus profile export`; by default, the one that the path names."""
        store, own = self._stopped_store(), [self._path] if self._path else []
        export(store, format or format_of(Path(path)), Path(path), force, inputs=own)

    def _stopped_store(self) -> Store:
        if self._state != "stopped":
            raise JanusError(f"this profile is {self._state}; its results come once it has stopped")
        return self._store

    def _begin(self, undo: ExitStack) -> _Running:
        path = self._create_file()
        undo.push(lambda failure, *_: path.unlink() if failure and self._state == "ready" else None)
        run = (
            SurroundingRun(path)
            if SurroundingRun.exists()
            else OwnRun(path, self._activities, undo)
        )
        running = _Running(run, path, undo)
        self._switch_on(running)
        if self._callbacks:
            running.callbacks = Callbacks(
                run.address, running.window, running.rank, self._callbacks
            )
            running.callbacks.start()
        self._path = None if self._output is None else path
        return running

    def _create_file(self) -> Path:
        if self._output is None:
            descriptor, name = tempfile.mkstemp(".janus")
            os.close(descriptor)
            return Path(name)
        path = outputs.expand(os.fspath(self._output), launcher_rank(os.environ))
        if path.name.endswith((".json", ".json.gz")):
            raise JanusError(f"the output is a .janus recording; write {path.name} with export()")
        if os.path.lexists(path) and not self._force:
            raise JanusError(f"{path} already exists; pass force=True to replace it")
        return outputs.prepare(path, False, False, self._force).recording

    def _switch_on(self, running: _Running) -> None:
        from _janus_hook import core

        chosen = (backend for backend in backends() if backend.name in self._activities)
        problems = {backend.name: backend.start_in_process() for backend in chosen}
        if "ops" in self._activities:
            problems["ops"], is_bound = switches.start_operators(
                self._shapes, self._memory, running.sources
            )
            running.thread = threading.current_thread() if is_bound else None
        if self._stacks:
            switches.start_stacks(running.sources)
        self._unavailable = {name: reason for name, reason in problems.items() if reason}
        for activity, reason in self._unavailable.items():
            core.notice(f'No "{activity}" activity: {reason}.', warning=activity in self._asked_for)


class _Running:
    """What a profile holds between its start and its stop."""

    def __init__(self, run: OwnRun | SurroundingRun, path: Path, undo: ExitStack) -> None:
        self.path = path
        self.undo = undo
        self.pid = os.getpid()
        self.rank = launcher_rank(os.environ)
        self.thread: threading.Thread | None = None  # the only one that may stop it
        self.callbacks: Callbacks | None = None
        self._run = run
        self._session = undo.enter_context(closing(LiveSession(run.address)))
        self.sources = undo.enter_context(
            ExitStack()
        )  # of events, which give their last on closing
        self.window = Window(time.monotonic_ns(), FOREVER_NS)
        self._settled_ns = 0

    def event_count(self) -> int:
        self._session.poll()
        store = self._session.store
        blocks = store.blocks(self.window, _COUNTED)
        return sum(int(belongs(x, store.catalog, self.window, self.rank).sum()) for x in blocks)

    def finish(self) -> None:
        with self.undo:
            self.sources.close()
            self.window = Window(self.window.start_ns, time.monotonic_ns())
            settle(self._session, self.window.end_ns)
            self._settled_ns = time.monotonic_ns()
            self._run.finish(self._session, self.window)

    def deliver_the_rest(self) -> None:
        if self.callbacks:
            self.callbacks.finish(self.window, self._settled_ns)


def _checked(activities: Iterable[str]) -> list[str]:
    chosen = [activities] if isinstance(activities, str) else list(activities)
    if not chosen or any(each not in ACTIVITIES for each in chosen):
        raise ValueError(f"activities must be some of {', '.join(ACTIVITIES)}, not {chosen!r}")
    return chosen
