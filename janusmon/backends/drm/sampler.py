"""Reads the cards that are awake, for a run or for `janus top`, and lets idle ones fall asleep."""

import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from janusmon.backends.drm.amd import AmdMeter
from janusmon.backends.drm.cards import (
    AMD_DRIVERS,
    Card,
    is_awake,
    may_sleep,
    model_name,
    names_in,
    read_number,
    read_text,
)
from janusmon.backends.drm.clients import CardUse, Clients, ComputeMemory, busy_percent
from janusmon.backends.drm.intel import IntelMeter
from janusmon.backends.protocol import GaugeSample, GpuState, GpuUse
from janusmon.model.entities import Device, pci_key
from janusmon.model.facts import Notice
from janusmon.model.gauges import Gauge

_USUAL_DELAY_S, _MARGIN_S = 5, 1.5
_PROGRAMS_OWN = "Intel's driver tells only each process's work, so utilisation is this program's."
_USERS_OWN = "The utilisation of Intel's cards counts only your own processes."


class _Watched:
    """What is kept between the samples of one card."""

    def __init__(self, card: Card, api: str) -> None:
        self.card, self.folder = card, card.folder / "device"
        self.is_amd = card.driver in AMD_DRIVERS
        self.rests_until_s = 0.0
        self._meter: AmdMeter | IntelMeter | None = None
        host = os.uname().nodename
        name = read_text(self.folder / "product_name")
        self.device = Device(
            pci_key(host, card.pci),
            card.folder.name,
            name or model_name(card.pci_id, "AMD" if self.is_amd else "Intel"),
            api,
            host,
            properties={"pci": card.pci, "pci_id": card.pci_id, "driver": card.driver},
        )

    def read(self, uses: Collection[CardUse], now_s: float) -> dict[str, float]:
        if self._meter is None:
            self._meter = AmdMeter(self.card) if self.is_amd else IntelMeter(self.card)
            properties = self.device.properties | self._meter.properties
            self.device = replace(self.device, properties=properties)
        values = self._meter.read(now_s)
        if not self.is_amd:
            values[Gauge.UTILIZATION] = busy_percent(uses)
        return {name: value for name, value in values.items() if value is not None}

    def rest(self, now_s: float) -> None:
        """Each reading restarts the timer after which the kernel suspends an idle card."""
        if may_sleep(self.folder):
            delay_s = read_number(self.folder / "power/autosuspend_delay_ms", per=1e3)
            self.rests_until_s = now_s + (delay_s or _USUAL_DELAY_S) + _MARGIN_S


class CardSampler:
    def __init__(
        self,
        cards: Sequence[Card],
        api: str,
        proc: Path = Path("/proc"),
        now_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self.notices: list[Notice] = []
        self._cards = {card.pci: _Watched(card, api) for card in cards}
        self._proc, self._now_s = proc, now_s
        self._clients, self._compute = Clients(proc), ComputeMemory()
        self._used: set[str] = set()
        self._states: dict[str, GpuState] = {}

    def sample(self, pids: Sequence[int]) -> list[GaugeSample]:
        """The cards that the program has used or, until it is seen to use one, all of them."""
        now_s, samples = self._now_s(), []
        awake = [pci for pci, card in self._cards.items() if is_awake(card.folder)]
        found = self._uses(awake, pids, now_s)
        self._used.update(pci for pci, uses in found.items() if uses)
        for pci, uses in found.items():
            card = self._cards[pci]
            if not uses and (now_s < card.rests_until_s or (self._used and pci not in self._used)):
                continue
            values = card.read(uses.values(), now_s)
            if not uses and not values.get(Gauge.UTILIZATION):
                card.rest(now_s)
            if sizes := [x.memory_bytes for x in uses.values() if x.memory_bytes is not None]:
                values[Gauge.PROCESS_MEMORY] = sum(sizes)
            samples += [GaugeSample(card.device, name, value) for name, value in values.items()]
            if uses and not card.is_amd:
                self.notices = [Notice(_PROGRAMS_OWN)]
        return samples

    def survey(self) -> list[GpuState]:
        now_s, due = self._now_s(), []
        for pci, card in self._cards.items():
            if not is_awake(card.folder):
                self._states[pci], card.rests_until_s = GpuState(card.device, {}, {}, True), 0
            elif now_s >= card.rests_until_s:
                due.append(pci)
        pids = set(map(int, filter(str.isdecimal, names_in(self._proc))))
        for pci, uses in self._uses(due, pids, now_s, everyone=True).items():
            card = self._cards[pci]
            values = card.read(uses.values(), now_s)
            users = {pid: GpuUse(x.memory_bytes, busy_percent([x])) for pid, x in uses.items()}
            # A card's first reading has no rates, so it does not rest before its second.
            if pci in self._states and not values.get(Gauge.UTILIZATION, len(uses)):
                card.rest(now_s)
            self._states[pci] = GpuState(card.device, values, users)
            if uses and not card.is_amd and os.geteuid():
                self.notices = [Notice(_USERS_OWN)]
        return [self._states[pci] for pci in self._cards]

    def _uses(
        self, cards: Collection[str], pids: Collection[int], now_s: float, everyone: bool = False
    ) -> dict[str, dict[int, CardUse]]:
        """By card and pid. `everyone` adds the processes that cannot be seen from here."""
        self._clients.scan(pids, now_s)
        drawn = self._clients.read(cards, now_s)
        computed = self._compute.read(self._cards, None if everyone else pids)
        # The engines' times leave ROCm's work out, so such a process's share is unknown.
        return {
            pci: drawn[pci] | {pid: CardUse(n, Counter()) for pid, n in computed[pci].items()}
            for pci in cards
        }
