"""The report of `janus debug graph`: a step's dependencies as DOT, or drawn for a page."""

from collections.abc import Iterator

from markupsafe import Markup

from janusmon.analysis.common.labels import lane_label
from janusmon.analysis.waiting.critical_path import CriticalPath, Spent
from janusmon.analysis.waiting.dependencies import Link
from janusmon.analysis.waiting.step_graph import Arrow, Box, StepGraph
from janusmon.model.catalog import Catalog
from janusmon.model.names import printable, short_name
from janusmon.model.shortening import among
from janusmon.model.units import duration, percent
from janusmon.report.document import Report, Section, Table, Unit
from janusmon.report.drawing.plots import BudgetShare, PageSection, split_bars
from janusmon.report.drawing.templating import clipped, fill

_CRITICAL = 'color="#c62f3e", penwidth=2.5'
_DOT_NAME_LENGTH = 60
_BOX_WIDTH, _BOX_HEIGHT, _COLUMN, _ROW, _TOP = 256, 38, 330, 66, 36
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
    return [PageSection("Graph", [*blocks, _svg(graph, catalog)])]


def _svg(graph: StepGraph, catalog: Catalog) -> Markup:
    """A column for each lane; time runs down, and a box is below all that it waited for."""
    lanes = sorted({box.lane for box in graph.boxes}, key=lambda at: (catalog.lanes[at].kind, at))
    rows: list[int] = []
    for at in range(len(graph.boxes)):
        above = [rows[each.before] + 1 for each in graph.arrows if each.before < each.after == at]
        rows.append(max([*above, *rows[-1:]], default=0))
    corners = [
        (2 + lanes.index(box.lane) * _COLUMN, _TOP + row * _ROW)
        for box, row in zip(graph.boxes, rows, strict=True)
    ]
    return fill(
        "graph.html",
        width=len(lanes) * _COLUMN + 40,
        height=_TOP + (rows[-1] + 1) * _ROW,
        box_width=_BOX_WIDTH,
        box_height=_BOX_HEIGHT,
        lanes=[
            (2 + at * _COLUMN, clipped(lane_label(catalog, x), 42)) for at, x in enumerate(lanes)
        ],
        boxes=[
            (*corner, box, clipped(box.name, 400), _box_lines(graph, box, _BOX_NAME_LENGTH))
            for corner, box in zip(corners, graph.boxes, strict=True)
        ],
        arrows=[
            (each, _arrow_label(each), *_curve(corners[each.before], corners[each.after]))
            for each in graph.arrows
        ],
    )


def _curve(start: tuple[int, int], end: tuple[int, int]) -> tuple[str, int, int, str]:
    """An arrow between two boxes: its SVG path, and the place and anchor of its label."""
    (x1, y1), (x2, y2) = start, end
    if x1 == x2:
        x = x1 + 24
        return f"M{x} {y1 + _BOX_HEIGHT} V{y2}", x + 8, y2 - 10, "start"
    rightward = x2 > x1
    x1, x2 = (x1 + _BOX_WIDTH, x2) if rightward else (x1, x2 + _BOX_WIDTH)
    y1, y2, bend = y1 + _BOX_HEIGHT // 2, y2 + _BOX_HEIGHT // 2, 50 if rightward else -50
    path = f"M{x1} {y1} C{x1 + bend} {y1} {x2 - bend} {y2} {x2} {y2}"
    return path, x2 - bend // 5, y2 + 16, "end" if rightward else "start"
