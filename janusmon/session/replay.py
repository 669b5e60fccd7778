"""Plays a store through a live run's socket, at its recorded pace."""

import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from janusmon.capture import sockets
from janusmon.capture.output.recorder import Recorder
from janusmon.capture.output.segments import Segments
from janusmon.capture.output.server import ViewerServer
from janusmon.exporters.contents import facts_of
from janusmon.exporters.recording import adopt
from janusmon.model.events import Events, Kind
from janusmon.model.facts import End, Notice, Progress
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.store.store import Store

_TICK_S = 0.05
_SLICE_EVENTS = 1 << 18
_MAX_OPEN = 256  # for each source


class Replay:
    """As in a live run, an event is open once it has begun, and is delivered when it ends."""

    def __init__(self, store: Store, speed: float) -> None:
        extent = store.extent()
        assert extent is not None
        self._store = store
        self._extent = extent
        self._speed = speed
        self._facts = facts_of(store)
        info = self._facts.info or store.info
        self._recorder = Recorder(replace(info, replay=True, start_ns=extent.start_ns), Segments())
        adopt(self._recorder.writer, self._facts)
        self._recorder.writer.notify(Notice(f"This is a replay of {info.title}, at {speed:g}x."))
        self._recorder.tick(extent.start_ns)
        self._losses = sorted(self._facts.losses.values(), key=lambda loss: -loss.start_ns)
        self._unended = store.open_events()
        self._running = Events.empty()
        self.address: Path = sockets.new_addresses()[0]
        self._listener = sockets.listen(self.address)
        ViewerServer(self._listener, self._recorder)
        self._closing = threading.Event()
        self._player = threading.Thread(target=self._play, name="replay", daemon=True)
        self._player.start()

    def close(self) -> None:
        self._closing.set()
        self._player.join()
        self._listener.close()
        self.address.unlink(missing_ok=True)

    def _play(self) -> None:
        end = End(cut=True)
        try:
            if self._deliver_all():
                end = self._facts.end or End()
        finally:
            writer = self._recorder.writer
            for loss in reversed(self._losses):
                writer.lose(loss)
            for source in self._facts.sources:
                writer.progress(source, self._facts.progress.get(source, Progress()))
            self._recorder.finish(end)

    def _deliver_all(self) -> bool:
        """Returns whether the end was reached."""
        began_ns = time.monotonic_ns()
        for window, waiting in self._slices():
            now_ns = window.start_ns
            while now_ns < window.end_ns:
                elapsed_ns = min((time.monotonic_ns() - began_ns) * self._speed, FOREVER_NS)
                now_ns = min(self._extent.start_ns + int(elapsed_ns), window.end_ns)
                begun = int(np.searchsorted(waiting.start_ns, now_ns))
                self._advance(waiting[:begun], now_ns)
                waiting = waiting[begun:]
                if self._closing.wait(_TICK_S if now_ns < window.end_ns else 0):
                    return False
        return True

    def _slices(self) -> Iterator[tuple[Window, Events]]:
        whole = Window(self._extent.start_ns, self._extent.end_ns + 1)
        for window in self._store.slices(whole, _SLICE_EVENTS):
            events = self._store.events(window)
            yield window, events[window.holds(events.start_ns)]

    def _advance(self, begun: Events, now_ns: int) -> None:
        writer = self._recorder.writer
        running = Events.concat([self._running, begun])
        writer.add(running[running.end_ns < now_ns])
        self._running = running[running.end_ns >= now_ns]
        while self._losses and self._losses[-1].start_ns < now_ns:
            writer.lose(self._losses.pop())
        shown = Events.concat([self._running, self._unended[self._unended.start_ns < now_ns]])
        shown = shown[~shown.is_kind(Kind.WARP, Kind.ANNOTATION, Kind.WAIT, Kind.FRAME)]
        sources = writer.catalog.lane_sources()[shown.lane]
        for source in self._facts.sources:
            rows = shown[sources == source][:_MAX_OPEN].rows()
            opened = tuple(event._replace(end_ns=event.start_ns) for event in rows)
            writer.progress(source, Progress(opened))
        self._recorder.tick(now_ns)
