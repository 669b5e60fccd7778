"""The line of a thread on which each of its nested ranges is drawn."""

import numpy as np

from janusmon.model.events import Events, Ints

MAX_LEVELS = 48


def levels(events: Events, boxed_ns: int) -> Ints:
    """Each event lies under the boxes around it. Those too short for a box do not nest."""
    wide = np.flatnonzero(events.duration_ns >= boxed_ns)
    wide = wide[np.lexsort((-events.end_ns[wide], events.start_ns[wide]))]
    starts_ns, ends_ns = events.start_ns[wide], events.end_ns[wide]
    middle_ns = events.start_ns + events.duration_ns // 2
    found: Ints = np.searchsorted(starts_ns, middle_ns, side="right")
    found -= np.searchsorted(np.sort(ends_ns), middle_ns, side="right")
    around: list[int] = []
    for row, start_ns, end_ns in zip(wide, starts_ns.tolist(), ends_ns.tolist(), strict=True):
        while around and around[-1] <= start_ns:
            around.pop()
        found[row] = len(around)
        around.append(end_ns)
    return np.minimum(found, MAX_LEVELS - 1)
