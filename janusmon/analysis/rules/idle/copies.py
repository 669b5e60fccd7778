"""The copies that no kernel hides, which two rules divide between them."""

from typing import NamedTuple

from janusmon.analysis.common.columns import sums
from janusmon.analysis.common.labels import counted
from janusmon.analysis.common.results import Instance
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.rules.wording import amount
from janusmon.model import units
from janusmon.model.events import Events, Flag, Kind, direction_name
from janusmon.model.hardware.vendors import Words
from janusmon.model.intervals import Intervals


class Exposed(NamedTuple):
    saving_ns: int
    direction: str  # with most of the time
    rate: str
    evidence: str
    instance: Instance
    words: Words


def exposed_copies(inquiry: Inquiry, pageable: bool) -> Exposed | None:
    """None unless they matter. A program that only copies has nothing to hide them behind."""
    loaded = inquiry.usual
    chosen = {view: _copies(view, pageable) for view in loaded.devices if len(view.cover.kernels)}
    exposed = {
        view: Intervals.of(copies).clip(loaded.window) - view.cover.kernels - loaded.lost(view)
        for view, copies in chosen.items()
    }
    exposed_ns = {view: time.total_ns for view, time in exposed.items()}
    # The ledger has the time of all copies, and the usual steps say what share of it would go.
    scale = inquiry.saving(each.budget.exposed_copy_ns for each in inquiry.accounts) / max(
        sum(view.budget.exposed_copy_ns for view in loaded.devices), 1
    )
    if not inquiry.matters(scale * sum(exposed_ns.values())):
        return None
    saving_ns = round(scale * sum(_without_ns(view, time) for view, time in exposed.items()))
    if not inquiry.matters(saving_ns):
        return None
    view = max(exposed_ns, key=exposed_ns.__getitem__)
    copies = chosen[view]
    each_ns = view.exposed_ns(copies, view.cover.kernels)
    directions = copies.flags & int(Flag.DIRECTION)
    found = [(key, copies[directions == key]) for key, _, _ in sums(directions, each_ns)]
    listed = "; ".join(f"{direction_name(key)}, {_described(own)}" for key, own in found)
    return Exposed(
        saving_ns,
        direction_name(found[0][0]),
        _rate(found[0][1]),
        f"{view.label.capitalize()} ran only these copies for {amount(loaded, exposed_ns[view])}: "
        f"{listed}.",
        loaded.instance(copies.row(int(each_ns.argmax()))),
        view.words,
    )


def _without_ns(view: DeviceView, exposed: Intervals) -> int:
    """The host gains too, where it was inside a copy's own call."""
    copies = view.submitted[view.submitted.work.is_kind(Kind.COPY)]
    calls = Intervals.merge(copies.start_ns, copies.end_ns)
    return view.replay.saving_ns(calls & exposed, exposed)


def _copies(view: DeviceView, pageable: bool) -> Events:
    copies = view.submitted.work.only(Kind.COPY)
    keep = ((copies.flags & int(Flag.PAGEABLE) != 0) == pageable) & view.window.touches(
        copies.start_ns, copies.end_ns
    )
    return copies[keep]


def _rate(copies: Events) -> str:
    sized = copies[copies.value >= 0]
    if not sized.duration_ns.sum():
        return ""
    return f" at {units.bandwidth(int(sized.value.sum()), int(sized.duration_ns.sum()))}"


def _described(copies: Events) -> str:
    size = f" of {units.size(int(copies.value.sum()))} in all" if (copies.value >= 0).all() else ""
    return f"{counted(len(copies), 'copy', 'copies')}{size}{_rate(copies)}"
