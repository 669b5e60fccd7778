"""The report of `janus debug graph`: a step's dependencies as DOT, or drawn for a page."""

from collections.abc import Iterable, Iterator, Sequence

from markupsafe import Markup

from janusmon.analysis.common.labels import lane_label
from janusmon.analysis.waiting.critical_path import CriticalPath, Spent
from janusmon.analysis.waiting.dependencies import Link
from janusmon.analysis.waiting.step_graph import Arrow, Box, StepGraph
from janusmon.model.catalog import Catalog
from janusmon.model.text.names import printable, short_name
from janusmon.model.text.shortening import among
from janusmon.model.units import duration, percent
from janusmon.report.document import Report, Section, Table, Unit
from janusmon.report.drawing.plots import BudgetShare, PageSection, split_bars
from janusmon.report.drawing.templating import WIDTHS, clipped, fill

_CRITICAL = 'color="#c62f3e", penwidth=2.5'
_DOT_NAME_LENGTH = 60
_BOX_WIDTH, _BOX_HEIGHT, _COLUMN, _ROW, _TOP = 256, 38, 330, 66, 52
_BOX_NAME_LENGTH = 30
_LINKS = {
    None: "by way of earlier boxes",
    Link.LAUNCH: "launch",
    Link.EVENT: "event",
    Link.SYNC: "sync",
    Link.HANDOFF: "hand-off",
    Link.RANK: "last rank",
}
_COLOURS = {
    Spent.COMPUTE: "compute",
    Spent.COMM: "comm",
    Spent.COPY: "copy",
    Spent.CALL: "host",
    Spent.HOST: "wait",
    Spent.QUEUED: "queued",
    Spent.WAKING: "name2",
    Spent.UNKNOWN: "idle",
}
_KEY = (
    "Red is the critical path: what each thing on it waited for last. A dashed edge was inferred "
    "from timing, and the others were recorded. A box of several is named for the largest."
)


def path_table(path: CriticalPath) -> Table:
    totals = path.totals()
    whole_ns = sum(time_ns for _, time_ns in totals)
    columns = Unit.TEXT("critical path") + Unit.NS("time") + Unit.SHARE("share")
    return Table(columns, [[spent.value, time_ns, time_ns / whole_ns] for spent, time_ns in totals])


def report(graph: StepGraph, title: str) -> Report:
    return Report(title, [Section("Critical path", [path_table(graph.path)])])


def _box_lines(graph: StepGraph, box: Box, name_length: int) -> tuple[str, str]:
    name = among(frozenset(each.name for each in graph.boxes)).fit(box.name, name_length)
    more = f"+{box.count - 1:,} more: " if box.count > 1 else ""
    on_path = ""
    if box.critical_ns is not None and duration(box.critical_ns) != duration(box.busy_ns):
        on_path = f"; path {duration(box.critical_ns)}"
    return name, f"{more}{duration(box.busy_ns)}{on_path}"


def _arrow_label(arrow: Arrow) -> str:
    words = [
        "inferred" if arrow.inferred else "",
        _LINKS.get(arrow.link, ""),
        duration(arrow.critical_ns) if arrow.critical_ns else "",
        f"in {clipped(short_name(arrow.host), _BOX_NAME_LENGTH)}" if arrow.host else "",
    ]
    return " ".join(filter(None, words))


def _quoted(*lines: str) -> str:
    """Graphviz reads backslash escapes and character entities inside a quoted label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'


def dot(graph: StepGraph, title: str, catalog: Catalog) -> str:
    return "".join(f"{line}\n" for line in _dot_lines(graph, title, catalog))


def _dot_lines(graph: StepGraph, title: str, catalog: Catalog) -> Iterator[str]:
    whole_ns = graph.window.duration_ns
    parts = (
        f"{percent(time_ns, whole_ns)} {spent.value}" for spent, time_ns in graph.path.totals()
    )
    yield "digraph step {"
    yield f"  label={_quoted(clipped(title, 200), 'Critical path: ' + '; '.join(parts), _KEY)};"
    yield '  labelloc=t; newrank=true; fontname="sans-serif";'
    yield '  node [shape=box, style=rounded, fontname="sans-serif", fontsize=11];'
    yield '  edge [fontname="sans-serif", fontsize=10];'
    for lane in dict.fromkeys(box.lane for box in graph.boxes):
        yield f"  subgraph cluster_{lane} {{"
        yield f"    label={_quoted(lane_label(catalog, lane))}; color=gray;"
        for at, box in enumerate(graph.boxes):
            if box.lane == lane:
                critical = "" if box.critical_ns is None else f", {_CRITICAL}"
                label = _quoted(*_box_lines(graph, box, _DOT_NAME_LENGTH))
                yield f"    n{at} [label={label}{critical}];"
        yield "  }"
    for arrow in graph.arrows:
        style = ", style=dashed" if arrow.inferred else ""
        critical = "" if arrow.critical_ns is None else f", {_CRITICAL}"
        label = _quoted(_arrow_label(arrow))
        yield f"  n{arrow.before} -> n{arrow.after} [label={label}{style}{critical}];"
    yield "}"


def drawn(graph: StepGraph, catalog: Catalog) -> list[PageSection]:
    parts = [
        BudgetShare(spent.value, _COLOURS[spent], time_ns) for spent, time_ns in graph.path.totals()
    ]
    blocks = [split_bars([("The critical path", parts)]), fill("block.html", text=_KEY)]
    phone = Markup('<div class="phone">{}<p>The whole graph scrolls sideways.</p></div>')
    blocks += [phone.format(_path_alone(graph, catalog)), _whole(graph, catalog)]
    return [PageSection("Graph", blocks)]


def _path_alone(graph: StepGraph, catalog: Catalog) -> Markup:
    """In one column, with each box's lane beside it."""
    corners = {box: (2, 2 + row * _ROW) for row, box in enumerate(graph.line)}
    critical = [each for each in graph.arrows if each.critical_ns is not None]
    lanes = [
        (_BOX_WIDTH + 10, y + 23, " ".join(lane_label(catalog, graph.boxes[at].lane).split()[:2]))
        for at, (_, y) in corners.items()
    ]
    return _svg(graph, catalog, corners, critical, lanes, WIDTHS["phone"] + 10)


def _whole(graph: StepGraph, catalog: Catalog) -> Markup:
    """A column for each lane, the path's first; a box is below all that it waited for."""
    on_path = {graph.boxes[at].lane for at in graph.line}
    lanes = sorted(
        {box.lane for box in graph.boxes},
        key=lambda at: (at not in on_path, catalog.lanes[at].kind, at),
    )
    rows: list[int] = []
    for at in range(len(graph.boxes)):
        above = [rows[each.before] + 1 for each in graph.arrows if each.before < each.after == at]
        rows.append(max([*above, *rows[-1:]], default=0))
    corners = {
        at: (2 + lanes.index(box.lane) * _COLUMN, _TOP + rows[at] * _ROW)
        for at, box in enumerate(graph.boxes)
    }
    titles = [
        (2 + at * _COLUMN, 20, clipped(lane_label(catalog, x), 42)) for at, x in enumerate(lanes)
    ]
    return _svg(graph, catalog, corners, graph.arrows, titles, len(lanes) * _COLUMN + 40)


def _svg(
    graph: StepGraph,
    catalog: Catalog,
    corners: dict[int, tuple[int, int]],
    arrows: Sequence[Arrow],
    lanes: Sequence[tuple[int, int, str]],
    width: int,
) -> Markup:
    return fill(
        "graph.html",
        width=width,
        height=max((y for _, y in corners.values()), default=0) + _BOX_HEIGHT + 4,
        box_width=_BOX_WIDTH,
        box_height=_BOX_HEIGHT,
        lanes=lanes,
        boxes=[
            (*corner, box, _box_lines(graph, box, _BOX_NAME_LENGTH), _details(graph, at, catalog))
            for at, corner in corners.items()
            for box in [graph.boxes[at]]
        ],
        arrows=[
            (x, _arrow_label(x), *_route(corners[x.before], corners[x.after], corners.values()))
            for x in arrows
        ],
    )


def _details(graph: StepGraph, at: int, catalog: Catalog) -> list[str]:
    box = graph.boxes[at]
    several = f" in {box.count:,} events, named for the largest" if box.count > 1 else ""
    lines = [
        clipped(short_name(box.name)),
        f"{duration(box.busy_ns)}{several}, on {lane_label(catalog, box.lane)}",
    ]
    if box.critical_ns is not None:
        lines.append(f"On the critical path for {duration(box.critical_ns)}")
    for each in graph.arrows:
        if each.after == at and each.host:
            lines.append(f"After {duration(each.critical_ns)} in {clipped(each.host)}")
    return lines


def _route(
    start: tuple[int, int], end: tuple[int, int], corners: Iterable[tuple[int, int]]
) -> tuple[str, int, int, str]:
    """An arrow that passes behind no box: its SVG path, and the place and anchor of its label."""
    (x1, y1), (x2, y2) = start, end
    left, right = x2 + 24, x2 + _BOX_WIDTH - 24
    if x1 == x2 and y1 < y2 and not any(x == x1 and y1 < y < y2 for x, y in corners):
        return f"M{left} {y1 + _BOX_HEIGHT} V{y2}", left + 8, y2 - 10, "start"
    # Out of the side, along the gap between two lanes, and then along the gap above the box's row.
    x, out = (x1, -18) if x2 < x1 else (x1 + _BOX_WIDTH, 18)
    path = f"M{x} {y1 + _BOX_HEIGHT // 2} h{out} V{y2 - 20}"
    if x2 > x1:
        return f"{path} H{left - 12} V{y2}", left + 8, y2 - 6, "start"
    return f"{path} H{right} V{y2}", right - 8, y2 - 6, "end"
