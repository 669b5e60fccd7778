"""Every step of the run, and the time that they lost."""

from collections.abc import Iterator

from janusmon.analysis.common.labels import source_label
from janusmon.analysis.common.results import Analysis, Diagnosis, Steps
from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.steps.history import StepHistory
from janusmon.model.units import duration, percent
from janusmon.report.contents.topics.parts import ROWS, findings, share, table
from janusmon.report.document import Cell, Report, Section, StepChart, Unit
from janusmon.report.drawing.step_bars import fitting_size
from janusmon.store.store import Store

_GROUPS = 20
_LONGEST = 10
_CAUSES = 3
_NO_STEPS = (
    "No repeating step was found. To mark one, call janusmon.step() at the end of the loop's body."
)


def sections(analysis: Analysis) -> list[Section]:
    chart, *tables = _sections(analysis.diagnosis, analysis.store)
    return [chart, findings(analysis, Topic.STEPS), *tables]


def ledger_report(diagnosis: Diagnosis, store: Store) -> Report:
    """The text of `janus profile steps`."""
    head = [*pace(diagnosis.steps), *diagnosis.left_out, *(x.text for x in store.notices)]
    body = [each for each in _sections(diagnosis, store) if each.blocks]
    rows = "step" if diagnosis.steps else "second"
    last = f"With --format=json, csv or parquet, there is a row for each process and {rows}."
    body[-1] = Section(body[-1].title, [*body[-1].blocks, last])
    return Report(f"janus: {store.title}" if store.title else "janus", [Section("", head), *body])


def pace(steps: Steps | None) -> Iterator[str]:
    if steps:
        yield (
            f"A step takes {duration(steps.p50_ns)} (p95 {duration(steps.p95_ns)}, "
            f"n={len(steps):,}), {'guessed from' if steps.guessed else 'going by'} {steps.origin}."
            + f" {steps.traced:,} of them were traced."
            * (steps.traced < len(steps))
        )


def loss(diagnosis: Diagnosis) -> Iterator[str]:
    lost = diagnosis.time_lost
    if causes := [f"{x.text} {duration(ns)}" for x, ns in lost.main_causes[:_CAUSES]]:
        yield (
            f"{duration(lost.total_ns)} of {duration(lost.span_ns)} was lost "
            f"({percent(lost.total_ns, lost.span_ns)}): {', '.join(causes)}."
        )


def _sections(diagnosis: Diagnosis, store: Store) -> list[Section]:
    lost = diagnosis.time_lost
    by_cause = table(
        f"Time lost, in {diagnosis.scope}",
        Unit.TEXT("cause") + Unit.NS("lost") + Unit.SHARE("of the time"),
        ((x.text, ns, share(ns, lost.span_ns)) for x, ns in lost.by_cause.items()),
    )
    if (history := StepHistory.of(store)) is None:
        return [Section("", [_NO_STEPS]), by_cause]
    history = history.marked(diagnosis.findings)
    return [Section("Every step", [StepChart(history)]), by_cause, *_tables(history)]


def _tables(history: StepHistory) -> Iterator[Section]:
    size = 1 if len(history) <= ROWS else fitting_size(len(history), _GROUPS)
    bins, numbers = history.binned(0, size, ROWS), history.steps.numbers
    parts = Unit.NS(*bins.parts)
    means_ns = [[round(x[at]) for x in bins.parts.values()] for at in range(len(bins.marks))]
    firsts, lasts = numbers[bins.edges[:-1]].tolist(), numbers[bins.edges[1:] - 1].tolist()
    several = len(history.rows) > 1
    notes = [f"The parts are means over {len(history.rows):,} processes."] * several
    if size == 1:
        yield table(
            "Each step",
            Unit.COUNT("step") + Unit.NS("length") + parts + Unit.NAME("why"),
            (
                (number, int(history.steps.durations_ns[at]), *each_ns, _why(history, at))
                for at, (number, each_ns) in enumerate(zip(firsts, means_ns, strict=True))
            ),
            *notes,
        )
        return
    yield longest(history, _LONGEST)
    columns = zip(firsts, lasts, bins.longest_ns.tolist(), means_ns, strict=True)
    yield table(
        f"The run, {size:,} steps at a time",
        Unit.COUNT("from step", "to") + Unit.NS("longest", "mean") + parts,
        ((*group, sum(each_ns), *each_ns) for *group, each_ns in columns),
        *notes,
    )


def longest(history: StepHistory, count: int) -> Section:
    return table(
        "The longest steps",
        Unit.COUNT("step") + Unit.NS("length") + Unit.NAME("why"),
        (
            (int(history.steps.numbers[at]), int(history.longest_ns[at]), _why(history, at))
            for at in history.by_length[:count]
        ),
    )


def _why(history: StepHistory, place: int) -> Cell:
    step = history.at(place)
    why = step.doing or ", ".join(mark.label for mark in step.marks)
    why = why or "start-up" * (place == 0)
    where = f" on {source_label(history.catalog, step.row.source)}" * (len(history.rows) > 1)
    return why and why + where
