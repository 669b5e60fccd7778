"""The recent steps whose events are worth keeping when the rest of theirs expire."""

from collections.abc import Iterator

import numpy as np

from janusmon.analysis.host.stacks import family
from janusmon.analysis.steps.ledger import LEAD_NS
from janusmon.analysis.steps.outliers import Spell, find_outliers
from janusmon.analysis.steps.pace import MIN_STEPS, runs, usual
from janusmon.analysis.steps.sampling import evened
from janusmon.analysis.steps.scope import StepScope, choose_scope
from janusmon.model.catalog import Catalog
from janusmon.model.intervals import FOREVER_NS, Window
from janusmon.model.ledger import Ledger
from janusmon.recording.messages import Wanted

_RECENT_STEPS = 2048
_SETTLED_STEPS = 4 * MIN_STEPS  # fewer say too little of what is usual
_SLOW = 1.15
_LIKE_USUAL = 0.1
_MAX_EVENTS = 1 << 20
_OF_A_KIND = 4
_STRETCH_STEPS = 2
_USUAL = "usual"


def undecided_from_ns(ledger: Ledger) -> int:
    """Later steps may yet turn out to be worth keeping."""
    running = (ledger.rows(source) for source in ledger.sources if source not in ledger.closed)
    last = (
        x.part(len(x) - MIN_STEPS - 2 if len(x) > _SETTLED_STEPS else 0, len(x)) for x in running
    )
    return min((rows.pages[0].start_ns - LEAD_NS for rows in last), default=FOREVER_NS)


def keepsakes(ledger: Ledger, catalog: Catalog) -> Iterator[Wanted]:
    """Of each kind of outlier the first and the worst, and one usual step."""
    scope = _recent(ledger)
    if scope.steps is None or len(scope.steps) < MIN_STEPS:
        return
    usual_ns, durations_ns, held = scope.steps.p50_ns, scope.steps.durations_ns, scope.held_by_all
    like_ns = (
        usual(durations_ns[scope.detailed]) if scope.sampled and scope.detailed.any() else usual_ns
    )
    plain = scope.detailed & (abs(durations_ns - like_ns) <= _LIKE_USUAL * like_ns)
    for outlier in find_outliers(scope, catalog):
        if outlier.spell == Spell.SLOW_END:
            continue
        plain[outlier.places] = False
        grew, cause, name = outlier.blame
        kind = f"{outlier.is_stretch} {grew.name} {cause} {name and family(name)}"
        at, lost_ns = outlier.places, outlier.steps.lost_ns
        if outlier.is_stretch:
            first = int(np.searchsorted(scope.steps.edges_ns, outlier.shown.start_ns))
            yield from _around(scope, kind, first, _STRETCH_STEPS, int(np.median(lost_ns)))
        elif len(left := np.flatnonzero(held[at])):
            for each in sorted({left[0], left[lost_ns[left].argmax()]}):
                yield from _around(scope, kind, int(at[each]), 1, int(lost_ns[each]))
    # A stretch is known only once it is over, and by then its events may be gone.
    if (last_ns := int(evened(scope.lead, durations_ns)[-MIN_STEPS:].min())) > _SLOW * usual_ns:
        first = len(durations_ns) - _STRETCH_STEPS - 1
        yield from _around(scope, "slow", first, _STRETCH_STEPS, last_ns - usual_ns)
    firsts, lasts = runs(plain)
    if len(durations_ns) >= _SETTLED_STEPS and len(firsts):
        longest = (lasts - firsts).argmax()
        middle = int(firsts[longest] + lasts[longest]) // 2
        yield from _around(scope, _USUAL, middle, 1, FOREVER_NS)


def _recent(ledger: Ledger) -> StepScope:
    """The last series of each process."""
    recent = Ledger()
    recent.closed, recent.expired = ledger.closed, ledger.expired
    for source in ledger.sources:
        rows = ledger.rows(source).series()[-1]
        recent.replace(source, rows.part(max(len(rows) - _RECENT_STEPS, 0), len(rows)).pages)
    return choose_scope(recent, None, Window(-FOREVER_NS, FOREVER_NS))


def _around(scope: StepScope, kind: str, first: int, count: int, worth_ns: int) -> Iterator[Wanted]:
    """With the step before, which holds their launches, and the one after, in which others wait."""
    rows = scope.lead.part(max(first - 1, 0), first + count + 1)
    if rows and rows.total("events") <= _MAX_EVENTS:
        assert scope.steps is not None
        margin_ns = min(scope.steps.p50_ns // 4, LEAD_NS)  # the ranks' edges differ a little
        start_ns, end_ns = rows.window.padded(margin_ns)
        yield Wanted(kind, start_ns, end_ns, worth_ns, 1 if kind == _USUAL else _OF_A_KIND)
