"""janus doctor"""

from collections.abc import Iterator, Sequence

import click
import msgspec

from janusmon.api.peaks import Peaks, measure_peaks
from janusmon.backends.installed import agent_path
from janusmon.doctor.examination import FEATURES, Examination, examine
from janusmon.model import units
from janusmon.model.text.names import printable
from janusmon.report.drawing.aligned import aligned

_COLOURS = {"ok": "green", "absent": None, "problem": "red"}
_LABELS = {feature.key: feature.label for feature in FEATURES}


@click.command()
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text")
@click.option(
    "--self-test",
    is_flag=True,
    help="Record a small known workload on each device; exit with 1 if any is captured wrongly.",
)
@click.option("--peaks", is_flag=True, help="Measure each device's highest rates.")
@click.option("--include-dir", is_flag=True, help="Print the folder of the C and CUDA headers.")
def command(style: str, self_test: bool, peaks: bool, include_dir: bool) -> int:
    """Say what was found on this machine, what will work, and how to fix what will not."""
    if include_dir:
        click.echo(agent_path("include"))
        return 0
    examination = examine(self_test)
    measured = list(measure_peaks()) if peaks else []
    if style == "json":
        document = {"schema": 1, **msgspec.structs.asdict(examination), "peaks": measured}
        click.echo(msgspec.json.format(msgspec.json.encode(document)))
    else:
        click.echo("\n".join([*_lines(examination), *_peak_lines(measured)]))
    return int(examination.failed_self_test)


def _lines(examination: Examination) -> Iterator[str]:
    rows = []
    for check in examination.checks:
        rows.append([check.status, check.topic, printable(check.found)])
        rows += [["", "", f"fix: {printable(check.fix)}"]] if check.fix else []
    for (status, *_), line in zip(rows, aligned(rows), strict=True):
        yield click.style(status, fg=_COLOURS.get(status)) + line.removeprefix(status)
    yield ""
    for heading, wanted in (("Will work", True), ("Will not", False)):
        if names := [_LABELS[key] for key, works in examination.works.items() if works == wanted]:
            yield f"{heading}: {', '.join(names)}."


def _peak_lines(measured: Sequence[Peaks]) -> Iterator[str]:
    for peaks in measured:
        yield f"\n{printable(peaks.device)} ({peaks.api})"
        if peaks.problem:
            yield f"  not measured: {printable(peaks.problem)}"
        if peaks.flops_per_s:
            yield f"  float32      {peaks.flops_per_s / 1e9:,.1f} GFLOP/s"
        rates = {
            "memory": peaks.bytes_per_s,
            "to device": peaks.to_device_bytes_per_s,
            "from device": peaks.from_device_bytes_per_s,
        }
        yield from (f"  {name:<11}  {units.size(rate)}/s" for name, rate in rates.items() if rate)
