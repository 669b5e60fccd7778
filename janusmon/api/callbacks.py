"""Tells a program of its finished kernels and copies, from a thread that reads the recording."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from janusmon.api.excerpt import belongs
from janusmon.model.catalog import Catalog
from janusmon.model.events import Direction, Event, Events, Flag, Kind, kind_bits
from janusmon.model.intervals import Window
from janusmon.session.live import LiveSession

_POLL_S = 0.1
_WRITTEN_WITHIN_NS = 1_000_000_000  # what the recording format promises


@dataclass(frozen=True, slots=True)
class DeviceWork:
    """A kernel or a copy. Times are on the clock of `time.monotonic_ns`."""

    name: str
    device: str | None
    stream: int | str | None
    start_ns: int
    end_ns: int
    bytes: int | None
    direction: str | None  # of a copy

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


Callback = Callable[[DeviceWork], object]


class Callbacks(threading.Thread):
    """Only written blocks are read: they never change, so each event is delivered once."""

    def __init__(
        self, address: Path, window: Window, rank: int | None, callbacks: Mapping[Kind, Callback]
    ) -> None:
        super().__init__(name="janusmon callbacks", daemon=True)
        self._session = LiveSession(address)
        self._window = window
        self._rank = rank
        self._callbacks = callbacks
        self._failed: set[Kind] = set()
        self._delivered: dict[object, int] = {}  # the offset of each segment's latest block
        self._complete_ns: int | None = None
        self._wake = threading.Event()

    def finish(self, window: Window, complete_ns: int) -> None:
        """Deliver the rest of the window, all of which the collector had at `complete_ns`."""
        self._window, self._complete_ns = window, complete_ns
        self._wake.set()
        if threading.current_thread() is not self:  # A callback may stop its own profile.
            self.join()

    def run(self) -> None:
        with closing(self._session):
            store = self._session.store
            while True:
                self._session.poll()
                for events in self._new_blocks():
                    ours = events[belongs(events, store.catalog, self._window, self._rank)]
                    for event in ours.only(*self._callbacks).by_start().rows():
                        self._deliver(event, store.catalog)
                written_ns = (store.now_ns or 0) - _WRITTEN_WITHIN_NS
                if not store.live or (self._complete_ns and written_ns > self._complete_ns):
                    return
                self._wake.wait(_POLL_S)
                self._wake.clear()

    def _new_blocks(self) -> Iterator[Events]:
        for part in self._session.store.parts:
            rows = part.index[part.select(self._window, kind_bits(self._callbacks))]
            for row in rows[rows["offset"] > self._delivered.get(part, -1)]:
                self._delivered[part] = max(self._delivered.get(part, -1), int(row["offset"]))
                yield part.events(row)

    def _deliver(self, event: Event, catalog: Catalog) -> None:
        kind, lane = Kind(event.kind), catalog.lanes[event.lane]
        work = DeviceWork(
            name=catalog.names[event.name],
            device=None if lane.device is None else catalog.devices[lane.device].name,
            stream=lane.ident,
            start_ns=event.start_ns,
            end_ns=event.end_ns,
            bytes=None if event.value < 0 else event.value,
            direction=Direction(event.flags & Flag.DIRECTION).name if kind == Kind.COPY else None,
        )
        try:
            self._callbacks[kind](work)
        except Exception:
            if kind not in self._failed:
                self._failed.add(kind)
                logging.getLogger("janusmon").exception(
                    "A callback failed. It will still be called; later failures are not logged."
                )
