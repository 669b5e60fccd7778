"""Tracks: the rows whose busy time is drawn, each a union of one class of events."""

from collections import defaultdict
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Flag, Kind
from janusmon.model.intervals import Intervals

LAYER_BITS = 4


class Layer(IntEnum):
    """A class of time on a lane. Recordings hold these numbers."""

    ANY = 0  # a stream's work, or a thread's driver calls
    COMPUTE = 1
    COMM = 2
    COPY = 3  # copies and memsets
    CALLS = 4  # driver calls that do not wait for the device
    BLOCKED = 5  # driver calls that do
    RANGES = 6  # ranges, operators and stack frames
    WARPS = 7
    WAIT = 8
    DEVICE = 9  # all work on a device; `owner` is the device, not a lane


class Track(NamedTuple):
    owner: int
    layer: Layer

    @property
    def number(self) -> int:
        return self.owner << LAYER_BITS | self.layer


_WORK_LAYERS = (Layer.COMPUTE, Layer.COMM, Layer.COPY)
_LAYER_OF_KIND = np.zeros(256, dtype=np.uint8)
_LAYER_OF_KIND[Kind.KERNEL] = Layer.COMPUTE
_LAYER_OF_KIND[[Kind.COPY, Kind.MEMSET]] = Layer.COPY
_LAYER_OF_KIND[[Kind.LAUNCH, Kind.CALL]] = Layer.CALLS
_LAYER_OF_KIND[Kind.SYNC] = Layer.BLOCKED
_LAYER_OF_KIND[[Kind.RANGE, Kind.OP, Kind.FRAME, Kind.ANNOTATION]] = Layer.RANGES
_LAYER_OF_KIND[Kind.WARP] = Layer.WARPS
_LAYER_OF_KIND[Kind.WAIT] = Layer.WAIT


def layers(events: Events, catalog: Catalog) -> np.typing.NDArray[np.uint8]:
    """Each event's layer; 0 for those that are not drawn as time."""
    layer = _LAYER_OF_KIND.take(events.kind)
    collectives = catalog.collectives()
    if collectives.any():
        layer[(events.kind == int(Kind.KERNEL)) & collectives.take(events.name)] = Layer.COMM
    blocking = events.flags & int(Flag.BLOCKING) != 0
    layer[(events.kind == int(Kind.LAUNCH)) & blocking] = Layer.BLOCKED
    return layer


def unions(blocks: list[Events], catalog: Catalog) -> dict[Track, Intervals]:
    """The busy time of every track. Fastest when each block is grouped by kind and lane."""
    found: defaultdict[Track, list[Intervals]] = defaultdict(list)
    for events in filter(len, blocks):
        number = events.lane << LAYER_BITS | layers(events, catalog)
        starts, ends = events.start_ns, events.end_ns
        cuts = np.flatnonzero(number[1:] != number[:-1])
        if len(cuts) > 64:
            order = np.argsort(number, kind="stable")
            number, starts, ends = number[order], starts[order], ends[order]
            cuts = np.flatnonzero(number[1:] != number[:-1])
        for first, last in pairwise([0, *(cuts + 1).tolist(), len(number)]):
            owner, layer = divmod(int(number[first]), 1 << LAYER_BITS)
            if layer:
                spans = Intervals.merge(starts[first:last], ends[first:last])
                found[Track(owner, Layer(layer))].append(spans)
    tracks = {track: Intervals.union(parts) for track, parts in found.items()}
    return tracks | _wholes(tracks, catalog)


def _wholes(tracks: dict[Track, Intervals], catalog: Catalog) -> dict[Track, Intervals]:
    parts: defaultdict[Track, list[Intervals]] = defaultdict(list)
    for (lane, layer), spans in tracks.items():
        if layer in (*_WORK_LAYERS, Layer.CALLS, Layer.BLOCKED):
            parts[Track(lane, Layer.ANY)].append(spans)
        device = catalog.lanes[lane].device
        if layer in _WORK_LAYERS and device is not None:
            parts[Track(device, Layer.DEVICE)].append(spans)
    return {track: Intervals.union(spans) for track, spans in parts.items()}
