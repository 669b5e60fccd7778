"""amdgpu's binary table, laid out as in the kernel's kgd_pp_interface.h. Only known versions."""

import struct
from typing import NamedTuple

_MEMORY_ACTIVITY_AT = {(1, 0): 30} | {(1, n): 18 if n < 4 else 14 for n in range(1, 9)}
_THROTTLERS_AT = {(1, 3): 112, (2, 2): 120, (2, 3): 120, (2, 4): 120}
_RESIDENCIES_AT = {(1, 6): 32, (1, 7): 40, (1, 8): 40}
_SELF_DESCRIBING = 1, 9
_MEMORY_ACTIVITY_ID, _RESIDENCY_IDS = 5, range(9, 15)


class Residencies(NamedTuple):
    """An Instinct counts its firmware's cycles, and those in which each cause held it back."""

    cycles: int | None
    prochot: int | None
    power: int | None
    socket_heat: int | None
    regulator_heat: int | None
    memory_heat: int | None


class GpuMetrics(NamedTuple):
    version: tuple[int, int] | None = None
    memory_activity_percent: int | None = None
    throttlers: int | None = None  # indep_throttle_status
    residencies: Residencies | None = None


def decode(table: bytes) -> GpuMetrics:
    if len(table) < 4:
        return GpuMetrics()
    size_bytes, major, minor = struct.unpack_from("<HBB", table)
    table, version = table[:size_bytes], (major, minor)
    if version == _SELF_DESCRIBING:
        found = _attributes(table)
        counts = Residencies(*map(found.get, _RESIDENCY_IDS))
        return GpuMetrics(version, found.get(_MEMORY_ACTIVITY_ID), None, counts)
    residencies = None
    if at := _RESIDENCIES_AT.get(version):
        residencies = Residencies(*(_field(table, at + 4 * n, 4) for n in range(6)))
    return GpuMetrics(
        version,
        _field(table, _MEMORY_ACTIVITY_AT.get(version), 2),
        _field(table, _THROTTLERS_AT.get(version), 8),
        residencies,
    )


def _field(table: bytes, at: int | None, width: int) -> int | None:
    """All ones means that the card does not have it."""
    raw = b"" if at is None else table[at : at + width]
    return int.from_bytes(raw, "little") if len(raw) == width and raw != b"\xff" * width else None


def _attributes(table: bytes) -> dict[int, int | None]:
    """Each is a word that packs its type, id and count, and then its values, with no padding."""
    found, at = {}, 8
    while at < len(table):
        word = _field(table, at, 8) or 0
        width = 1 << (word >> 20 & 0xF) // 2  # the types go u8, s8, u16, s16 and so on
        found[word >> 10 & 0x3FF] = _field(table, at + 8, width)
        at += 8 + width * (word & 0x3FF)
    return found if at == len(table) and len(found) == _field(table, 4, 4) else {}
