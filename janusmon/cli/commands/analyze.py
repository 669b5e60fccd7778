"""`janus profile analyze`."""

from dataclasses import replace
from pathlib import Path

import click

from janusmon.analysis.analyze import analyze
from janusmon.analysis.baseline import baseline_of
from janusmon.cli.options.quantities import parse_peak
from janusmon.cli.options.reading import ReadOptions, files_argument, reading_options
from janusmon.cli.options.reporting import Reporting, reporting_options
from janusmon.model.hardware.peaks import DevicePeaks
from janusmon.report import formats
from janusmon.report.contents import profile
from janusmon.report.contents.topics import TOPICS
from janusmon.store.heap import keep_freed_pages


@click.command()
@files_argument
@click.option("--focus", type=click.Choice([*map(str, TOPICS)]), help="Go into one topic.")
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Report a regression against this run, and not against the start of the same one.",
)
@click.option("--peak-flops", metavar="X", help="Each device's peak FLOP/s, as 989e12 or 989T.")
@click.option("--peak-bandwidth", metavar="X", help="Its peak bytes a second, as 3.35TB/s.")
@reporting_options()
@reading_options
def command(
    files: tuple[Path, ...],
    focus: str | None,
    baseline: Path | None,
    peak_flops: str | None,
    peak_bandwidth: str | None,
    reporting: Reporting,
    reading: ReadOptions,
) -> None:
    """Say where the time went, and what fixing it would save.

    Each FILE is a recording, another profiler's trace, or a folder of them.
    """
    peaks = DevicePeaks.given(
        parse_peak("--peak-flops", peak_flops, "989T"),
        parse_peak("--peak-bandwidth", peak_bandwidth, "3.35TB/s"),
    )
    keep_freed_pages()
    reading = replace(reading, drawn=reporting.format == "html")
    usual = baseline_of(reading.open(baseline).store, baseline.name) if baseline else None
    store = reading.open(*files).store
    store.expect_passes()
    analysis = analyze(store, baseline=usual, peaks=peaks)
    reporting.write(formats.render(profile.report(analysis, focus), reporting.format, analysis))
