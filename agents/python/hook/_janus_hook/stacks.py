"""Samples every thread's Python stack, and records each frame for as long as it stays."""

from __future__ import annotations

import _thread
import atexit
import functools
import os
import sys
import threading
import time
from types import FrameType

from _janus_hook import core

_INTERVAL_S = 0.005
# A frame that stays is recorded in pieces, so that it shows live and outlives a kill.
_PIECE_NS = 500_000_000
_MAX_DEPTH = 128
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def sample_until_exit() -> None:
    sampler = Sampler()
    sampler.start()
    atexit.register(sampler.stop)
    # No thread survives a fork, and the frames that are open then are the parent's.
    os.register_at_fork(
        before=sampler.stop, after_in_parent=sampler.start, after_in_child=sampler.start
    )


@functools.lru_cache(maxsize=65_536)
def _describe(path: str, line: int, function: str) -> tuple[int, int]:
    """The ids of a frame's name and attributes."""
    _, installed, inside = path.rpartition("-packages" + os.sep)
    standard = path.startswith((_STANDARD_LIBRARY, "<frozen "))
    name = core.label(f"{inside if installed else os.path.basename(path)}({line}): {function}")
    return name, core.attributes(library=True) if installed or standard else 0


def _stack(frame: FrameType | None) -> list[tuple[int, int]]:
    """Outermost first, without the hook's own frames."""
    frames = []
    while frame is not None:
        code = frame.f_code
        if "_janus_hook" not in code.co_filename:
            frames.append(_describe(code.co_filename, frame.f_lineno or 0, code.co_name))
        frame = frame.f_back
    return frames[: -_MAX_DEPTH - 1 : -1]


class _OpenFrames:
    def __init__(self, lane: int) -> None:
        self._lane = lane
        self._frames: list[tuple[int, int]] = []
        self._starts_ns: list[int] = []

    def become(self, frames: list[tuple[int, int]], now_ns: int) -> None:
        kept, common = 0, min(len(frames), len(self._frames))
        if common and now_ns - self._starts_ns[0] < _PIECE_NS:
            while kept < common and frames[kept] == self._frames[kept]:
                kept += 1
        for depth in range(kept, len(self._frames)):
            name, attrs = self._frames[depth]
            # A nanosecond a level keeps frames of the same samples nested.
            start_ns, end_ns = self._starts_ns[depth] + depth, now_ns - depth
            core.emit(core.FRAME, name, start_ns, end_ns, lane=self._lane, attrs=attrs)
        self._frames = frames
        self._starts_ns[kept:] = [now_ns] * (len(frames) - kept)


class Sampler:
    """Its thread is unknown to `threading`, so the program neither sees it nor waits for it."""

    def __init__(self) -> None:
        self._running: list[tuple[_thread.LockType, _thread.LockType]] = []

    def start(self) -> None:
        if self._running:
            return
        locks = _thread.allocate_lock(), _thread.allocate_lock()
        for lock in locks:
            lock.acquire()
        try:
            _thread.start_new_thread(self._sample, locks)
        except RuntimeError as error:
            core.notice(f"Python stacks are not sampled: {error}", warning=True)
        else:
            self._running.append(locks)

    def stop(self) -> None:
        while self._running:
            go_on, ended = self._running.pop()
            go_on.release()
            ended.acquire(timeout=1)

    @staticmethod
    def _sample(go_on: _thread.LockType, ended: _thread.LockType) -> None:
        threads: dict[tuple[int, int | None], _OpenFrames] = {}
        try:
            while not go_on.acquire(timeout=_INTERVAL_S):
                _take_sample(threads)
            for frames in threads.values():
                frames.become([], time.monotonic_ns())
        finally:
            ended.release()


def _take_sample(threads: dict[tuple[int, int | None], _OpenFrames]) -> None:
    now_ns = time.monotonic_ns()
    tops = sys._current_frames()
    gone = set(threads)
    for thread in threading.enumerate():
        main = thread is threading.main_thread()
        # After a fork, some Pythons leave the parent's id on the main thread.
        native_id = os.getpid() if main else thread.native_id
        if thread.ident is None or thread.ident not in tops or native_id is None:
            continue
        key = thread.ident, native_id
        if key not in threads:
            name = "main" if main else thread.name
            threads[key] = _OpenFrames(core.thread_lane(native_id, name=name))
        threads[key].become(_stack(tops[thread.ident]), now_ns)
        gone.discard(key)
    for left in gone:
        threads.pop(left).become([], now_ns)
