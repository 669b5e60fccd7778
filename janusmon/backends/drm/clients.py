"""What each process does on each card, as the kernel's drm-usage-stats.rst describes it."""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from janusmon.backends.drm.cards import names_in, read_number, read_text, sysfs, uevent

_RESCAN_S = 1.0  # finding a process's cards reads the link of every file that it has open
_WINDOW_S = 0.25
_FIELD = re.compile(r"^drm-([\w-]+):\s*([0-9]{1,20}) ?(KiB|MiB)?(?: ?ns)?$", re.MULTILINE)
_UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20}
_FIRST_RENDER_MINOR = 128

_Counters: TypeAlias = dict[str, tuple[float, float]]
"""For each engine, how long it worked for a client, and how long it could have."""


class CardUse(NamedTuple):
    """One process's use of one card."""

    memory_bytes: int | None
    busy: Counter[str]  # the share of each engine; empty until there are two samples


class Clients:
    """A client is one opening of a card, however many processes have inherited it."""

    def __init__(self, proc: Path) -> None:
        self._proc = proc
        self._files: list[tuple[int, str, str]] = []  # the pid, the descriptor and the card
        self._scanned_s = -_RESCAN_S
        self._counted: dict[tuple[str, int], tuple[float, _Counters, dict[str, float]]] = {}

    def scan(self, pids: Collection[int], now_s: float) -> None:
        if pids and now_s - self._scanned_s >= _RESCAN_S:
            self._files = [
                (pid, descriptor, pci)
                for pid in sorted(pids)
                for descriptor in names_in(self._proc / f"{pid}/fd")
                if (pci := _card_behind(f"{self._proc}/{pid}/fd/{descriptor}"))
            ]
            self._scanned_s = now_s

    def read(self, awake: Collection[str], now_s: float) -> dict[str, dict[int, CardUse]]:
        """By card and pid. Reading about a suspended card would wake it."""
        found: dict[str, dict[int, CardUse]] = defaultdict(dict)
        before = self._counted
        self._counted = {key: each for key, each in before.items() if key[0] not in awake}
        for pid, descriptor, pci in self._files:
            text = read_text(self._proc / f"{pid}/fdinfo/{descriptor}") if pci in awake else ""
            fields = {key: int(value) * _UNITS[unit] for key, value, unit in _FIELD.findall(text)}
            if "client-id" not in fields or (key := (pci, fields["client-id"])) in self._counted:
                continue
            counters = _counters(fields, now_s)
            then_s, earlier, busy = before.get(key, (now_s, counters, {}))
            if now_s - then_s >= _WINDOW_S:
                then_s, earlier, busy = now_s, *_advanced(earlier, counters)
            self._counted[key] = then_s, earlier, busy
            size_bytes = _memory_bytes(fields)
            if size_bytes or any(worked for worked, _ in counters.values()):
                use = found[pci].get(pid, CardUse(None, Counter()))
                use.busy.update(busy)
                sizes = [each for each in (use.memory_bytes, size_bytes) if each is not None]
                found[pci][pid] = CardUse(sum(sizes) if sizes else None, use.busy)
        return found


def busy_percent(uses: Iterable[CardUse]) -> float | None:
    """That of the busiest engine."""
    engines: Counter[str] = Counter()
    for use in uses:
        engines.update(use.busy)
    return min(round(100 * max(engines.values())), 100) if engines else None


def _card_behind(link: str) -> str | None:
    with suppress(OSError):
        if not (target := os.readlink(link)).startswith("/dev/dri/"):
            return None
        node = os.path.basename(target)
        with suppress(OSError):  # A container may give the node another name.
            if stat.S_ISCHR((status := os.stat(link)).st_mode):
                minor = os.minor(status.st_rdev)
                node = f"{'renderD' if minor >= _FIRST_RENDER_MINOR else 'card'}{minor}"
        return uevent(sysfs() / "class/drm" / node / "device").get("PCI_SLOT_NAME")
    return None


def _counters(fields: dict[str, int], now_s: float) -> _Counters:
    found: _Counters = {}
    for key, worked in fields.items():
        kind, _, engine = key.partition("-")
        capacity = fields.get(f"engine-capacity-{engine}") or 1
        if kind == "engine" and not engine.startswith("capacity-"):
            found[engine] = worked / capacity, now_s * 1e9
        elif kind == "cycles" and f"total-cycles-{engine}" in fields:
            found[engine] = worked / capacity, fields[f"total-cycles-{engine}"]
    return found


def _advanced(before: _Counters, now: _Counters) -> tuple[_Counters, dict[str, float]]:
    """The counters to keep, and each engine's share. A counter may step back for a while."""
    kept, busy = dict(now), {}
    for engine in now.keys() & before.keys():
        (worked, total), (had_worked, had_total) = now[engine], before[engine]
        kept[engine] = max(worked, had_worked), total
        if total > had_total:
            busy[engine] = max(worked - had_worked, 0) / (total - had_total)
    return kept, busy


def _memory_bytes(fields: dict[str, int]) -> int | None:
    """In the card's own memory if it has any. amdgpu had `memory` before it had `resident`."""
    for regions in (r"(?:vram|local)\d*", r"(?:system|gtt)\d*"):
        for kind in ("resident", "memory"):
            if sizes := [n for key, n in fields.items() if re.fullmatch(f"{kind}-{regions}", key)]:
                return sum(sizes)
    return None


class ComputeMemory:
    """ROCm's work goes through /dev/kfd, which fdinfo does not see. It tells of every user."""

    def __init__(self) -> None:
        self._folder = sysfs() / "class/kfd/kfd"
        self._cards = {}  # by the id of each GPU or partition
        for node in self._folder.glob("topology/nodes/*"):
            facts = dict(re.findall(r"(\w+) ([0-9]+)", read_text(node / "properties")))
            place, domain = int(facts.get("location_id", 0)), int(facts.get("domain", 0))
            slot = f"{domain:04x}:{place >> 8 & 0xFF:02x}:{place >> 3 & 0x1F:02x}"
            self._cards[read_text(node / "gpu_id")] = slot, place & 7

    def read(self, cards: Collection[str], pids: Collection[int] | None) -> dict[str, Counter[int]]:
        """Bytes by card and pid."""
        found: dict[str, Counter[int]] = defaultdict(Counter)
        for pid in map(int, filter(str.isdecimal, names_in(self._folder / "proc"))):
            for gpu, (slot, function) in self._cards.items() if pids is None or pid in pids else ():
                if size_bytes := read_number(self._folder / f"proc/{pid}/vram_{gpu}"):
                    # A partition's number stands where the function would.
                    pci = f"{slot}.{function if f'{slot}.{function}' in cards else 0}"
                    found[pci][pid] += int(size_bytes)
        return found
