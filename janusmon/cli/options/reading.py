"""The arguments of every command that reads files."""

import gc
import os
import resource
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from janusmon.cli.options.bundling import bundle
from janusmon.cli.options.inputs import files_read
from janusmon.cli.options.progress import progress_bar
from janusmon.importers.chrome.times import UNIT_NS
from janusmon.importers.formats import FORMATS
from janusmon.importers.target import Options
from janusmon.session.files import open_files
from janusmon.session.session import Session

_MAX_WORKERS = 8

files_argument = click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)


def allow_many_files() -> None:
    """Each file stays open, and a job can have more ranks than the usual soft limit."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


@dataclass(frozen=True)
class ReadOptions(Options):
    """How the user asked for files to be read."""

    @classmethod
    def of(cls, input_format: str | None, time_unit: str | None) -> "ReadOptions":
        return cls(input_format, time_unit, min(len(os.sched_getaffinity(0)), _MAX_WORKERS))

    def open(self, *paths: Path, joined_to: Sequence[Path] = ()) -> Session:
        allow_many_files()
        with progress_bar() as report:
            session = open_files(paths, self, report, joined_to)
        gc.collect()  # a reader's caches refer to it, and so outlive it
        files_read().extend(session.files)
        return session


reading_options = bundle(
    "reading",
    ReadOptions.of,
    click.option(
        "--input-format",
        type=click.Choice(FORMATS),
        metavar="FORMAT",
        help=f"What the traces are, if their content does not say: {', '.join(FORMATS)}.",
    ),
    click.option(
        "--time-unit",
        type=click.Choice(list(UNIT_NS)),
        help="The unit of a Chrome trace's times, if it is not microseconds.",
    ),
)
