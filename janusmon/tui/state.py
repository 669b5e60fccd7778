"""What all the screens share: the run as last seen, the user's choices, and the analyses."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from janusmon.analysis.baseline import Baseline, baseline_of
from janusmon.analysis.comparison import Comparison, compare
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.results import Diagnosis, Tables
from janusmon.analysis.tables import tables
from janusmon.model.facts import Notice
from janusmon.model.intervals import Window
from janusmon.model.totals import Totals
from janusmon.session.session import Session
from janusmon.session.watch import Watch
from janusmon.store.store import Store
from janusmon.tui.background import Background, Later
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import Snapshot

MAX_ROWS = 5000
"""A table lists this many of the largest. The filter reaches the rest."""

_QUICK_ROWS = 3000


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


class State:
    def __init__(self, session: Session, baseline: Session | None) -> None:
        self.session = session
        self.background = Background()
        self.run = Snapshot.take(session.store)
        self.frozen = False
        self.scope: str | None = None
        self.filter: Pattern | None = None
        self.search: Pattern | None = None
        self.marked: Window | None = None
        self.reference = Reference(baseline.store, baseline.store.info.title) if baseline else None
        self.message = ""  # on the last row, until the next key
        self._watch = Watch(session.store)
        self._watch.detail = True
        self._baseline: Later[Baseline] = Later(self.background)
        self._diagnosis: Later[Diagnosis] = Later(self.background)
        self._comparison: Later[Comparison] = Later(self.background)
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

    def not_collected(self, metric: str) -> str | None:
        if metric in self.session.store.info.metrics:
            return None
        return f"--metrics left out {metric}, so it was not collected."

    def listing(self) -> Listing | None:
        run, marked, wanted = self.run, self.marked, self.filter
        compute = partial(Listing.of, run, marked, wanted)
        key = self.scope, marked, wanted
        if marked is None and len(run.totals) <= _QUICK_ROWS:
            return self._listing.now(key, compute, run.version)
        return self._listing.get(key, compute, run.version)

    def diagnosis(self, wait: bool = False) -> Diagnosis | None:
        run, marked, baseline, following = self.run, self.marked, None, self.following
        if (reference := self.reference) is not None:
            parts = reference.store, reference.label, reference.window
            baseline = self._baseline.get(reference, lambda: baseline_of(*parts))

        def compute() -> Diagnosis:
            if marked or not following:
                window = marked or (run.extent if run.live else None)
                return diagnose(run.store, window, baseline, run.sources)
            self._watch.baseline, self._watch.sources = baseline, run.sources
            return self._watch.poll()

        found = self._diagnosis.get((self.scope, marked), compute, (run.version, id(baseline)))
        return diagnose(run.store, marked, baseline, run.sources) if wait and not found else found

    def comparison(self) -> Comparison | None:
        """Against an earlier part of the run, the new side is the marked range or what follows."""
        if (old := self.reference) is None:
            return None
        run, window = self.run, self.marked
        if window is None and old.window is not None:
            window = Window(old.window.end_ns, max(run.extent.end_ns, old.window.end_ns + 1))
        compute = partial(compare, old.store, run.store, old.window, window)
        found = self._comparison.get((old, self.marked), compute, run.version)
        return None if run.live and found is not None and not found.step.new_ns else found
