"""The least, mean and most of each gauge, over a run of any length."""

from collections import defaultdict

import numpy as np

from janusmon.analysis.common.columns import groups
from janusmon.analysis.common.totals import GaugeTotal
from janusmon.model.events import Kind
from janusmon.model.intervals import Window
from janusmon.store.store import Store


def gauge_totals(store: Store, window: Window | None) -> tuple[GaugeTotal, ...]:
    """One for each gauge of each device, and of each program's processes."""
    catalog = store.catalog
    parts: defaultdict[tuple[int | None, int | None, str], list[tuple[int, float, float, float]]]
    parts = defaultdict(list)
    for block in store.blocks(window, [Kind.GAUGE]):
        events = block[np.isfinite(block.sample)]
        for key, rows in groups(events.lane.astype(np.int64) << 32 | events.name):
            lane, values = catalog.lanes[key >> 32], events.sample[rows]
            source = lane.source if lane.device is None else None
            parts[lane.device, source, catalog.names[key & 0xFFFFFFFF]].append(
                (len(values), values.min(), values.mean(), values.max())
            )
    totals = []
    for owner, found in parts.items():
        counts, lows, means, highs = np.array(found).T
        low, high = float(lows.min()), float(highs.max())
        mean = float(np.clip(np.average(means, weights=counts), low, high))
        totals.append(GaugeTotal(*owner, int(counts.sum()), low, mean, high))
    return tuple(sorted(totals, key=lambda x: (x.source or 0, x.device is None, x.device, x.name)))
