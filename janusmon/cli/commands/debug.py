"""`janus debug streams`, `memory` and `graph`."""

import shutil
import sys
from pathlib import Path

import click

from janusmon.analysis.analyze import analyze
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.waiting.step_graph import choose_step, step_graph
from janusmon.cli.options.inputs import files_read
from janusmon.cli.options.reading import ReadOptions, files_argument, reading_options
from janusmon.cli.options.reporting import Reporting, reporting_options
from janusmon.importers.dumps.flight_recorder import dump_files, read_dumps
from janusmon.model.errors import JanusError
from janusmon.report import formats
from janusmon.report.contents import graph as drawing
from janusmon.report.contents import streams as topics
from janusmon.report.contents.memory import MemoryReport
from janusmon.report.drawing import charts, plots
from janusmon.report.formats import html
from janusmon.store.store import Store

_MEMORY_FORMATS = (*formats.FORMATS, "svg")
_GRAPH_FORMATS = "dot", "html"
_TEXT_WIDTHS = 60, 100, 200  # least, with no terminal, most


@click.group()
def command() -> None:
    """Look into streams, memory and dependencies."""


@command.command()
@click.argument("files", metavar="FILE...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--timeline", is_flag=True, help="Draw each thread and stream.")
@click.option("--bottleneck-analysis", is_flag=True, help="Say who waits for whom.")
@click.option("--detect-deadlocks", is_flag=True, help="Say what never finished, and why.")
@click.option(
    "--flight-recorder",
    type=click.Path(path_type=Path),
    metavar="FILE_OR_FOLDER",
    help="Say which rank hung, from the dumps of PyTorch's flight recorder. Needs no FILE.",
)
@reporting_options()
@reading_options
def streams(
    files: tuple[Path, ...],
    timeline: bool,
    bottleneck_analysis: bool,
    detect_deadlocks: bool,
    flight_recorder: Path | None,
    reporting: Reporting,
    reading: ReadOptions,
) -> None:
    """Show lanes, waits and hangs. With no choice among them, shows all three."""
    found = []
    if flight_recorder:
        dumps = dump_files(flight_recorder)
        files_read().extend(dumps.values())
        groups, faults = read_dumps(dumps)
        found.append(topics.flight_recorder(groups, len(dumps), faults))
    if not files:
        if not found or timeline or bottleneck_analysis:
            raise click.UsageError("Missing argument 'FILE...'.")
        reporting.write(formats.render(topics.report(None, found), reporting.format))
        return
    store = reading.open(*files).store
    if not (timeline or bottleneck_analysis or detect_deadlocks):
        timeline = bottleneck_analysis = detect_deadlocks = True
    loaded = LoadedWindow.load(store)
    if timeline and reporting.format != "html":
        least, usual, most = _TEXT_WIDTHS
        columns = shutil.get_terminal_size((usual, 0)).columns
        found.append(topics.lanes(store, min(max(columns, least), most)))
    if bottleneck_analysis:
        found.append(topics.bottlenecks(loaded))
    if detect_deadlocks:
        found.append(topics.deadlocks(loaded))
    report = topics.report(store, found)
    if reporting.format == "html":
        text = html.page(
            report, html.timeline_section(store, loaded.window, loaded.steps) * timeline
        )
    else:
        text = formats.render(report, reporting.format)
    reporting.write(text)


@command.command()
@files_argument
@click.option("--track-transfers", is_flag=True, help="Trace each copy to the code that made it.")
@click.option("--visualize", is_flag=True, help="Plot memory in use over time.")
@reporting_options(_MEMORY_FORMATS, "text; with --visualize and no terminal, svg")
@reading_options
def memory(
    files: tuple[Path, ...],
    track_transfers: bool,
    visualize: bool,
    reporting: Reporting,
    reading: ReadOptions,
) -> None:
    """Show allocations, their peak, and copies."""
    piped = not reporting.said and not sys.stdout.isatty()
    format = "svg" if visualize and piped else reporting.format
    found = MemoryReport(analyze(reading.open(*files).store), track_transfers)
    report = found.report(with_bars=visualize and format != "html")
    drawn = found.charts() if visualize or format in ("svg", "html") else []
    picture = charts.svg_file(drawn, None if drawn else "The run recorded no use of memory.")
    if format == "svg":
        text = picture
    elif format == "html":
        text = html.page(
            report, [plots.PageSection("Over time", [plots.figure(drawn)])] if drawn else []
        )
    else:
        report.data.update({"svg": picture} if visualize else {})
        text = formats.render(report, format)
    reporting.write(text)


@command.command()
@files_argument
@click.option("--step", type=int, metavar="N", help="Default: the step of median length.")
@click.option("--rank", type=int, metavar="N", help="Default: the one that finishes the step last.")
@click.option(
    "--max-nodes",
    type=click.IntRange(10, 2000),
    default=80,
    metavar="N",
    help="Fold the least important nodes together until about this many are left. Default: 80.",
)
@reporting_options(_GRAPH_FORMATS, "dot")
@reading_options
def graph(
    files: tuple[Path, ...],
    step: int | None,
    rank: int | None,
    max_nodes: int,
    reporting: Reporting,
    reading: ReadOptions,
) -> None:
    """Draw one step's dependencies and its critical path."""
    store = reading.open(*files).store
    loaded, window, which = choose_step(store, _sources_of(store, rank), step)
    found, title = step_graph(loaded, window, max_nodes), f"{store.title}: {which}"
    if reporting.format == "html":
        text = html.page(drawing.report(found, title), drawing.drawn(found, store.catalog))
    else:
        text = drawing.dot(found, title, store.catalog)
    reporting.write(text)


def _sources_of(store: Store, rank: int | None) -> list[int] | None:
    if rank is None:
        return None
    sources = [at for at, source in enumerate(store.catalog.sources) if source.rank == rank]
    if not sources:
        raise JanusError(f"the run has no rank {rank}")
    return sources
