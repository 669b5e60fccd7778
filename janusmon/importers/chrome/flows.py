"""Ties work to its launch by flow events, in traces that have no correlation ids."""

import zlib
from array import array
from bisect import bisect_left
from collections import defaultdict

import numpy as np

from janusmon.importers.chrome.records import TraceEvent, ident
from janusmon.importers.target import Ident


class Flows:
    """`add` both ends of every flow, `sort`, and then ask which one a slice holds."""

    def __init__(self) -> None:
        self._ends: defaultdict[tuple[Ident, Ident], tuple[array[int], array[int]]] = defaultdict(
            lambda: (array("q"), array("q"))
        )

    def add(self, event: TraceEvent, time_ns: int) -> None:
        written = bytes(event.id).strip(b'"').removesuffix(b".0")
        if written.isdigit() and len(written) < 18:
            number = int(written) + 1
        else:
            number = 1 << 62 | zlib.crc32(written) << 30 | zlib.crc32(written[::-1]) >> 2
        times, numbers = self._ends[ident(event.pid), ident(event.tid)]
        times.append(time_ns)
        numbers.append(number)

    def sort(self) -> None:
        for columns in self._ends.values():
            order = np.argsort(columns[0], kind="stable")
            for column in map(np.asarray, columns):
                column[:] = column[order]

    def within(self, event: TraceEvent, start_ns: int, end_ns: int) -> int:
        """The number of the first flow that starts or ends in a slice, or 0."""
        ends = self._ends.get((ident(event.pid), ident(event.tid))) if self._ends else None
        if ends is None:
            return 0
        times, numbers = ends
        at = bisect_left(times, start_ns)
        return numbers[at] if at < len(times) and times[at] <= end_ns else 0
