"""Holds events on disk, and gives them back with each launch beside its work."""

import os
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from janusmon.model.events import COLUMNS, Events, Ints, Mask

PIECE_EVENTS = 1 << 16
_STRIDES = 128  # in a piece: how finely each run is indexed
_AHEAD = 8  # strides
_LOWEST, _HIGHEST = -(1 << 63), (1 << 63) - 1


class _Run(NamedTuple):
    """Events in the order of their keys, written column by column."""

    offset: int
    length: int
    stride: int
    keys: Ints  # of every stride's first event
    last_key: int


class HeldEvents:
    """Memory holds about one piece, whatever the trace's size and order."""

    def __init__(self) -> None:
        self._pending: list[Events] = []
        self._count = 0
        self._unlinked_from = _HIGHEST  # the first key of an event that has no id
        self._runs: list[_Run] = []
        self._starts_ns: list[Ints] = []
        self._file: IO[bytes] | None = None

    def add(self, events: Events) -> None:
        self._pending.append(events)
        self._count += len(events)
        if self._count >= PIECE_EVENTS:
            self._write_run()

    def sampled_starts_ns(self) -> Ints:
        return np.concatenate(self._starts_ns or [Events.concat(self._pending).start_ns])

    def pieces(self) -> Iterator[tuple[Events, Mask, bool]]:
        """Each event is among the marked ones once. The others follow them, and are context.

        The last value says that a long run begins with this piece, or begins again.
        """
        if self._file is None:
            yield Events.concat(self._pending), np.ones(self._count, dtype=np.bool_), False
            return
        self._write_run()
        self._file.flush()
        keys = np.sort(np.concatenate([run.keys for run in self._runs]))
        edges = np.unique([_LOWEST, *keys[_STRIDES::_STRIDES], self._unlinked_from, _HIGHEST])
        for low, high in pairwise(edges.tolist()):
            ahead = keys[np.searchsorted(keys, high) + _AHEAD :]
            until = int(ahead[0]) if len(ahead) else _HIGHEST
            events = Events.concat(self._read(run, low, until) for run in self._runs)
            yield events, _keys(events) < high, low in (_LOWEST, self._unlinked_from)

    def _write_run(self) -> None:
        events, self._pending, self._count = Events.concat(self._pending), [], 0
        if not len(events):
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        keys, stride = _keys(events), max(PIECE_EVENTS // _STRIDES, 1)
        self._unlinked_from = int(keys.min(where=events.corr == 0, initial=self._unlinked_from))
        order = np.argsort(keys, kind="stable")
        index = keys[order[::stride]], int(keys[order[-1]])
        self._runs.append(_Run(self._file.tell(), len(events), stride, *index))
        self._starts_ns.append(events.start_ns[order[::stride]])
        for name in COLUMNS:
            self._file.write(getattr(events, name).take(order))

    def _read(self, run: _Run, low: int, high: int) -> Events:
        """Those whose keys are from `low` to `high`, both included."""
        if self._file is None or run.last_key < low or run.keys[0] > high:
            return _NONE
        first = max(int(np.searchsorted(run.keys, low)) - 1, 0) * run.stride
        count = min(int(np.searchsorted(run.keys, high, "right")) * run.stride, run.length) - first
        columns, offset = {}, run.offset
        for name, dtype in COLUMNS.items():
            width = np.dtype(dtype).itemsize
            data = os.pread(self._file.fileno(), count * width, offset + first * width)
            columns[name] = np.frombuffer(data, dtype)
            offset += run.length * width
        events = Events.of(**columns)
        keys = _keys(events)
        return events[np.searchsorted(keys, low) : np.searchsorted(keys, high, "right")]

    def __del__(self) -> None:
        if self._file:
            self._file.close()


_NONE = Events.empty()


def _keys(events: Events) -> Ints:
    """Correlation ids count upwards, so both keep neighbours on a stream together."""
    return np.where(events.corr != 0, events.corr, events.start_ns).clip(max=_HIGHEST - 1)
