"""The model: its FLOPs, and time by class of kernel, phase, module, operator and shape."""

from collections.abc import Iterator, Sequence

from janusmon.analysis.common.model_view import Branch, ModelView, ShapeRate, Tier
from janusmon.analysis.common.results import Analysis
from janusmon.analysis.common.rule_ids import Topic
from janusmon.model import units
from janusmon.model.text.names import short_name
from janusmon.report.contents.topics.parts import findings, or_else, share, table
from janusmon.report.document import Cell, Section, Table, Unit

_TREE_ROWS = 120
_WORTH_A_ROW = 0.01  # of all the time
_RATE = Unit.FLOPS_PER_S("rate") + Unit.SHARE("of peak")


def sections(analysis: Analysis) -> list[Section]:
    view = analysis.model
    found = [
        Section("Model", list(work(view)) if view.classes else []),
        findings(analysis, Topic.MODEL),
        _classes(view),
        _tree(view),
        modules(view),
        operators(view),
        *rates(view),
    ]
    return or_else(found, "The run has no kernels and no operators.")


def work(view: ModelView) -> Iterator[str]:
    """Sentences on the FLOPs, and on why there is no MFU."""
    found = view.use
    if found.flops is not None and found.needed_flops is not None:
        extra = units.percent(found.flops - found.needed_flops, found.flops)
        yield f"The operators did {units.flops(found.flops)}" + (
            f", of which {extra} is recomputation or the optimizer's."
            if found.needed_flops < found.flops
            else "."
        )
    if found.unknown:
        yield found.unknown


def utilisation(view: ModelView) -> Iterator[str]:
    found = view.use
    if found.mfu is not None and found.hfu is not None:
        peak = units.flops_rate(found.peak_flops_per_s)
        peak += f" ({found.precision})" if found.precision else ""
        yield f"MFU is {found.mfu:.1%} and HFU {found.hfu:.1%}, of a peak of {peak}."
        if found.window_mfu is not None and f"{found.window_mfu:.1%}" != f"{found.mfu:.1%}":
            yield f"In the steps after the first, MFU is {found.window_mfu:.1%}."


def _classes(view: ModelView) -> Section:
    by_name = units.percent(sum(row.by_name_ns for row in view.classes), view.total_ns)
    note = f"Classed by the kernel's name alone, with no operator to say: {by_name} of the time."
    return table(
        "Classes",
        Unit.TEXT("class") + Unit.COUNT("calls") + Unit.NS("total") + Unit.SHARE("share") + _RATE,
        (
            (
                *(row.kernel_class.value, row.count, row.total_ns),
                *(share(row.total_ns, view.total_ns), row.flops_per_s, row.peak_share),
            )
            for row in view.classes
        ),
        *[note] * view.on_device,
    )


def _tree(view: ModelView) -> Section:
    def rows(branches: Sequence[Branch], depth: int, least_ns: float) -> Iterator[list[Cell]]:
        for each in branches:
            if each.total_ns >= least_ns or each.tier == Tier.PHASE:
                name = "· " * depth + short_name(each.name)
                times = each.total_ns, each.self_ns
                yield [name, each.count, *times, each.flops_per_s, each.peak_share]
                yield from rows(each.children, depth + 1, least_ns)

    if not view.operators:
        return Section("", [])
    least = _WORTH_A_ROW
    while len(listed := list(rows(view.tree, 0, least * view.total_ns))) > _TREE_ROWS and least < 1:
        least *= 2
    columns = Unit.NAME("name") + Unit.COUNT("calls") + Unit.NS("total", "self") + _RATE
    title = f"By phase, module, operator and kernel, down to {least:.0%} of the time"
    return Section(title, [Table(columns, listed)])


def whole(view: ModelView) -> str:
    """What the shares are of."""
    return "kernels" if view.on_device else "operators"


def modules(view: ModelView) -> Section:
    total_ns = view.total_ns
    return table(
        "Modules, by their own time",
        Unit.NAME("module")
        + Unit.COUNT("calls")
        + Unit.NS("self")
        + Unit.SHARE(f"of {whole(view)}")
        + Unit.NS("total", "backward", "recomputed")
        + Unit.FLOPS("work"),
        (
            (
                *(m.name, m.count, m.self_ns, share(m.self_ns, total_ns)),
                *(m.total_ns, m.backward_ns, m.recomputed_ns, m.flops),
            )
            for m in sorted(view.modules, key=lambda row: -row.self_ns)
        ),
    )


def operators(view: ModelView) -> Section:
    return table(
        "Operators, by their own time",
        Unit.NAME("operator") + Unit.COUNT("calls") + Unit.NS("self", "total") + Unit.FLOPS("work"),
        ((row.name, row.count, row.self_ns, row.total_ns, row.flops) for row in view.operators),
    )


def rates(view: ModelView) -> list[Section]:
    def called(row: ShapeRate) -> list[Cell]:
        inputs = f"{row.shapes} {row.precision or ''}".rstrip()
        return [row.operator.removeprefix("aten::"), inputs, row.count, row.total_ns]

    columns = Unit.NAME("operator", "inputs") + Unit.COUNT("calls") + Unit.NS("total")
    return [
        table(
            "FLOP/s by operator and shape",
            columns + _RATE,
            ([*called(x), x.flops_per_s, x.peak_share] for x in view.rates if x.flops),
        ),
        table(
            "Bandwidth of the other operators",
            columns + Unit.BYTES_PER_S("rate") + Unit.SHARE("of peak"),
            ([*called(x), x.bytes_per_s, x.bandwidth_share] for x in view.rates if not x.flops),
            "Each input and output counts once. What a cache holds can seem to beat the peak.",
        ),
    ]
