"""The threads behind the screen: one polls the run, and one takes keys and draws frames."""

import queue
import threading
import time
from collections.abc import Callable

from janusmon.store.heap import give_back_freed_pages
from janusmon.tui.viewer import ScreenImage, Viewer

_POLL_S = 0.25
_FROZEN_POLL_S = 1.4
_TRIM_S = 10.0
_CPU_SHARE = 0.13  # of a core, for all threads; a run that would take more is polled less often
_CREDIT_S = 0.4  # how much quiet time may be saved up for a costly moment
_STALLED_S = 1.5  # with no answer for this long, the status line still shows the lag growing


class Engine:
    """Only the drawing thread touches the viewer. Inputs that pile up share one frame."""

    def __init__(self, viewer: Viewer, on_frame: Callable[[], object]) -> None:
        self.frame: ScreenImage | None = None
        self.failure: BaseException | None = None
        self._viewer = viewer
        self._on_frame = on_frame
        self._jobs: queue.Queue[Callable[[], object]] = queue.Queue()
        self._stopped = threading.Event()
        viewer.state.background.on_result = lambda: self.submit(viewer.invalidate)

    @property
    def idle(self) -> bool:
        """Whether `frame` shows every input so far, and every result that it waited for."""
        background = self._viewer.state.background
        return background.idle and not self._jobs.unfinished_tasks and background.idle

    def start(self) -> None:
        self.submit(self._viewer.refresh)
        for loop in (self._draw, self._poll):
            threading.Thread(target=self._guard, args=[loop], name="janus-ui", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.submit(self._viewer.invalidate)

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def _guard(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        except BaseException as error:
            if not self._stopped.is_set():
                self.failure = error
                self._on_frame()

    def _poll(self) -> None:
        session = self._viewer.state.session
        trimmed_s = paid_until_s = time.monotonic()
        cpu_s = time.process_time()
        while session.store.live:
            now_s, before_s, cpu_s = time.monotonic(), cpu_s, time.process_time()
            paid_until_s = max(paid_until_s, now_s - _CREDIT_S) + (cpu_s - before_s) / _CPU_SHARE
            paid_until_s = min(paid_until_s, now_s + _STALLED_S)
            rest_s = _FROZEN_POLL_S if self._viewer.state.frozen else _POLL_S
            if self._stopped.wait(max(rest_s, paid_until_s - now_s)):
                return
            if time.monotonic() - trimmed_s >= _TRIM_S:
                trimmed_s = time.monotonic()
                give_back_freed_pages()
            session.poll()
            self.submit(self._viewer.refresh)

    def _draw(self) -> None:
        store = self._viewer.state.session.store
        while True:
            try:
                jobs = [self._jobs.get(timeout=_STALLED_S if store.live else None)]
            except queue.Empty:
                jobs = []
            jobs += [self._jobs.get() for _ in range(self._jobs.qsize())]
            if self._stopped.is_set():
                return
            for job in jobs:
                job()
            self.frame = self._viewer.frame()
            self._on_frame()
            for _ in jobs:
                self._jobs.task_done()
