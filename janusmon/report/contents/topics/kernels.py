"""Kernels: their totals, who launched them, and their launch shapes."""

from collections.abc import Sequence

from janusmon.analysis.common.results import Analysis, KernelShape
from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.common.totals import NamedTotal
from janusmon.analysis.host.stacks import PROFILER_STEP
from janusmon.analysis.kernels.roofline import BY_ELIMINATION
from janusmon.report.contents.topics.parts import findings, or_else, share, table
from janusmon.report.document import Cell, Section, Unit

_KERNEL = Unit.NAME("kernel")
_CALLS = Unit.COUNT("calls")
_TOTAL = Unit.NS("total")


def sections(analysis: Analysis) -> list[Section]:
    found = [
        totals(analysis),
        _by_operator(analysis),
        _shapes(analysis),
        _rates(analysis),
        findings(analysis, Topic.KERNELS),
    ]
    if not analysis.tables.kernels:
        found.append(ranges(analysis))
    return or_else(found, "The run has no kernels.")


def totals(analysis: Analysis) -> Section:
    kernels = analysis.tables.kernels
    all_ns = sum(row.total_ns for row in kernels)
    if analysis.span_ns is None:
        return table(
            "Kernels",
            _KERNEL + _TOTAL + Unit.SHARE("share") + Unit.BYTES_PER_S("bandwidth"),
            ((k.name, k.total_ns, share(k.total_ns, all_ns), k.bytes_per_s) for k in kernels),
        )
    return table(
        "Kernels",
        _KERNEL + _CALLS + _TOTAL + Unit.SHARE("share") + Unit.NS("p50", "p95", "max"),
        (
            (k.name, k.count, k.total_ns, share(k.total_ns, all_ns), k.p50_ns, k.p95_ns, k.max_ns)
            for k in kernels
        ),
    )


def ranges(analysis: Analysis) -> Section:
    rows = [row for row in analysis.tables.ranges if not PROFILER_STEP.match(row.name)]
    return named("Host ranges and operators", rows)


def named(title: str, rows: Sequence[NamedTotal]) -> Section:
    return table(
        title,
        Unit.NAME("name") + _CALLS + _TOTAL + Unit.NS("mean"),
        ((row.name, row.count, row.total_ns, row.total_ns // row.count) for row in rows),
    )


def _by_operator(analysis: Analysis) -> Section:
    operators, scope = analysis.diagnosis.operators, analysis.diagnosis.detail_scope
    return table(
        f"Kernels by the operator or range that launched them, in {scope}",
        Unit.NAME("operator") + _CALLS + _TOTAL + Unit.NAME("largest kernel"),
        (
            (row.operator, row.count, row.total_ns, row.kernels[0].name)
            for row in (operators if any(row.operator for row in operators) else ())
        ),
    )


def _shapes(analysis: Analysis) -> Section:
    return table(
        f"Launch shapes, in {analysis.diagnosis.detail_scope}",
        _KERNEL
        + _TOTAL
        + Unit.TEXT("grid", "block")
        + Unit.NUMBER("waves")
        + Unit.SHARE("occupancy", "at most")
        + Unit.TEXT("limit"),
        (_shape(shape) for shape in analysis.diagnosis.shapes if shape.grid),
        "Occupancy is estimated from the launch shape, not measured.",
    )


def _shape(shape: KernelShape) -> list[Cell]:
    sizes = [(each and "x".join(map(str, each))) or None for each in (shape.grid, shape.block)]
    filled = shape.occupancy
    if filled is None:
        return [shape.name, shape.total_ns, *sizes, None, None, None, None]
    estimates = filled.waves, filled.estimated, filled.theoretical, filled.limiter
    return [shape.name, shape.total_ns, *sizes, *estimates]


def _rates(analysis: Analysis) -> Section:
    shapes = [
        shape for shape in analysis.diagnosis.shapes if shape.bytes_per_s or shape.flops_per_s
    ]
    notes = []
    if any(shape.bound is None for shape in shapes):
        notes.append("A bound needs the kernel's bytes and FLOPs, and the device's peaks.")
    if any(shape.bound == BY_ELIMINATION for shape in shapes):
        notes.append(f"The class {BY_ELIMINATION} is a guess: no other fits.")
    return table(
        "Rates",
        _KERNEL + Unit.BYTES_PER_S("bandwidth") + Unit.NUMBER("GFLOP/s") + Unit.TEXT("bound by"),
        ((s.name, s.bytes_per_s, s.flops_per_s and s.flops_per_s / 1e9, s.bound) for s in shapes),
        *notes,
    )
