"""The .xplane.pb of TensorBoard and JAX. Field numbers are those of xplane.proto."""

import mmap
from collections.abc import Collection, Iterator

from janusmon.importers.input import Input
from janusmon.importers.target import ImportWriter, Options, int64
from janusmon.importers.tensorflow import xla
from janusmon.importers.tensorflow.xla import Meaning
from janusmon.importers.wire import BadMessage, Value, fields, number_of, text_of
from janusmon.model.entities import LaneKind
from janusmon.model.events import Event, Kind
from janusmon.model.facts import Clock

_SPACE_PLANES, _SPACE_HOSTS = 1, 4
_PLANE_NAME, _PLANE_LINES, _PLANE_EVENT_NAMES, _PLANE_STAT_NAMES, _PLANE_STATS = 2, 3, 4, 5, 6
_LINE_ID, _LINE_NAME, _LINE_ORIGIN_NS, _LINE_EVENTS, _LINE_DISPLAY_NAME = 1, 2, 3, 4, 11
_EVENT_NAME, _EVENT_OFFSET_PS, _EVENT_DURATION_PS, _EVENT_STATS, _EVENT_OCCURRENCES = 1, 2, 3, 4, 5
_STAT_NAME, _STAT_UINT, _STAT_INT, _STAT_TEXT, _STAT_REFERENCE = 1, 3, 4, 5, 7
_ENTRY_KEY, _ENTRY_VALUE, _METADATA_NAME = 1, 2, 2


def read_xplane(source: Input, target: ImportWriter, _: Options) -> None:
    target.set_origin("tensorboard")
    with source.on_disk() as path, path.open("rb") as file:
        space = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    done = 0
    for number, value in _surviving(space, target, nested=_SPACE_PLANES):
        if number == _SPACE_HOSTS:
            target.host = text_of(value)
        elif number == _SPACE_PLANES:
            for length in _Plane(value, target).read_lines():
                done += length
                target.on_progress(done / len(space))


def _surviving(
    message: Value, target: ImportWriter, nested: int = 0
) -> Iterator[tuple[int, Value]]:
    """The whole fields of a message, and what is left of the field `nested` if that was cut."""
    try:
        yield from fields(message)
    except BadMessage as error:
        target.cut = True
        if error.rest is not None and error.number == nested:
            yield nested, error.rest


class _Plane:
    def __init__(self, message: Value, target: ImportWriter) -> None:
        self._target = target
        self._name = ""
        self._lines: list[Value] = []
        self._event_names: dict[int, str] = {}
        self._stat_names: dict[int, str] = {}
        self._own_stats: list[Value] = []
        for number, value in _surviving(message, target, nested=_PLANE_LINES):
            if number == _PLANE_NAME:
                self._name = text_of(value)
            elif number == _PLANE_LINES:
                self._lines.append(value)
            elif number == _PLANE_STATS:
                self._own_stats.append(value)
            elif number in (_PLANE_EVENT_NAMES, _PLANE_STAT_NAMES):
                names = self._event_names if number == _PLANE_EVENT_NAMES else self._stat_names
                entry = dict(_surviving(value, target))
                metadata = dict(_surviving(entry.get(_ENTRY_VALUE, memoryview(b"")), target))
                names[number_of(entry.get(_ENTRY_KEY))] = text_of(metadata.get(_METADATA_NAME))
        self._device = xla.DEVICE.match(self._name)

    def read_lines(self) -> Iterator[int]:
        """Yields the size of each line once it is read."""
        own = self._stats(self._own_stats, self._stat_names)
        if isinstance(start_ns := own.get("profile_start_time"), int):
            self._target.writer.pair_clocks(Clock(0, start_ns))
        for line in self._lines:
            self._read_line(line)
            yield 0 if isinstance(line, int) else len(line)
        if self._device and int(self._device[2]) in self._target.devices:
            self._describe(self._target.device(int(self._device[2])), own)

    def _describe(self, device: int, own: dict[str, int | str]) -> None:
        major, minor = own.get("compute_cap_major"), own.get("compute_cap_minor", 0)
        properties = {
            "sm_count": own.get("core_count"),
            "memory_bytes": own.get("memory_size"),
            "peak_bytes_per_s": own.get("memory_bandwidth"),
        }
        known = {key: value for key, value in properties.items() if isinstance(value, int)}
        capability = [major, minor] if isinstance(major, int) and isinstance(minor, int) else None
        name = str(own.get("gpu_device_name") or own.get("device_type_string") or "")
        self._target.describe_device(device, name, known | {"compute_capability": capability})

    def _read_line(self, message: Value) -> None:
        target = self._target
        line = dict(_surviving(message, target))
        if _LINE_EVENTS not in line:
            return
        name = text_of(line.get(_LINE_NAME))
        shown = text_of(line.get(_LINE_DISPLAY_NAME)) or name
        stream = self._device and xla.stream_of(self._device[1], name)
        if self._device:
            device = target.device(int(self._device[2]))
            ident = shown if stream is None else stream
            lane = target.lane(target.source(), LaneKind.STREAM, ident, device)
        else:
            lane = target.lane(target.source(), LaneKind.THREAD, number_of(line.get(_LINE_ID)))
            target.name_lane(lane, shown)
        origin_ns = int64(number_of(line.get(_LINE_ORIGIN_NS)))
        wanted = {key for key, stat in self._stat_names.items() if stat in xla.STATS}
        for number, value in _surviving(message, target):
            if number == _LINE_EVENTS:
                try:
                    self._read_event(value, lane, origin_ns, stream is not None, wanted)
                except BadMessage:
                    target.lose("skipped", 1)

    def _read_event(
        self, message: Value, lane: int, origin_ns: int, is_work: bool, wanted: Collection[int]
    ) -> None:
        target, members = self._target, list(fields(message))
        event = dict(members)
        if _EVENT_OCCURRENCES in event:  # a sum of events, which has no time
            target.lose("untimed", 1)
            return
        key = number_of(event.get(_EVENT_NAME))
        if is_work and key not in self._event_names:  # only its name says what kind of work it is
            target.lose("skipped", 1)
            return
        name = self._event_names.get(key, f"(lost name {key})")
        start_ns = origin_ns + int64(number_of(event.get(_EVENT_OFFSET_PS))) // 1000
        duration_ns = int64(number_of(event.get(_EVENT_DURATION_PS))) // 1000
        if self._device and not is_work:
            meaning = Meaning(Kind.ANNOTATION)
        else:
            stats = self._stats([v for number, v in members if number == _EVENT_STATS], wanted)
            meaning = xla.on_stream(target, name, stats) if is_work else xla.on_host(name, stats)
        kind, flags, attrs, corr, value = meaning
        if kind == Kind.RANGE and not duration_ns:
            kind = Kind.MARK
        end_ns, named = start_ns + duration_ns, target.catalog.name(name)
        target.add_one(Event(start_ns, end_ns, kind, lane, named, flags, attrs, corr, value))

    def _stats(self, messages: list[Value], wanted: Collection[int]) -> dict[str, int | str]:
        found: dict[str, int | str] = {}
        for message in messages:
            stat = dict(_surviving(message, self._target))
            if (key := number_of(stat.get(_STAT_NAME))) not in wanted:
                continue
            name = self._stat_names[key]
            if _STAT_REFERENCE in stat:
                found[name] = self._stat_names.get(number_of(stat[_STAT_REFERENCE]), "")
            elif _STAT_TEXT in stat:
                found[name] = text_of(stat[_STAT_TEXT])
            else:
                found[name] = int64(number_of(stat.get(_STAT_UINT, stat.get(_STAT_INT))))
        return found
