"""Finds the traces of several processes that were merged under one pid."""

import numpy as np

from janusmon.model.events import Events, Kind

_MANY = 8
_OFTEN = 0.02  # of the launches; ids also begin again where traces were pasted end to end


def is_mixture(events: Events) -> bool:
    """One process never uses an id twice for a call, and each of its threads counts upwards."""
    rows = np.flatnonzero((events.kind == int(Kind.LAUNCH)) & (events.corr != 0))
    if np.count_nonzero(np.diff(np.sort(events.corr[rows])) == 0) < _MANY:
        return False
    calls = events[rows[np.lexsort((events.start_ns[rows], events.lane[rows]))]]
    back = (calls.corr[1:] < calls.corr[:-1]) & (calls.lane[1:] == calls.lane[:-1])
    calls = calls[np.lexsort((calls.start_ns, calls.name, calls.corr))]
    again = (calls.corr[1:] == calls.corr[:-1]) & (calls.name[1:] == calls.name[:-1])
    again &= calls.start_ns[1:] != calls.start_ns[:-1]  # else one record was written twice
    return bool(again.sum() >= _MANY and back.sum() >= max(_MANY, _OFTEN * len(calls)))
