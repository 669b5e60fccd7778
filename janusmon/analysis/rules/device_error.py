"""A call returned an error after which the process can do no more device work."""

from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.labels import brief, counted, lane_label
from janusmon.analysis.common.results import Finding, Instance
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.common.selection import totals_of
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.model.entities import Attributes
from janusmon.model.events import Events, Kind
from janusmon.model.hardware.vendors import vendor_of_error
from janusmon.model.intervals import Window
from janusmon.model.text.demangle import demangle


def find(inquiry: Inquiry) -> Iterator[Finding]:
    loaded = inquiry.newest
    errors = fatal_errors(loaded)
    if not len(errors):
        return
    first, catalog = errors.row(0), loaded.catalog
    attrs = catalog.attrs[first.attrs]
    error, call = brief(attrs["device_error"]), brief(attrs.get("call", "A call"))
    code = f" (error {attrs['error']})" if "error" in attrs else ""
    others = len(np.unique(catalog.lane_sources()[errors.lane])) - 1
    more = f" {counted(others, 'other process', 'other processes')} failed later." * (others > 0)
    at = Window(first.start_ns, first.start_ns + 1)
    around = loaded.store.events(at, [Kind.RANGE, Kind.OP], [first.lane])
    yield Finding(
        RuleId.DEVICE_ERROR,
        None,
        f"{call} returned {error}, which ends all device work",
        f"{call} returned {error}{code} on {lane_label(catalog, first.lane)}. No device work of "
        f"this process can succeed after that. {_suspects(attrs)}{more}",
        "The call only reported the error; earlier work caused it. Run again with "
        f"{vendor_of_error(error).words.finding_a_fault}. Indices out of range are the usual "
        "cause.",
        Instance(
            Window(first.start_ns, first.end_ns),
            first.lane,
            tuple(catalog.names[name] for name in around.name),
            first.lane,
        ),
    )


def fatal_errors(loaded: LoadedWindow) -> Events:
    """The marks with which adapters report such an error, anywhere in the run, by time."""
    store, catalog = loaded.store, loaded.catalog
    totals = totals_of(store, None, loaded.sources).where(Kind.MARK)
    if not totals:
        return Events.empty()
    ids = [at for at, attrs in enumerate(catalog.attrs) if "device_error" in attrs]
    # A mark is named after its error, so the totals say when it was without a search.
    names = [catalog.find_name(catalog.attrs[at]["device_error"]) or -1 for at in ids]
    totals = totals[np.isin(totals.name, names)]
    if (when := totals.extent) is None:
        return Events.empty()
    marks = store.events(Window(when.start_ns, when.end_ns + 1), [Kind.MARK], totals.lane.tolist())
    return marks[np.isin(marks.attrs, ids)]


def _suspects(attrs: Attributes) -> str:
    names = [brief(demangle(name)) for name in attrs.get("pending", "").splitlines()]
    if not names:
        return "No launch was outstanding, so look at the last work on the timeline."
    count = max(attrs.get("pending_count", 0), len(names))
    if count == 1:
        return f"The one launch that was not known to have finished is {names[0]}."
    listed = "They are" if count == len(names) else f"The last {len(names)} are"
    return (
        f"The cause is among the {count:,} launches that were not known to have finished. "
        f"{listed} {', '.join(names)}."
    )
