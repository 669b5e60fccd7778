"""What janus cost a program that it traced in full, estimated from what it recorded."""

import numpy as np

from janusmon.model.events import CALLS, RANGES, Kind
from janusmon.model.intervals import Window
from janusmon.store.store import Store

# From the benchmarks. A launch pays for its work's record too.
_EACH_NS = dict.fromkeys((*RANGES, *CALLS), 400) | {Kind.LAUNCH: 1900}


def tracing_share(store: Store, window: Window) -> float:
    """By how much it slowed the busiest process, if none of that was hidden behind a device."""
    totals, sources = store.totals(window), store.catalog.lane_sources()
    cost_ns = np.zeros(len(store.catalog.sources))
    for kind, each_ns in _EACH_NS.items():
        for lane, total in totals.where(kind).by_lane().items():
            cost_ns[sources[lane]] += total.count * each_ns
    most_ns = min(float(cost_ns.max(initial=0)), window.duration_ns / 2)
    return most_ns / max(window.duration_ns - most_ns, 1)
