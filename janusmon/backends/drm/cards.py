"""The machine's cards. Listing them reads nothing that wakes one."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

AMD_DRIVERS = ("amdgpu",)
INTEL_DRIVERS = ("i915", "xe")
_PCI_LISTS = Path("/usr/share/hwdata/pci.ids"), Path("/usr/share/misc/pci.ids")


class Card(NamedTuple):
    folder: Path  # class/drm/cardN
    driver: str
    pci: str  # its address, such as 0000:0c:00.0
    pci_id: str  # its vendor and model, such as 1002:73bf


def sysfs() -> Path:
    return Path(os.environ.get("JANUS_SYSFS") or "/sys")


def cards(drivers: Collection[str]) -> list[Card]:
    """Those that any of `drivers` runs, in the order of their addresses."""
    folder = sysfs() / "class/drm"
    found = []
    # Connectors and render nodes are listed too, and an Instinct's partitions have no address.
    for name in filter(re.compile(r"card\d+").fullmatch, names_in(folder)):
        facts = uevent(folder / name / "device")
        if facts.get("DRIVER") in drivers and (pci := facts.get("PCI_SLOT_NAME")):
            found.append(Card(folder / name, facts["DRIVER"], pci, facts.get("PCI_ID", "").lower()))
    return sorted(found, key=lambda card: card.pci)


def uevent(device: Path) -> dict[str, str]:
    return dict(re.findall(r"(\w+)=(.*)", read_text(device / "uevent")))


def is_awake(device: Path) -> bool:
    """Ask first: most of a driver's files wake the card, or fail, when it is suspended."""
    return read_text(device / "power/runtime_status") in ("active", "unsupported", "")


def may_sleep(device: Path) -> bool:
    """Whether the kernel suspends it when it is left alone. One that lights a screen stays up."""
    return read_text(device / "power/control") == "auto" and not any(
        read_text(path) == "enabled" for path in device.glob("drm/card*/card*-*/enabled")
    )


def model_name(pci_id: str, maker: str) -> str:
    """From the system's list of PCI ids, where it has one."""
    vendor, _, model = map(re.escape, pci_id.partition(":"))
    entry = re.compile(rf"^{vendor}  .*\n(?:[\t#].*\n)*?\t{model}  (?:.*\[(.*)\]|(.*))", re.M)
    found = next(filter(None, (entry.search(read_text(path)) for path in _PCI_LISTS)), None)
    return f"{maker} {(found[1] or found[2]) if found else pci_id}"


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def read_bytes(path: Path) -> bytes:
    """Empty if the file is missing, or the driver refuses to answer."""
    try:
        with open(path, "rb", 0) as file:
            return file.readall()
    except OSError:
        return b""


def read_text(path: Path) -> str:
    return read_bytes(path).decode(errors="replace").strip("\0 \n")


def read_number(*paths: Path, per: float = 1) -> float | None:
    """That of the first file that holds one, divided by `per`."""
    for text in map(read_text, paths):
        if re.fullmatch(r"-?[0-9]{1,19}", text):
            return int(text) / per
    return None
