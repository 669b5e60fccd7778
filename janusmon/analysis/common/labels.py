"""What to call a process, a device or a lane."""

from janusmon.model.catalog import Catalog
from janusmon.model.entities import LaneKind
from janusmon.model.text.names import short_name
from janusmon.model.text.shortening import ShortNames

_BRIEF_LENGTH, _BRIEF_TEMPLATE_LENGTH = 96, 64


def source_label(catalog: Catalog, source: int) -> str:
    process = catalog.sources[source]
    if process.rank is not None:
        return f"rank {process.rank}"
    return "the process" if process.pid is None else f"process {process.pid}"


def device_label(catalog: Catalog, device: int) -> str:
    if device < 0:
        return "unknown device"
    found = catalog.devices[device]
    label = f"device {device if found.index is None else found.index}"
    if found.rank is not None and any(each.rank != found.rank for each in catalog.devices):
        return f"rank {found.rank} {label}"
    if found.host and any(each.host != found.host for each in catalog.devices):
        return f"{found.host} {label}"
    return label


def lane_label(catalog: Catalog, lane: int) -> str:
    found = catalog.lanes[lane]
    label = f"{LaneKind(found.kind).name.lower()} {'?' if found.ident is None else found.ident}"
    if found.name and found.name not in (label, str(found.ident)):
        label = found.name if label in found.name else f"{label} ({found.name})"
    if found.device is not None and len(catalog.devices) > 1:
        label += f" of {device_label(catalog, found.device)}"
    elif any(each.kind == found.kind and each.source != found.source for each in catalog.lanes):
        label += f" of {source_label(catalog, found.source)}"
    return label


def brief(name: str) -> str:
    """A name that fits in a sentence."""
    length = _BRIEF_TEMPLATE_LENGTH if short_name(name).endswith(">") else _BRIEF_LENGTH
    return ShortNames([name]).fit(name, length)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
