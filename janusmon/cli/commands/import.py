"""janus profile import"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from janusmon.cli.options.inputs import files_read
from janusmon.cli.options.progress import progress_bar
from janusmon.cli.options.reading import ReadOptions, files_argument, reading_options
from janusmon.cli.options.writing import output_options, say_notices
from janusmon.exporters.destination import check_free, writing
from janusmon.exporters.formats import WRITERS, named_format
from janusmon.exporters.recording import write_recording
from janusmon.importers.formats import FORMATS
from janusmon.model.text.names import printable


@click.command()
@files_argument
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS),
    metavar="FORMAT",
    help="The same as --input-format.",
)
@click.option(
    "--merge-with",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A recording or trace to join the traces to. It is left as it is.",
)
@output_options
@reading_options
def command(
    files: tuple[Path, ...],
    format_name: str | None,
    merge_with: tuple[Path, ...],
    output: Path,
    force: bool,
    reading: ReadOptions,
) -> None:
    """Convert other profilers' traces to one recording, which is small and opens at once.

    An output that ends in .json, .csv or .parquet is in that format, as `export` writes it.
    """
    check_free(output, force, files + merge_with)
    reading = replace(reading, input_format=reading.input_format or format_name)
    store = reading.open(*files, joined_to=merge_with).store
    check_free(output, force, files_read())
    write = WRITERS.get(named_format(output) or "", write_recording)
    with progress_bar() as report, writing(output, force) as file:
        write(store, file, partial(report, f"Writing {output.name}"))
    say_notices(store)
    click.echo(printable(f"janus: wrote {store.estimate():,} events to {output}"), err=True)
