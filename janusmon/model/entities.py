"""What events refer to: processes, devices and lanes."""

from enum import IntEnum
from typing import Any, TypeAlias

from msgspec import Struct

Attributes: TypeAlias = dict[str, Any]
"""Plain data shared by many events. docs/recording-format.md lists the known keys."""


class Source(Struct, frozen=True, omit_defaults=True):
    """One process image. Streams and correlation ids belong to it."""

    key: str  # equal keys are the same source, in any file
    host: str | None = None
    pid: int | None = None
    rank: int | None = None
    name: str | None = None


class Device(Struct, frozen=True, omit_defaults=True):
    """Something that runs kernels."""

    key: str  # its `pci_key` or else its UUID, where one is known
    index: int | str | None = None  # what the program or the trace calls it
    name: str | None = None
    api: str | None = None  # "cuda", "opencl", "rocm", "cpu", ...
    host: str | None = None
    rank: int | None = None
    properties: Attributes = {}


def pci_key(host: str | None, pci: str, partition: int | None = None) -> str:
    """Joins a card's kernels to its gauges, where the driver's files give no UUID."""
    return f"{host}/{pci.lower()}" + ("" if partition is None else f"/{partition}")


class LaneKind(IntEnum):
    THREAD = 0
    STREAM = 1
    SM = 2
    SAMPLES = 3  # gauges, counters and memory, of a device or else of the source


class Lane(Struct, frozen=True, omit_defaults=True):
    """A row of the timeline."""

    source: int
    kind: LaneKind
    ident: int | str | None = None  # the thread, stream or SM id
    device: int | None = None
    name: str | None = None

    @property
    def key(self) -> tuple[int, LaneKind, int | str | None, int | None]:
        return self.source, self.kind, self.ident, self.device
