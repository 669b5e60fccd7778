"""The device slows its clocks for power or heat."""

from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.results import Finding, Instance
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.model.catalog import Catalog
from janusmon.model.entities import pci_key
from janusmon.model.gauges import THROTTLE_REASONS, Gauge, throttled_by
from janusmon.model.hardware.vendors import vendor_of
from janusmon.model.intervals import Window
from janusmon.model.units import percent

_MIN_SAMPLES = 3
_MIN_SHARE = 0.2  # of the samples


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    found = [finding for view in loaded.devices if (finding := _throttled(loaded, view))]
    if found:
        # The slowest device sets the pace of the others.
        yield max(found, key=lambda finding: finding.saving_ns or 0)


def _throttled(loaded: LoadedWindow, view: DeviceView) -> Finding | None:
    card = _card_of(loaded.catalog, view.device)
    samples = loaded.gauge(card, Gauge.THROTTLE)
    bits = samples.sample.astype(np.int64) & sum(THROTTLE_REASONS)
    held = samples[bits != 0]
    if len(held) < max(_MIN_SAMPLES, _MIN_SHARE * len(samples)):
        return None
    why = throttled_by(int(np.bitwise_or.reduce(bits)))
    evidence = f"It was held back in {percent(len(held), len(samples))} of {len(samples)} samples."
    clock, top = (loaded.gauge(card, name) for name in (Gauge.SM_CLOCK, Gauge.SM_CLOCK_MAX))
    saving_ns = None
    if len(clock) and len(top) and (top_mhz := top.sample.max()) > 0:
        mhz = np.interp(held.start_ns, clock.start_ns, clock.sample).mean()
        saving_ns = round(view.budget.compute_ns * (1 - mhz / top_mhz) * len(held) / len(samples))
        if not loaded.matters(saving_ns):
            return None
        evidence += (
            f" The {view.words.clock} then averaged {mhz:.0f} of {top_mhz:.0f} MHz. The saving "
            "assumes that kernels speed up with the clock."
        )
    command = None if card is None else vendor_of(loaded.catalog.devices[card]).power_command
    return Finding(
        RuleId.THROTTLED,
        saving_ns,
        f"{view.label.capitalize()} is slowed by {why}",
        evidence,
        "Check the cooling and the power limit" + (f" ({command})." if command else "."),
        Instance(Window(int(held.start_ns[0]), int(held.end_ns[-1])), int(held.lane[0])),
    )


def _card_of(catalog: Catalog, device: int | None) -> int | None:
    """The partitions of a card share its power and cooling, and so its gauges."""
    if device is None or not (pci := catalog.devices[device].properties.get("pci")):
        return device
    key = pci_key(catalog.devices[device].host, pci)
    return next((at for at, each in enumerate(catalog.devices) if each.key == key), device)
