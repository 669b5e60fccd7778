"""The keys beside `traceEvents`. Only those named here are decoded, so no environment is."""

import re
from collections.abc import Iterator

from msgspec import Struct, field

from janusmon.importers.target import ImportWriter
from janusmon.model.entities import Attributes
from janusmon.model.events import Int64
from janusmon.model.facts import Clock

PROPERTY_NAMES = {
    "memory_bytes": "totalGlobalMem",
    "sm_count": "numSms",
    "warp_size": "warpSize",
    "max_threads_per_sm": "maxThreadsPerMultiprocessor",
    "registers_per_sm": "regsPerMultiprocessor",
    "shared_bytes_per_sm": "sharedMemPerMultiprocessor",
}
"""Kineto's name for each of a device's properties."""

_LOGGED_LOSS = re.compile(
    r"(?:CUPTI|GPU) stopped early\? = (?:1|true)|Exceeded max GPU buffer count"
    r"|Dropped [1-9]\d{0,18} activity records"
)


class _Group(Struct):
    pg_name: str | int = ""
    pg_size: Int64 = 0
    ranks: list[Int64] | str = []


class _Distributed(Struct):
    rank: Int64 | None = None
    world_size: Int64 = 0
    pg_config: list[_Group] = []

    def groups(self) -> Iterator[Attributes]:
        """The job, and then each of its groups."""
        if self.world_size > 0:
            sizes = {group.pg_size for group in self.pg_config}
            yield {"group_size": self.world_size, "subgroups": sizes != {self.world_size}}
        for group in self.pg_config:
            if group.pg_size > 0:
                members = {"members": group.ranks} if len(group.ranks) == group.pg_size else {}
                yield {"group": str(group.pg_name), "group_size": group.pg_size, **members}


class _Device(Struct, rename=PROPERTY_NAMES):
    id: Int64 = -1
    name: str = ""
    memory_bytes: Int64 = 0
    major: Int64 = field(default=0, name="computeMajor")
    minor: Int64 = field(default=0, name="computeMinor")
    sm_count: Int64 = 0
    warp_size: Int64 = 0
    max_threads_per_sm: Int64 = 0
    registers_per_sm: Int64 = 0
    shared_bytes_per_sm: Int64 = 0
    rocm_shared: Int64 = field(default=0, name="maxSharedMemoryPerMultiProcessor")


class Header(Struct, rename="camel"):
    base_time_nanoseconds: Int64 | None = None
    device_properties: list[_Device] = []
    display_time_unit: str = ""
    distributed_info: _Distributed | None = None
    host_name: str | None = field(default=None, name="host_name")
    errors: list[str] = field(default=[], name="ERROR")
    warnings: list[str] = field(default=[], name="WARNING")
    information: list[str] = field(default=[], name="INFO")

    def apply(self, target: ImportWriter) -> None:
        target.host = self.host_name or target.host
        if self.distributed_info and (self.distributed_info.rank or 0) >= 0:
            target.rank = self.distributed_info.rank
        if self.distributed_info:
            target.collectives.groups += self.distributed_info.groups()
        if logged := _LOGGED_LOSS.search("\n".join(self.errors + self.warnings + self.information)):
            target.report_loss(
                f'The profiler logged "{logged[0]}": its buffers filled, so device records may be '
                "lost or stop early. Profile fewer steps."
            )
        if self.base_time_nanoseconds:
            target.writer.pair_clocks(Clock(0, self.base_time_nanoseconds))
        described = {device.id: device for device in self.device_properties}
        for used in target.devices.values():
            index = target.catalog.devices[used].index
            if isinstance(index, int) and (device := described.get(index)):
                properties = {key: getattr(device, key) for key in PROPERTY_NAMES}
                properties["compute_capability"] = device.major and [device.major, device.minor]
                properties["shared_bytes_per_sm"] = device.shared_bytes_per_sm or device.rocm_shared
                target.describe_device(used, device.name, properties)
