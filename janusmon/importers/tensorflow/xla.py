"""What the events of TensorFlow 2 and JAX mean, in an XSpace or in the JSON made from one."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from janusmon.importers.naming import call_kind, copy_flags, is_call
from janusmon.importers.target import Ident, ImportWriter, int64
from janusmon.model.events import UNKNOWN_BYTES, Kind

DEVICE = re.compile(r"/device:([GT]PU):(\d+)")
STATS = ("correlation_id", "kernel_details", "memcpy_details", "memset_details")
"""The arguments that are read."""

_STREAM = re.compile(r"Stream #(\d+)")
_DETAIL = re.compile(r"(\w+):(\d{1,18}(?:,\d{1,18})*)")


class Meaning(NamedTuple):
    kind: Kind
    flags: int = 0
    attrs: int = 0
    corr: int = 0
    value: int = 0


def stream_of(device_kind: str, line: str) -> Ident:
    """The stream whose work a device's line holds; None for one that is derived from others."""
    if stream := _STREAM.match(line):
        return int(stream[1])
    return line if (device_kind, line) == ("TPU", "XLA Ops") else None


def on_stream(target: ImportWriter, name: str, stats: Mapping[str, object]) -> Meaning:
    corr = _correlation(stats)
    if (copied := stats.get("memcpy_details")) is not None or name.startswith("Memcpy"):
        flags = copy_flags(f"{name} {_host_memory(str(copied))}")
        return Meaning(Kind.COPY, flags, 0, corr, _details(copied).get("size", [UNKNOWN_BYTES])[0])
    if (filled := stats.get("memset_details")) is not None or name.startswith("Memset"):
        size = _details(filled).get("num_bytes", [UNKNOWN_BYTES])[0]
        return Meaning(Kind.MEMSET, 0, 0, corr, size)
    details = _details(stats.get("kernel_details"))
    shared = details.get("static_shared", []) + details.get("dynamic_shared", [])
    attrs = target.attributes(
        grid=_three(details.get("grid")),
        block=_three(details.get("block")),
        registers=details.get("regs", [None])[0],
        shared_bytes=sum(shared) if shared else None,
    )
    return Meaning(Kind.KERNEL, 0, attrs, corr, UNKNOWN_BYTES)


def on_host(name: str, stats: Mapping[str, object]) -> Meaning:
    corr = _correlation(stats)
    if is_call(name):
        return Meaning(*call_kind(name), corr=corr)
    # A launch call bears the name of what it launched.
    return Meaning(Kind.LAUNCH, corr=corr) if corr else Meaning(Kind.RANGE)


def _correlation(stats: Mapping[str, object]) -> int:
    written = str(stats.get("correlation_id"))
    return int64(int(written)) if written.isdecimal() and len(written) <= 20 else 0


def _details(text: object) -> dict[str, list[int]]:
    return {key: list(map(int, value.split(","))) for key, value in _DETAIL.findall(str(text))}


def _three(numbers: list[int] | None) -> list[int] | None:
    return numbers if numbers and len(numbers) == 3 else None


def _host_memory(details: str) -> str:
    return "pageable" if "pageable" in details else "pinned" if "pinned" in details else ""
