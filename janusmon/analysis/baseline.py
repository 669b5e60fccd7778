"""How fast things usually are: what a regression is measured against."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import groups, rank
from janusmon.analysis.common.results import Steps
from janusmon.analysis.loaded_window import MAX_EVENTS, LoadedWindow
from janusmon.analysis.steps.sampling import evened
from janusmon.analysis.steps.scope import choose_scope
from janusmon.model import units
from janusmon.model.events import Events, Flag, Ints, Kind, direction_name
from janusmon.model.intervals import Window
from janusmon.store.store import Store

MIN_SAMPLES = 5
EARLIER = "earlier in the run"

_MAX_SUBJECTS = 200
_PART = 4  # a run is compared by its first and last quarters
_RECENT_NS = 3_000_000_000


class Spread(NamedTuple):
    """The quartiles of some durations."""

    size: int
    low_ns: int
    median_ns: int
    high_ns: int

    @classmethod
    def of(cls, durations: Ints) -> Spread:
        ordered, count = np.sort(durations), len(durations)
        return cls(count, *(int(ordered[rank(count, share)]) for share in (0.25, 0.5, 0.75)))


class Subject(NamedTuple):
    """Work that should always take the same time: a kernel and its grid, or a copy and its size."""

    name: str
    variant: str


@dataclass(frozen=True, slots=True)
class Baseline:
    label: str
    devices: tuple[str, ...]
    step_origin: str | None
    steps: Spread | None
    work: dict[Subject, Spread]


def baseline_of(store: Store, label: str, window: Window | None = None) -> Baseline:
    loaded = LoadedWindow.load(store, window)
    found, scope = measure(loaded, loaded.window, label), choose_scope(store.ledger, None, window)
    if scope.sampled and scope.steps:
        return replace(found, steps=Spread.of(evened(scope.lead, scope.steps.durations_ns)))
    return found


def early_baseline(
    store: Store, sources: Collection[int] | None = None, max_events: int = MAX_EVENTS
) -> Baseline:
    """The pace at which a long run began."""
    loaded = LoadedWindow.load(store, sources=sources, max_events=max_events, latest=False)
    return measure(loaded, loaded.window, EARLIER)


def early_and_recent(window: Window, steps: Steps | None) -> tuple[Window, Window]:
    """The start and the end of the window, as whole steps where there are steps."""
    start_ns, end_ns = window
    part_ns = window.duration_ns // _PART
    early_ns, recent_ns = start_ns + part_ns, end_ns - min(part_ns, _RECENT_NS)
    if steps:
        edges_ns, count = steps.edges_ns, min(MIN_SAMPLES, len(steps))
        early_ns = int(edges_ns[max(count, len(steps) // _PART)])
        recent_ns = min(
            int(edges_ns[np.searchsorted(edges_ns[:-1], recent_ns)]), int(edges_ns[-count - 1])
        )
    return Window(start_ns, early_ns), Window(recent_ns, end_ns)


def measure(loaded: LoadedWindow, window: Window, label: str) -> Baseline:
    edges_ns = loaded.steps.edges_ns if loaded.steps else np.zeros(0, dtype=np.int64)
    durations = np.diff(edges_ns[(edges_ns >= window.start_ns) & (edges_ns <= window.end_ns)])
    work = loaded.work[window.holds(loaded.work.start_ns)]
    devices = (loaded.catalog.devices[v.device].name for v in loaded.views if v.device is not None)
    return Baseline(
        label,
        tuple(sorted(set(filter(None, devices)))),
        loaded.steps.origin if loaded.steps else None,
        Spread.of(durations) if len(durations) else None,
        {subject: Spread.of(each.duration_ns) for subject, each in subjects(loaded, work).items()},
    )


def subjects(loaded: LoadedWindow, work: Events) -> dict[Subject, Events]:
    """The most frequent subjects. A collective's time depends on other ranks, so it is not one."""
    catalog = loaded.catalog
    kernels, copies = work.only(Kind.KERNEL), work.only(Kind.COPY)
    kernels, copies = kernels[~catalog.collectives().take(kernels.name)], copies[copies.value > 0]
    found: dict[Subject, list[Events]] = {}
    for first, events in _frequent(kernels, kernels.name.astype(np.int64) << 32 | kernels.attrs):
        attrs = catalog.attrs[first & 0xFFFFFFFF]
        grid = attrs.get("global_size") or attrs.get("grid")
        variant = f"grid {'x'.join(map(str, grid))}" if grid else ""
        found.setdefault(Subject(catalog.names[first >> 32], variant), []).append(events)
    for key, events in _frequent(copies, copies.value << 3 | copies.flags & int(Flag.DIRECTION)):
        subject = Subject(f"{direction_name(key)} copy", f"{units.size(key >> 3)}")
        found.setdefault(subject, []).append(events)
    return {subject: Events.concat(parts) for subject, parts in found.items()}


def _frequent(events: Events, keys: Ints) -> list[tuple[int, Events]]:
    """The groups with enough samples that take most time."""
    duration_ns = events.duration_ns
    found = [(key, rows) for key, rows in groups(keys) if len(rows) >= MIN_SAMPLES]
    found.sort(key=lambda group: -int(duration_ns[group[1]].sum()))
    return [(key, events[rows]) for key, rows in found[:_MAX_SUBJECTS]]
