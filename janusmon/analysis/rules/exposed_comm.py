"""Collectives run with no compute beside them."""

from collections.abc import Iterator
from dataclasses import replace

from janusmon.analysis.common.columns import sums
from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.results import Cause, Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.tally import Account, idle_column
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.ranks.calls import Participant
from janusmon.analysis.ranks.matching import meetings_in
from janusmon.analysis.rules.straggler import late_rank
from janusmon.analysis.rules.wording import amount, shares
from janusmon.model.events import Kind
from janusmon.model.intervals import Intervals
from janusmon.model.units import percent

_INFERRED = " The wait itself leaves no event, so this is inferred."
_OVERLAP = "Start collectives earlier and wait for them later, so that compute runs beside them"
_UNSPLIT = (
    f"{_OVERLAP}; send less (lower precision, gradient accumulation). This time includes waiting "
    "for slower ranks, and all ranks' files together tell how much."
)
_TRANSFER = (
    f"{_OVERLAP}; send less (lower precision, gradient accumulation). If the bandwidth is far "
    "below the links', gather small messages into larger ones, and check the route with "
    "{}. `--focus=communication` has it by size."
)
_WAITING = (
    "Faster links will not help. Even out the ranks: balance batches by length or size, and make "
    "pauses such as garbage collection fall in the same step on all. Meeting less often, with "
    "gradient accumulation, averages their differences out."
)


def find(inquiry: Inquiry) -> Iterator[Finding]:
    on_device = inquiry.on_device
    column = "exposed_comm_ns" if on_device else idle_column(Cause.COMM)
    saving_ns = inquiry.saving(each[column] for each in inquiry.accounts)
    if on_device and inquiry.matters(saving_ns):
        saving_ns = round(saving_ns * _certain_share(inquiry.usual))
    late = None
    if inquiry.matters(saving_ns) and (late := late_rank(inquiry)):  # which is not blamed twice
        saving_ns -= inquiry.saving(
            late.waited_ns for x in inquiry.accounts if x.source not in late.sources
        )
    if inquiry.matters(saving_ns):
        worst = max(inquiry.accounts, key=lambda each: each[column])
        ranked = sorted(inquiry.accounts, key=lambda each: -each[column])
        view = next(filter(None, map(inquiry.view_of, ranked)), None)
        finding = (_on_devices if on_device else _on_the_host)(inquiry, saving_ns, worst, view)
        yield _split(inquiry, finding, view, late.waited_ns if late else 0) if view else finding


def _certain_share(loaded: LoadedWindow) -> float:
    """Of the exposed time, that in which no kernel can have been lost."""
    times = {view: view.cover.kernels - view.cover.compute for view in loaded.devices}
    doubted_ns = sum((time & loaded.lost(view)).total_ns for view, time in times.items())
    return 1 - doubted_ns / max(sum(view.budget.exposed_comm_ns for view in times), 1)


def _split(inquiry: Inquiry, finding: Finding, view: DeviceView, blamed_ns: int) -> Finding:
    """Says whether the time is waiting or transfer, if most of it can be matched."""
    loaded, sources = inquiry.usual, inquiry.few_ranks(view.source)
    own = Participant(view.source, -1 if view.device is None else view.device)
    calls, transfers, whole = [], [], sources is inquiry.newest.sources
    for cohort, met in meetings_in(inquiry.store, loaded.window, sources):
        if own in cohort.members:
            line = cohort.members.index(own)
            end_ns = met.start_ns[line] + met.duration_ns[line]
            calls.append(Intervals.merge(met.start_ns[line], end_ns))
            transfers.append(Intervals.merge(end_ns - met.transfer_ns, end_ns))
            whole &= cohort.whole
    all_ns, transfer_ns = (
        (Intervals.union(each).clip(loaded.window) - view.cover.compute).total_ns
        for each in (calls, transfers)
    )
    if not all_ns or 2 * all_ns < view.budget.exposed_comm_ns:
        return finding
    wait_ns = all_ns - transfer_ns
    waits = wait_ns - blamed_ns / inquiry.scale(loaded) > transfer_ns
    evidence = (
        f" On {view.label}, {'' if whole else 'at least '}{percent(wait_ns, all_ns)} of it is "
        f"waiting for other ranks, and {'' if whole else 'at most '}"
        f"{percent(transfer_ns, all_ns)} is transfer."
    )
    if blamed_ns:
        evidence += " The wait for the straggler is not in this saving."
    what = "waiting for other ranks" if waits else "transfer"
    what += ", apart from the straggler" * bool(blamed_ns)
    return replace(
        finding,
        summary=finding.summary + f": mostly {what}" * (waits or whole),
        evidence=finding.evidence.removesuffix(_INFERRED) + evidence,
        advice=_WAITING if waits else _TRANSFER.format(view.words.collectives_log),
    )


def _on_devices(
    inquiry: Inquiry, saving_ns: int, worst: Account, view: DeviceView | None
) -> Finding:
    name, split, instance = None, "", None
    if view is not None and view.budget.exposed_comm_ns:
        kernels = view.submitted.work.only(Kind.KERNEL)
        collectives = kernels[inquiry.catalog.collectives().take(kernels.name)]
        each_ns, names = view.exposed_ns(collectives, view.cover.compute), inquiry.catalog.names
        parts = [(names[at], part_ns) for at, _, part_ns in sums(collectives.name, each_ns)]
        name, split = parts[0][0], f": {shares(parts, int(each_ns.sum()))}"
        instance = inquiry.usual.instance(collectives.row(int(each_ns.argmax())))
    return Finding(
        RuleId.EXPOSED_COMM,
        saving_ns,
        f"{brief(name or 'Collectives')} with no compute alongside",
        f"{worst.label.capitalize()} ran collectives and no compute for "
        f"{amount(inquiry, worst.budget.exposed_comm_ns)}{split}. "
        f"Compute hid {percent(worst.budget.comm_overlap, 1)} of its collective time.",
        _UNSPLIT,
        instance,
        name=name,
    )


def _on_the_host(
    inquiry: Inquiry, saving_ns: int, worst: Account, view: DeviceView | None
) -> Finding:
    return Finding(
        RuleId.EXPOSED_COMM,
        saving_ns,
        "No operator running after a collective began",
        f"{worst.label.capitalize()} paused after joining collectives for "
        f"{amount(inquiry, worst[idle_column(Cause.COMM)])}.{_INFERRED}",
        _UNSPLIT,
        view.typical_instance(gaps) if view and len(gaps := view.gaps_with(Cause.COMM)) else None,
    )
