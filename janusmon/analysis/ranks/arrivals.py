"""How late each rank comes to the collectives of each step, from the ledger alone."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from janusmon.analysis.steps.pace import usual
from janusmon.analysis.steps.sampling import speaking, traced
from janusmon.model.events import Ints, Mask
from janusmon.model.ledger import Rows, Way

TIMED = "timed"
_LAUNCHES = "last_collective_ns", "first_collective_ns"


def _joins(rows: Rows) -> Ints:
    return np.maximum(rows.column("collectives"), rows.column("host_collectives"))


def _room(rows: Rows, count: int) -> int:
    """Seconds do not cut all ranks alike."""
    return count // 10 + 1 if rows.origin.way == Way.SECONDS else 0


def alike(everyone: Mapping[int, Rows]) -> list[tuple[int, list[int]]]:
    """The sources that join equally many collectives in a step, with how many. Most first."""
    found = defaultdict(list)
    for source, rows in everyone.items():
        if (told := speaking(rows)).any() and (count := usual(_joins(rows)[told])):
            found[count].append(source)
    sets = []
    while found:
        count = max(found, key=lambda each: len(found[each]))
        room = _room(everyone[found[count][0]], count)
        near = [each for each in found if abs(each - count) <= room]
        sets.append((count, [source for each in near for source in found.pop(each)]))
    return [each for each in sets if len(each[1]) > 1]


def signs(rows: Rows) -> tuple[str, ...]:
    """What tells when the process came: how long its collectives took, or else their launches."""
    if rows.origin.measure.on_device or rows.total("host_collectives"):
        return (TIMED,)
    return () if rows.origin.way == Way.SECONDS else _LAUNCHES


def arrivals(rows: Rows, sign: str, count: int) -> tuple[Ints, Mask]:
    """A time that is larger for a later rank, and the rows that have their `count` collectives."""
    whole = (abs(_joins(rows) - count) <= _room(rows, count)) & (rows.column("dropped_ns") == 0)
    whole &= speaking(rows) & traced(rows)
    if sign != TIMED:
        return rows.start_ns() + rows.column(sign), whole
    # A collective ends at once everywhere, so the shortest came last, whatever the clocks.
    on_device_ns = np.max([rows.column("comm_ns", at) for at in rows.devices], axis=0, initial=0)
    return -on_device_ns - rows.column("host_collective_ns"), whole
