"""The steps and queue depths around a moment, which take more than a screenful of events."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from janusmon.analysis.common.results import Steps
from janusmon.analysis.common.selection import TIMELINE
from janusmon.analysis.loaded_window import MAX_EVENTS, LoadedWindow
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.analysis.steps.lookup import LedgerStep, step_holding, step_numbered, stepping
from janusmon.analysis.steps.scope import steps_of
from janusmon.model.errors import JanusError
from janusmon.model.events import Ints
from janusmon.model.intervals import Window
from janusmon.model.ledger import Rows
from janusmon.model.units import duration
from janusmon.store.busy import Grid
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline.selection import Selection


def region_around(run: Snapshot, time_ns: int, max_events: int = MAX_EVENTS) -> Window:
    """The whole run if it is small. Nearby moments of a larger one share a region."""
    if run.totals.where(*TIMELINE).count <= max_events:
        return run.extent
    pieces = run.own.slices(run.extent, max_events // 3, TIMELINE)
    at = int(np.searchsorted([piece.end_ns for piece in pieces], time_ns))
    first = max(min(at - 1, len(pieces) - 3), 0)
    return Window(pieces[first].start_ns, pieces[first : first + 3][-1].end_ns)


@dataclass(frozen=True, slots=True, eq=False)
class Surroundings:
    region: Window
    steps: Steps | None
    queues: dict[int | None, tuple[Ints, Ints]]  # by device: when the depth changes, and to what

    @classmethod
    def load(cls, run: Snapshot, region: Window) -> Self:
        loaded = LoadedWindow(run.store, region, run.sources)
        queues = {view.device: view.queue_depth() for view in loaded.views if loaded.has_device}
        return cls(region, all_steps(run), queues)

    def deepest(self, device: int | None, grid: Grid) -> Ints | None:
        """The most work launched and not started in each cell; -1 outside the region."""
        if device not in self.queues:
            return None
        known = self.region.touches(grid.edges_ns[:-1], grid.edges_ns[1:])
        return np.where(known, grid.highest(*self.queues[device]), -1)


def all_steps(run: Snapshot) -> Steps | None:
    """The lead's, with the first."""
    return steps_of(next(iter(stepping(filled_ledger(run.store), run.sources).values()), Rows()))


def _needed(steps: Steps | None) -> Steps:
    if steps is None:
        raise JanusError("No repeating step was found. janusmon.step() marks one.")
    return steps


def on_timeline(run: Snapshot, step: LedgerStep) -> Selection:
    if step.has_expired(run.store):
        took = duration(step.window.duration_ns)
        raise JanusError(f"Step {step.number} took {took}. Its events have expired under --keep.")
    return Selection(step.window, title=f"Step {step.number}")


def step_beside(run: Snapshot, known: Surroundings | None, time_ns: int, step: int) -> Selection:
    """The step after or before the one that holds a moment; with 0, the nearest."""
    steps = _needed((known and known.steps) or all_steps(run))
    at = int(np.searchsorted(steps.edges_ns, time_ns, side="right")) - 1 + step
    if step and not 0 <= at < len(steps):
        raise JanusError("No more complete steps.")
    at = max(min(at, len(steps) - 1), 0)
    found = step_holding(run.store, run.sources, steps.window_of(at).start_ns)
    if found is None:
        raise JanusError("The steps are being found anew. Try again.")
    return on_timeline(run, found)


def numbered_step(run: Snapshot, number: int) -> LedgerStep:
    if (found := step_numbered(run.store, run.sources, number)) is None:
        first, last = _needed(all_steps(run)).numbers[[0, -1]].tolist()
        raise JanusError(f"No step {number}; the complete ones are {first} to {last}.")
    return found
