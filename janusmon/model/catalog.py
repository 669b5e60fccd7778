"""Small integer ids for names, attributes, sources, devices and lanes."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from janusmon.model.entities import Attributes, Device, Lane, Source
from janusmon.model.errors import JanusError
from janusmon.model.events import Ids, Ints, Mask
from janusmon.model.facts import Facts
from janusmon.model.text.names import is_collective

MAX_IDS = 1 << 23
"""Entries in each table. Totals pack a lane and a name into one integer."""

_Entity = TypeVar("_Entity", Source, Device, Lane)
_Value = TypeVar("_Value")
_UNDEFINED = np.iinfo(np.uint32).max


class Catalog:
    """Append-only tables, indexed by id. Name 0 is empty, and so are attributes 0.

    Defining a source, device or lane again keeps its id and fills in what is newly known.
    """

    def __init__(self) -> None:
        self.names: list[str] = [""]
        self.attrs: list[Attributes] = [{}]
        self.sources: list[Source] = []
        self.devices: list[Device] = []
        self.lanes: list[Lane] = []
        self._name_ids = {"": 0}
        self._attrs_ids = {msgspec.msgpack.encode({}): 0}
        self._entity_ids: dict[tuple[type, Hashable], int] = {}
        self._changes = Facts()
        self._lane_owners: Ints = np.zeros((2, 0), dtype=np.int64)
        self._collectives: Mask = np.zeros(0, dtype=np.bool_)
        self._by_context: list[str] = []  # kernels that only collectives were seen to launch

    def name(self, text: str) -> int:
        found = self._name_ids.get(text)
        if found is None:
            found = self._name_ids[text] = _next_id(len(self.names), "names")
            self.names.append(text)
            self._changes.names[found] = text
        return found

    def find_name(self, text: str) -> int | None:
        return self._name_ids.get(text)

    def attributes(self, values: Attributes) -> int:
        key = msgspec.msgpack.encode(values)
        found = self._attrs_ids.get(key)
        if found is None:
            found = self._attrs_ids[key] = _next_id(len(self.attrs), "sets of attributes")
            self.attrs.append(values)
            self._changes.attrs[found] = values
            if isinstance(kernel := values.get("comm_kernel"), str):
                self._by_context.append(kernel)
        return found

    def source(self, source: Source) -> int:
        return self._define(source, self.sources, self._changes.sources)

    def device(self, device: Device) -> int:
        return self._define(device, self.devices, self._changes.devices)

    def lane(self, lane: Lane) -> int:
        return self._define(lane, self.lanes, self._changes.lanes)

    def lane_sources(self) -> Ints:
        """Each lane's source, to index with a `lane` column."""
        return self._owners()[0, :]

    def lane_devices(self) -> Ints:
        """Each lane's device or -1, to index with a `lane` column."""
        return self._owners()[1, :]

    def _owners(self) -> Ints:
        """A lane's source and device are part of its key, so only new lanes need a look."""
        known = self._lane_owners
        if lanes := self.lanes[known.shape[1] :]:
            fresh = [
                [lane.source for lane in lanes],
                [-1 if lane.device is None else lane.device for lane in lanes],
            ]
            known = np.append(known, fresh, axis=1)
            known.flags.writeable = False
            self._lane_owners = known
        return known

    def collectives(self) -> Mask:
        """Whether each name is a collective kernel's, to index with a `name` column."""
        known = self._collectives
        if len(known) < len(self.names):
            fresh = [is_collective(name) for name in self.names[len(known) :]]
            known = self._collectives = np.append(known, fresh)
        if self._by_context:
            ids = (self._name_ids.get(name, len(known)) for name in self._by_context)
            known[[at for at in ids if at < len(known)]] = True
        return known

    def take_changes(self) -> Facts:
        """What has been defined since the last call."""
        changes, self._changes = self._changes, Facts()
        return changes

    def everything(self) -> Facts:
        return Facts(
            names=dict(enumerate(self.names)),
            attrs=dict(enumerate(self.attrs)),
            sources=dict(enumerate(self.sources)),
            devices=dict(enumerate(self.devices)),
            lanes=dict(enumerate(self.lanes)),
        )

    def _define(self, entity: _Entity, table: list[_Entity], changes: dict[int, _Entity]) -> int:
        key = type(entity), entity.key
        found = self._entity_ids.get(key)
        if found is None:
            found = self._entity_ids[key] = _next_id(len(table), "lanes, devices or processes")
            table.append(entity)
            changes[found] = entity
        elif entity != table[found] and (filled := _fill_in(table[found], entity)) != table[found]:
            table[found] = changes[found] = filled
        return found


class IdMap:
    """Somebody else's ids to a catalog's. `resolve` is asked once about each undefined one."""

    def __init__(self, resolve: Callable[[int], int]) -> None:
        self._resolve = resolve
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
                self._ids[missing] = self._resolve(missing)
            found = self._ids.take(local, mode="clip")
        return found

    def _make_room(self, local: int) -> None:
        if local >= len(self._ids):
            extra = min(2 * local, MAX_IDS) - len(self._ids)
            self._ids = np.pad(self._ids, (0, extra), constant_values=_UNDEFINED)


def _next_id(used: int, what: str) -> int:
    if used >= MAX_IDS:
        raise JanusError(f"the run has more than {MAX_IDS:,} distinct {what}, which is the limit")
    return used


def _fill_in(old: _Entity, new: _Entity) -> _Entity:
    known = {
        field: getattr(old, field) | value if isinstance(value, dict) else value
        for field, value in msgspec.structs.asdict(new).items()
        if value is not None
    }
    return msgspec.structs.replace(old, **known)
