"""What all the screens share: the run as last seen, the user's choices, and the analyses."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from janusmon.analysis.baseline import Baseline, baseline_of
from janusmon.analysis.common.results import Diagnosis, Steps
from janusmon.analysis.common.totals import Tables
from janusmon.analysis.compare.comparison import Comparison, compare
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.steps.lookup import unsealed_steps
from janusmon.analysis.totals.tables import tables
from janusmon.model.facts import Notice
from janusmon.model.intervals import Window
from janusmon.model.metrics import Metric
from janusmon.model.totals import Totals
from janusmon.session.session import Session
from janusmon.session.watch import LiveDiagnosis
from janusmon.store.store import Store
from janusmon.tui.background import Background, Later
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot

MAX_ROWS = 5000
"""A table lists this many of the largest. The filter reaches the rest."""

_QUICK_ROWS = 3000
_FIGURES_NS = 10**9
_RECENT_NS = 10 * 10**9


@dataclass(frozen=True, slots=True)
class Reference:
    """What the run is compared with: another run, or a part of itself."""

    store: Store
    label: str
    window: Window | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Listing:
    """The totals of the marked range, or of the run, and their rows that pass the filter."""

    totals: Totals
    tables: Tables
    kernel_ns: int  # of all kernels, whatever the filter

    @classmethod
    def of(cls, run: Snapshot, window: Window | None, wanted: Pattern | None) -> Self:
        totals = run.totals_in(window) if window else run.totals
        whole = tables(totals, run.catalog, run.store.info.reported)
        kernels = [x for x in whole.kernels if not wanted or wanted.matches(x.name)]
        ranges = [x for x in whole.ranges if not wanted or wanted.matches(x.name)]
        shown = replace(whole, kernels=tuple(kernels[:MAX_ROWS]), ranges=tuple(ranges[:MAX_ROWS]))
        return cls(totals, shown, sum(kernel.total_ns for kernel in whole.kernels))


def _diagnose(
    run: Snapshot, marked: Window | None, baseline: Baseline | None, watch: LiveDiagnosis | None
) -> Diagnosis:
    if marked or not run.live:
        return diagnose(run.store, marked, baseline, run.sources)
    if watch is not None:
        watch.baseline, watch.sources = baseline, run.sources
        return watch.poll()
    return diagnose(run.store, None, baseline, run.sources, until_ns=run.extent.end_ns)


class ViewState:
    def __init__(self, session: Session, baseline: Session | None) -> None:
        self.session = session
        self.background = Background()
        self.run = Snapshot.take(session.store)
        self.frozen = False
        self.scope: str | None = None
        self.filter: Pattern | None = None
        self.search: Pattern | None = None
        self.marked: Window | None = None
        self.reference = Reference(baseline.store, baseline.store.title) if baseline else None
        self.message = ""  # on the last row, until the next key
        self._watch = LiveDiagnosis(session.store)
        self._watch.detail = True
        self._baseline: Later[Baseline] = Later(self.background)
        self._diagnosis: Later[tuple[int, Diagnosis]] = Later(self.background)
        self._comparison: Later[Comparison] = Later(self.background)
        self._unsealed: Later[Steps | None] = Later(self.background)
        self._listing: Later[Listing] = Later(self.background)

    @property
    def following(self) -> bool:
        return self.run.live and not self.frozen

    def refresh(self) -> bool:
        """Look at the run again, unless the view is frozen. Returns whether it did."""
        self.frozen &= self.session.store.live
        if not self.frozen:
            self.run = Snapshot.take(self.session.store, self.scope)
        self.background.paced = self.following
        return not self.frozen

    def freeze(self) -> None:
        self.frozen, self.background.paced = self.run.live, False

    def thaw(self) -> None:
        self.frozen = False
        self.refresh()

    def narrow(self, scope: str | None) -> None:
        self.scope = scope
        fresh = Snapshot.take(self.session.store, scope)
        self.run = replace(fresh, extent=self.run.extent) if self.frozen else fresh

    def say(self, message: str) -> None:
        self.message = message

    @property
    def notices(self) -> list[Notice]:
        """Warnings first."""
        failures = [Notice(text, warning=True) for text in list(self.background.failures)]
        return sorted(failures + self.session.store.notices, key=lambda each: not each.warning)

    def not_collected(self, metric: Metric) -> str | None:
        if metric in self.session.store.info.metrics:
            return None
        return f"--metrics left out {metric}, so it was not collected."

    def listing(self) -> Listing | None:
        run, marked, wanted = self.run, self.marked, self.filter
        compute = partial(Listing.of, run, marked, wanted)
        key = self.scope, marked, wanted
        if marked is None and len(run.totals) <= _QUICK_ROWS:
            # A new row shows at once. Figures that changed in every frame could not be read.
            tick = len(run.totals), run.extent.end_ns // _FIGURES_NS
            return self._listing.now(key, compute, tick if self.following else run.version)
        return self._listing.get(key, compute, run.version)

    def diagnosis(self, wait: bool = False) -> Diagnosis | None:
        """None until it is ready, unless told to `wait`. Freezing keeps the one on show."""
        run, marked, baseline = self.run, self.marked, None
        if (reference := self.reference) is not None:
            parts = reference.store, reference.label, reference.window
            baseline = self._baseline.get(reference, lambda: baseline_of(*parts))
        key, watch = (self.scope, marked), self._watch if self.following and not wait else None

        def compute() -> tuple[int, Diagnosis]:
            return run.extent.end_ns, _diagnose(run, marked, baseline, watch)

        last = self._diagnosis.last(key)
        recent = last is not None and run.extent.end_ns - last[0] <= _RECENT_NS
        if wait and not recent:
            last = self._diagnosis.now(key, compute, (run.version, id(baseline)))
        elif not (recent and self.frozen):
            last = self._diagnosis.get(key, compute, (run.version, id(baseline)))
        return last[1] if last else None

    def unsealed_steps(self) -> Steps | None:
        """For a diagnosis that has no steps. If there are some, it is of the run's start-up."""
        run = self.run
        if not run.live or self.marked:
            return None
        found = self._unsealed.get(
            self.scope, lambda: unsealed_steps(run.store, run.sources), run.version
        )

        if found and not found.guessed:
            self._diagnosis.hurry()
        return found

    def comparison(self) -> Comparison | None:
        """Against an earlier part of the run, the new side is the marked range or what follows."""
        if (old := self.reference) is None:
            return None
        run, window = self.run, self.marked
        if window is None and old.window is not None:
            window = Window(old.window.end_ns, max(run.extent.end_ns, old.window.end_ns + 1))
        compute = partial(compare, old.store, run.store, old.window, window)
        found = self._comparison.get((old, self.marked), compute, run.version)
        early = run.live and found is not None and not (found.new.kernels or found.new.ranges)
        return None if early else found
