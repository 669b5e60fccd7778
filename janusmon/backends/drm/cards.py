"""The machine's cards. Listing them reads nothing that wakes one."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

AMD_DRIVERS = ("amdgpu",)
INTEL_DRIVERS = ("i915", "xe")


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
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    found = []
    # Connectors and render nodes are listed too, and an Instinct's partitions have no address.
    for name in filter(re.compile(r"card\d+").fullmatch, names):
        facts = dict(re.findall(r"(\w+)=(.*)", read_text(folder / name / "device/uevent")))
        if facts.get("DRIVER") in drivers and (pci := facts.get("PCI_SLOT_NAME")):
            found.append(Card(folder / name, facts["DRIVER"], pci, facts.get("PCI_ID", "").lower()))
    return sorted(found, key=lambda card: card.pci)


def read_text(path: Path) -> str:
    """Empty if the file is missing, or the driver refuses to answer."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0 \n")
    except OSError:
        return ""
