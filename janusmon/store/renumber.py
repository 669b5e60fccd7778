"""Translates one recording's ids and clock into those of the store."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from janusmon.model.catalog import MAX_IDS, Catalog
from janusmon.model.entities import Device, Lane, LaneKind, Source
from janusmon.model.events import Events, Ids
from janusmon.model.facts import Facts
from janusmon.model.totals import Table, Totals, pack_key, unpack_key
from janusmon.model.tracks import LAYER_BITS, Layer

_Value = TypeVar("_Value")
_UNDEFINED = np.iinfo(np.uint32).max


class _IdMap:
    """Ids in the file to ids in the store. One whose definition was damaged gets a stand-in."""

    def __init__(self, stand_in: Callable[[int], int]) -> None:
        self._stand_in = stand_in
        self._ids: Ids = np.full(1, _UNDEFINED, dtype=np.uint32)

    def define(self, values: Mapping[int, _Value], intern: Callable[[_Value], int]) -> None:
        for local, value in values.items():
            if 0 <= local < MAX_IDS:
                self._make_room(local)
                self._ids[local] = intern(value)

    def one(self, local: int) -> int:
        return int(self.many(np.array([min(max(local, 0), MAX_IDS - 1)]))[0])

    def many(self, local: NDArray[np.integer[Any]]) -> Ids:
        self._make_room(min(int(local.max(initial=0)), MAX_IDS - 1))
        found = self._ids.take(local, mode="clip")
        if found.max(initial=0) == _UNDEFINED:
            for missing in np.unique(local[found == _UNDEFINED].clip(0, MAX_IDS - 1)).tolist():
                self._ids[missing] = self._stand_in(missing)
            found = self._ids.take(local, mode="clip")
        return found

    def _make_room(self, local: int) -> None:
        if local >= len(self._ids):
            extra = min(2 * local, MAX_IDS) - len(self._ids)
            self._ids = np.pad(self._ids, (0, extra), constant_values=_UNDEFINED)


class Renumbering:
    def __init__(self, catalog: Catalog) -> None:
        self.shift_ns = 0
        self._catalog = catalog
        self._names = _IdMap(lambda local: catalog.name(f"(lost name {local})") if local else 0)
        self._attrs = _IdMap(lambda _: 0)
        self.sources = _IdMap(lambda local: catalog.source(Source(f"lost {local}")))
        self._devices = _IdMap(lambda local: catalog.device(Device(f"lost {local}")))
        self._lanes = _IdMap(
            lambda local: catalog.lane(Lane(self.sources.one(0), LaneKind.THREAD, f"lost {local}"))
        )

    def learn(self, facts: Facts) -> None:
        catalog = self._catalog
        self._names.define(facts.names, catalog.name)
        self._attrs.define(facts.attrs, catalog.attributes)
        self.sources.define(facts.sources, catalog.source)
        self._devices.define(facts.devices, catalog.device)
        self._lanes.define(facts.lanes, self._lane)
        catalog.take_changes()

    def _lane(self, lane: Lane) -> int:
        device = None if lane.device is None else self._devices.one(lane.device)
        return self._catalog.lane(
            replace(lane, source=self.sources.one(lane.source), device=device)
        )

    def events(self, events: Events) -> Events:
        return Events(
            events.start_ns + self.shift_ns if self.shift_ns else events.start_ns,
            events.end_ns + self.shift_ns if self.shift_ns else events.end_ns,
            events.kind,
            self._lanes.many(events.lane),
            self._names.many(events.name),
            events.flags,
            self._attrs.many(events.attrs),
            events.corr,
            events.value,
            events.aux,
        )

    def pieces(self, pieces: Table) -> Table:
        owner, layer = np.divmod(pieces["track"], 1 << LAYER_BITS)
        of_device = layer == Layer.DEVICE
        owner[of_device] = self._devices.many(owner[of_device])
        owner[~of_device] = self._lanes.many(owner[~of_device])
        start_ns = pieces["start_ns"] + self.shift_ns
        return pieces | {"track": owner << LAYER_BITS | layer, "start_ns": start_ns}

    def totals(self, totals: Totals) -> Totals:
        times = {name: totals.rows[name] + self.shift_ns for name in ("first_ns", "last_ns")}
        return Totals(self._keys(totals.rows) | times, self._keys(totals.bins))

    def _keys(self, table: Table) -> Table:
        lane, name, low = unpack_key(table["key"])
        lanes, names = self._lanes.many(lane), self._names.many(name)
        return table | {"key": pack_key(lanes.astype(np.int64), names.astype(np.int64), low)}
