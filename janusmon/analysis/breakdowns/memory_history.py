"""Memory in use over time, and each copy with the code that asked for it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from janusmon.analysis.breakdowns.attribution import launching_ranges
from janusmon.analysis.common.columns import groups
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.totals.memory import in_slices
from janusmon.model.events import Ints, Kind, direction_name, memory_kind
from janusmon.store.store import Store

_STRETCHES = 600


@dataclass(frozen=True, slots=True, eq=False)
class History:
    """Bytes in use, above the level at which the run began, from each time until the next."""

    owner: str
    space: str
    time_ns: Ints
    level_bytes: Ints


@dataclass(frozen=True, slots=True)
class Transfer:
    start_ns: int
    duration_ns: int
    lane: int
    direction: str
    bytes: int | None
    host_memory: str | None  # pageable or pinned
    launched_in: str | None  # the innermost range or operator


def outline(x: Ints, y: NDArray[Any]) -> Ints:
    """The rows that draw the same plot: the lowest, highest and last in each stretch of `x`."""
    if len(x) <= 3 * _STRETCHES:
        return np.arange(len(x))
    stretch = (x - x[0]) // ((x[-1] - x[0]) // _STRETCHES + 1)
    chosen = [(at[y[at].argmin()], at[y[at].argmax()], at[-1]) for _, at in groups(stretch)]
    return np.unique(chosen)


def histories(store: Store) -> list[History]:
    """Largest peak first. Every peak is kept, however many allocations there are."""
    found: defaultdict[tuple[str, str], Ints] = defaultdict(lambda: np.zeros((2, 0), np.int64))
    for _, spaces in in_slices(store):
        for (_, owner, space), own in spaces.items():
            points = found[owner, space]
            level_bytes = points[1, -1:].sum() + np.cumsum(own.value)
            points = np.append(points, [own.start_ns, level_bytes], axis=1)
            found[owner, space] = points[:, outline(*points)]
    listed = [History(*key, *points) for key, points in found.items()]
    return sorted(listed, key=lambda each: -each.level_bytes.max())


def transfers(loaded: LoadedWindow) -> list[Transfer]:
    """The loaded window's copies, by start."""
    copies = loaded.launches.submitted(loaded.events.only(Kind.COPY))
    owners = launching_ranges(loaded, copies)
    return [
        Transfer(
            copy.start_ns,
            copy.duration_ns,
            copy.lane,
            direction_name(copy.flags),
            None if copy.value < 0 else copy.value,
            memory_kind(copy.flags) or None,
            loaded.catalog.names[owner] or None,
        )
        for copy, owner in zip(copies.work.rows(), owners.tolist(), strict=True)
    ]
