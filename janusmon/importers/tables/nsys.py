"""The trace reports of `nsys stats`: cuda_gpu_trace, cuda_api_trace and nvtx_pushpop_trace."""

import re

from janusmon.importers.naming import call_kind, copy_flags
from janusmon.importers.tables.headers import TraceTable
from janusmon.importers.tables.numbers import usual_form
from janusmon.importers.tables.sheet import Sheet
from janusmon.importers.target import TIME_LIMIT_NS, Ident, ImportWriter
from janusmon.model.entities import LaneKind
from janusmon.model.events import UNKNOWN_BYTES, Event, Flag, Kind, direction_name

_TRANSFER = re.compile(r"\[CUDA (Unified Memory )?mem(cpy|set)\b(.*)\]", re.I)
_DEVICE = re.compile(r"(.*?) ?\((\d{1,9})\)")


class NsysTables:
    def __init__(self, target: ImportWriter) -> None:
        self._target = target
        self._devices: dict[str, int] = {}
        self._launchers: set[Ident] = set()
        self._migrations = 0
        target.api = "cuda"
        target.set_origin("nsys-csv")

    def add(self, row: Sheet) -> None:
        target, name = self._target, row.name
        start_ns, duration_ns = row.time_ns("start"), row.time_ns("duration")
        end_ns = max(start_ns + duration_ns, -TIME_LIMIT_NS)
        event = Event(start_ns, end_ns, Kind.RANGE, 0, corr=row.integer("corrid") or 0)
        if row.names.table == TraceTable.NSYS_WORK:
            target.add_one(self._work(row, name, event))
            return
        kind, flags = Kind.RANGE, 0
        if row.names.table == TraceTable.NSYS_CALLS:
            kind, flags = call_kind(name)
        if kind == Kind.LAUNCH:
            self._launchers.add(row.ident("pid"))
        lane = target.lane(target.source(), LaneKind.THREAD, row.ident("tid"))
        named = target.catalog.name(name.removeprefix(":"))  # which ends the empty name of a domain
        target.add_one(event._replace(kind=kind, lane=lane, name=named, flags=flags))

    def finish(self) -> None:
        """The table of work does not say which process did it."""
        target = self._target
        if self._migrations:
            target.notify(
                f"Migrations of managed memory: {self._migrations:,}. They may look hidden while a "
                "kernel waits for them, and CSV does not say which followed a page fault. To see "
                "that, open what this writes: nsys export --type=sqlite",
                warning=True,
            )
        target.check_unmixed(target.source(), self._launchers)
        if len(self._launchers) == 1 and isinstance(pid := self._launchers.pop(), int):
            target.describe_source(target.source(), pid=pid)

    def _work(self, row: Sheet, name: str, event: Event) -> Event:
        target = self._target
        transfer = _TRANSFER.search(usual_form(name))
        if transfer is None and row.text("srcmemkd"):  # its name is cut short or was edited
            event = event._replace(kind=Kind.COPY, value=row.size_bytes("bytes"))
        elif transfer is None:
            grid, block = row.three("grd"), row.three("blk")
            attrs = target.attributes(
                grid=grid if min(grid) else None,
                block=block if min(block) else None,
                registers=row.integer("regtrd"),
            )
            event = event._replace(kind=Kind.KERNEL, attrs=attrs, value=UNKNOWN_BYTES)
        elif transfer[2].lower() == "set":
            name, event = "Memset", event._replace(kind=Kind.MEMSET, value=row.size_bytes("bytes"))
        else:
            way = re.sub("-", "", transfer[3]).replace("Array", "Device").replace("Peer", "P")
            flags = copy_flags(usual_form(f"{way} {row.text('srcmemkd')} {row.text('dstmemkd')}"))
            flags &= Flag.DIRECTION if transfer[1] else 0xFF
            name, size = f"Memcpy {direction_name(flags)}", row.size_bytes("bytes")
            self._migrations += bool(transfer[1])
            attrs = target.attributes(migration=bool(transfer[1]) or None)
            event = event._replace(kind=Kind.COPY, flags=flags, attrs=attrs, value=size)
        device = self._device(row.text("device"))
        lane = target.lane(target.source(), LaneKind.STREAM, row.ident("strm"), device)
        return event._replace(lane=lane, name=target.catalog.name(name))

    def _device(self, label: str) -> int:
        if label not in self._devices:
            found = _DEVICE.fullmatch(label)
            self._devices[label] = self._target.device(int(found[2]) if found else label or 0)
            self._target.describe_device(self._devices[label], found[1] if found else None, {})
        return self._devices[label]
