"""Writes each event as a line of Chrome trace JSON, in the words that Kineto uses."""

import math
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from janusmon.exporters.chrome_tracks import Tracks
from janusmon.model.catalog import Catalog
from janusmon.model.events import (
    CALLS,
    SAMPLES,
    WARP_BITS,
    WORK,
    Event,
    Events,
    Flag,
    Kind,
    direction_name,
)

_CATEGORIES: dict[int, str] = {
    Kind.KERNEL: "kernel",
    Kind.COPY: "gpu_memcpy",
    Kind.MEMSET: "gpu_memset",
    Kind.WAIT: "cuda_sync",
    Kind.ANNOTATION: "gpu_user_annotation",
    **dict.fromkeys(CALLS, "cuda_runtime"),
    Kind.RANGE: "user_annotation",
    Kind.OP: "cpu_op",
    Kind.FRAME: "python_function",
    Kind.MEMORY: "cpu_instant_event",
    **{kind: kind.label for kind in (Kind.MARK, Kind.STEP, Kind.TENSOR, *SAMPLES)},
    Kind.WARP: "warp",
    Kind.OVERHEAD: "overhead",
    Kind.COLLECTIVE: "janus_collective",
    Kind.UNTRACED: "janus_untraced",
    Kind.STACK: "janus_stack",
}
_INSTANTS = (Kind.MARK, Kind.STEP, Kind.TENSOR, Kind.MEMORY, Kind.STACK)
_ARGUMENT_NAMES = {
    "registers": "registers per thread",
    "shared_bytes": "shared memory",
    "reported_occupancy": "est. achieved occupancy %",
    "graph": "graph id",
    "shapes": "Input Dims",
    "types": "Input type",
    "strides": "Input Strides",
    "values": "Concrete Inputs",
    "stack": "Call stack",
    # Other readers take whatever has a "stream" for device work.
    "stream": "wait_on_stream",
}
_SIDES = {"H": "Host", "D": "Device", "P": "Device"}


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _microseconds(time_ns: int) -> str:
    whole, rest = divmod(time_ns, 1000)
    return f"{whole}.{rest:03}" if rest else str(whole)


class Lines:
    """The key "janus" of each event holds its columns, so that reading it back loses nothing."""

    def __init__(self, catalog: Catalog, tracks: Tracks, origin_ns: int) -> None:
        self._catalog = catalog
        self._tracks = tracks
        self._origin_ns = origin_ns
        self._shared = lru_cache(maxsize=1 << 14)(self._describe)

    def of(self, events: Events, ended: bool = True) -> Iterator[str]:
        sources = len(self._catalog.sources)
        for event in events.rows():
            start_ns, end_ns, kind, lane, _, _, _, corr, value, aux = event
            if kind not in _CATEGORIES:
                continue
            head, arguments, columns = self._shared(event[2:7])
            pid, tid = self._tracks.place(lane)
            if kind == Kind.WARP:
                tid = self._tracks.warp(pid, aux)
            place = f'"pid":{pid},"tid":{tid},"ts":{_microseconds(start_ns - self._origin_ns)}'
            # Correlation ids belong to a source, but a trace has one set of them.
            link = corr and corr * sources + self._catalog.lanes[lane].source
            if kind in SAMPLES:
                phase = '"C"'
            elif kind in _INSTANTS:
                phase = '"i","s":"t"'
            else:
                phase = f'"X","dur":{_microseconds(end_ns - start_ns)}' if ended else '"B"'
            members = ",".join(filter(None, (arguments, _own_arguments(event, link))))
            yield (
                f'{{"ph":{phase},{head},{place},"args":{{{members}}},'
                f'"janus":[{columns},{corr},{value},{aux}]}}'
            )
            if link and ended and (kind == Kind.LAUNCH or kind in WORK):
                end = '"s"' if kind == Kind.LAUNCH else '"f","bp":"e"'
                yield f'{{"ph":{end},"cat":"ac2g","name":"ac2g","id":{link},{place}}}'

    def _describe(self, columns: tuple[int, ...]) -> tuple[str, str, str]:
        """The parts of a line that depend only on kind, lane, name, flags and attributes."""
        kind, lane_id, name_id, flags, attrs = columns
        catalog = self._catalog
        name, lane = catalog.names[name_id], catalog.lanes[lane_id]
        arguments: dict[str, Any] = {
            _ARGUMENT_NAMES.get(key, key): value for key, value in catalog.attrs[attrs].items()
        }
        pid, tid = self._tracks.place(lane_id)
        if kind in WORK:
            arguments |= {"device": pid, "stream": tid}
        if kind == Kind.COPY:
            name = _copy_name(flags)
        elif kind == Kind.MEMSET:
            name = "Memset (Device)"
        elif kind == Kind.MEMORY:
            name, on_host = "[memory]", lane.device is None
            arguments |= {"Device Type": int(not on_host), "Device Id": -1 if on_host else pid}
        elif kind == Kind.WARP:
            arguments["sm"] = lane.ident
        elif kind in SAMPLES:
            arguments = {}
        head = f'"cat":"{_CATEGORIES[kind]}","name":{encode(name)}'
        return head, encode(arguments)[1:-1], ",".join(map(str, columns))


def _own_arguments(event: Event, link: int) -> str:
    kind, value = event.kind, event.value
    if kind in SAMPLES:
        (sample,) = struct.unpack("d", struct.pack("q", value))
        return f'"value":{sample!r}' if math.isfinite(sample) else ""
    if kind == Kind.MEMORY:
        return f'"Bytes":{value},"Addr":{event.aux}'
    if kind == Kind.WARP:
        block, warp = divmod(event.aux, 1 << WARP_BITS)
        return f'"block":{block},"warp":{warp}'
    members = [f'"correlation":{link}'] if link and (kind in WORK or kind in CALLS) else []
    if kind in WORK and value >= 0:
        members.append(f'"bytes":{value}')
        if event.duration_ns:
            members.append(f'"memory bandwidth (GB/s)":{value / event.duration_ns:.6g}')
    return ",".join(members)


def _copy_name(flags: int) -> str:
    way = direction_name(flags)
    if way == "unknown":
        return "Memcpy"
    host = "Pageable" if flags & Flag.PAGEABLE else "Pinned" if flags & Flag.PINNED else "Host"
    sides = _SIDES | {"H": host}
    return f"Memcpy {way} ({sides[way[0]]} -> {sides[way[-1]]})"
