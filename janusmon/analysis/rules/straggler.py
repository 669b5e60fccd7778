"""One rank, or one host's ranks, keep arriving last at collectives, by more than noise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.labels import counted, source_label
from janusmon.analysis.common.results import Finding, Instance
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.operators_as_work import host_collectives
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.ranks.arrivals import alike, arrivals, signs
from janusmon.analysis.ranks.matching import latest_call, meetings_in
from janusmon.analysis.rules.straggler_causes import explained
from janusmon.analysis.rules.wording import amount
from janusmon.model.events import Ints, Kind, Mask
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.model.units import percent

_MIN_SHARE = 0.1  # of the window
_MIN_BLAME = 0.8  # of all the time that the ranks waited for the last one
_MIN_MEETINGS = 4
_PERIODS = 8
_MIN_PERIODS_LATE = 0.85
_NOT_THERE = -FOREVER_NS


class LateRank(NamedTuple):
    sources: list[int]  # one, or those of a host
    waited_ns: int  # by all the others, over the window
    blame: float
    evidence: str


def late_rank(inquiry: Inquiry) -> LateRank | None:
    if len(inquiry.scope.rows) < 2 and not inquiry.newest.complete:
        return None
    late = inquiry.of_every_row(_by_step)
    few_steps = len(inquiry.steps or ()) < _PERIODS
    if late is None and few_steps and inquiry.newest.complete and inquiry.steady.all():
        late = _by_collective(inquiry)
    return late if late and inquiry.matters(late.waited_ns, _MIN_SHARE) else None


def find(inquiry: Inquiry) -> Iterator[Finding]:
    if (late := late_rank(inquiry)) is None:
        return
    catalog, source = inquiry.catalog, late.sources[0]
    who = source_label(catalog, source).capitalize()
    if len(late.sources) > 1:
        who = f"Host {catalog.sources[source].host}, with {len(late.sources)} ranks,"
    why = explained(inquiry, late.sources, late.waited_ns)
    yield Finding(
        RuleId.STRAGGLER,
        min(late.waited_ns, inquiry.window.duration_ns),
        f"{who} is late to collectives" + f": {why.summary}" * bool(why.summary),
        f"{late.evidence}, and every other rank waited for it for "
        f"{amount(inquiry, late.waited_ns)}. That is {percent(late.blame, 1)} of all waiting for "
        f"a last rank. {why.evidence}".rstrip(),
        why.advice,
        _instance(inquiry, late),
        why.cause,
        why.name,
        inquiry.rank_of(source),
    )


def _last(came: Iterable[tuple[int, Ints]], count: int) -> tuple[int, Mask, Ints, float] | None:
    """From when each source came to each meeting: who is to blame, at which, and by how much."""
    latest, next_latest = np.full((2, count), _NOT_THERE)
    last, everyone = np.full(count, -1), np.ones(count, dtype=np.bool_)
    for source, arrival_ns in came:
        everyone &= arrival_ns != _NOT_THERE
        next_latest = np.maximum(next_latest, np.minimum(latest, arrival_ns))
        last += (arrival_ns > latest) * (source - last)
        latest = np.maximum(latest, arrival_ns)
    everyone &= next_latest != _NOT_THERE
    last, lead_ns = last[everyone], (latest - next_latest)[everyone]
    if len(last) < _MIN_MEETINGS:
        return None
    source = int(np.bincount(last, lead_ns).argmax())
    blamed_ns = int(lead_ns @ (last == source))
    blame = blamed_ns / max(int(lead_ns.sum()), 1)
    if blame < _MIN_BLAME or not _is_steady(last == source, lead_ns):
        return None
    return source, last == source, lead_ns, blame


def _is_steady(blamed: Mask, lead_ns: Ints) -> bool:
    """Whether the rank causes most of the waiting in nearly every part of the window."""
    signed_ns = np.where(blamed, lead_ns, -lead_ns)
    parts = np.array_split(signed_ns, min(_PERIODS, len(signed_ns)))
    telling = [
        part.sum() > 0 for part in parts if abs(part).sum() * 10 * len(parts) >= lead_ns.sum()
    ]
    return len(telling) >= 3 and bool(np.mean(telling) >= _MIN_PERIODS_LATE)


def _by_step(inquiry: Inquiry) -> LateRank | None:
    """Among the most ranks that join equally many collectives in a step.

    A rank that is late to one group because it waited in another has that wait, and is not blamed.
    """
    scope = inquiry.scope
    if not (sets := alike(scope.rows)):
        return None
    count, cohort = sets[0]
    hosts = defaultdict(list)
    for source in cohort:
        hosts[inquiry.catalog.sources[source].host].append(source)

    def came(source: int, sign: str) -> Ints:
        arrival_ns, whole = arrivals(scope.rows[source], sign, count)
        found = np.full(len(scope.lead), _NOT_THERE)
        found[scope.places(source)[whole]] = arrival_ns[whole]
        found[~inquiry.steady] = _NOT_THERE
        return found

    def late_by(sign: str, parties: list[list[int]]) -> LateRank | None:
        # A host is late only by as much as all of its ranks are.
        firsts = (np.min([came(source, sign) for source in each], axis=0) for each in parties)
        if not (verdict := _last(enumerate(firsts), len(scope.lead))):
            return None
        party, late, lead_ns, blame = verdict
        waited_ns = round(int(lead_ns[late].sum()) * len(scope.lead) / len(late))
        steps = counted(len(late), "step" if scope.steps else "second")
        evidence = f"It came last in {int(late.sum()):,} of {steps}"
        return LateRank(parties[party], waited_ns, blame, evidence)

    by_host = 1 < len(hosts) < len(cohort) and None not in hosts
    for parties in [[source] for source in cohort], *[list(hosts.values())] * by_host:
        found = filter(None, (late_by(sign, parties) for sign in signs(scope.rows[cohort[0]])))
        late = max(found, key=lambda each: each.waited_ns, default=None)
        if late and inquiry.matters(late.waited_ns, _MIN_SHARE):
            return late
    return None


def _by_collective(inquiry: Inquiry) -> LateRank | None:
    """For a run of too few steps, if all of its ranks meet as one group."""
    loaded = inquiry.newest
    found = list(meetings_in(inquiry.store, loaded.window, loaded.sources))
    if len({tuple(cohort.members) for cohort, _ in found}) != 1:
        return None
    start_ns, duration_ns = (
        np.concatenate([getattr(met, name)[:, met.last >= 0] for _, met in found], axis=1)
        for name in ("start_ns", "duration_ns")
    )
    order = np.argsort(start_ns[0])
    if not (verdict := _last(enumerate(-duration_ns[:, order]), len(order))):
        return None
    line, late, lead_ns, blame = verdict
    came_ns = start_ns[line, order][late]
    waited_ns = Intervals.merge(came_ns - lead_ns[late], came_ns).total_ns
    evidence = f"It came last to {int(late.sum()):,} of {counted(len(late), 'collective')}"
    return LateRank([found[0][0].members[line].source], waited_ns, blame, evidence)


def _instance(inquiry: Inquiry, late: LateRank) -> Instance | None:
    """The collective to which it came latest, and the wait before it."""
    loaded, source = inquiry.usual, late.sources[0]
    calls = host_collectives(loaded.events, loaded.catalog)
    if loaded.has_device:
        kernels = loaded.submitted.work.only(Kind.KERNEL)
        calls = kernels[loaded.catalog.collectives().take(kernels.name)]
    own = loaded.catalog.lane_sources()[calls.lane] == source
    if not len(calls := calls[own & loaded.window.holds(calls.start_ns)]):
        return None
    before_ns = late.waited_ns // len(inquiry.steps or calls)
    at_ns = int(calls.start_ns[len(calls) // 2])
    if worst := latest_call(inquiry.store, loaded.window, source, inquiry.few_ranks(source)):
        before_ns, at_ns = worst.waited_ns, worst.start_ns
    call = calls.row(int(abs(calls.start_ns - at_ns).argmin()))
    launch = loaded.instance(call)
    window = Window(call.start_ns - before_ns, call.end_ns)
    return Instance(window, call.lane, launch.stack, launch.host_lane)
