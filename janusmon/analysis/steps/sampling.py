"""Tells the rows that --max-overhead traced from the rest, and evens out what that cost them."""

import numpy as np

from janusmon.analysis.steps.pace import usual
from janusmon.model.events import Ints, Mask
from janusmon.model.ledger import Measure, Rows, Way

UNTRACED = "untraced_ns"

_MOSTLY_TRACED = 20
_NOTABLE = 0.05  # of an untraced step
_BEYOND_DOUBT = 2  # times the usual step of its sort
_NEIGHBOURS = np.arange(-2, 3)


def traced(rows: Rows) -> Mask:
    found: Mask = rows.column(UNTRACED) == 0
    return found


def speaking(rows: Rows) -> Mask:
    """The rows that can speak for all.

    The first and last of some traced steps share a gap with untraced time, and its cause is
    unknown. A second is cut anywhere, so it counts for as much of it as was traced.
    """
    if not rows.origin.sampled:
        return np.ones(len(rows), dtype=np.bool_)
    if rows.origin.way == Way.SECONDS:
        found: Mask = rows.column(UNTRACED) < rows.column("duration_ns")
        return found
    own = np.pad(traced(rows), 1, constant_values=True)
    found = own[:-2] & own[1:-1] & own[2:]
    for device in rows.devices if rows.origin.measure != Measure.NOTHING else ():
        found &= rows.column("missing_ns", device) == 0
    return found


def evened(rows: Rows, lengths_ns: Ints) -> Ints:
    """Each step's length as if it had not been traced, for the rules that compare them.

    Where tracing costs much its cost varies much too, so a step that paid it is taken to be like
    its untraced neighbours unless it is far longer than the others that did.
    """
    if not rows.origin.sampled:
        return lengths_ns
    own = traced(rows)
    switching = own != np.append(own[:1], own[:-1])
    plain = np.flatnonzero(~own & ~switching)
    if _MOSTLY_TRACED * len(plain) < len(rows):  # tracing was found to cost next to nothing
        own, plain = np.zeros_like(own), np.flatnonzero(~switching)
    if not len(plain):
        return lengths_ns
    found, plain_ns = lengths_ns.copy(), usual(lengths_ns[plain])
    for sort in (own & ~switching, own & switching, ~own & switching):
        if not len(at := np.flatnonzero(sort)):
            continue
        added_ns = max(usual(lengths_ns[at]) - plain_ns, 0)
        if not switching[at[0]] and added_ns <= _NOTABLE * plain_ns:
            found[at] -= added_ns
            continue
        near = plain.take(np.searchsorted(plain, at)[:, None] + _NEIGHBOURS, mode="clip")
        near_ns = np.minimum(np.sort(lengths_ns[near])[:, len(_NEIGHBOURS) // 2], lengths_ns[at])
        beyond = lengths_ns[at] > _BEYOND_DOUBT * (plain_ns + added_ns)
        found[at] = np.where(beyond, lengths_ns[at] - added_ns, near_ns)
    return found
