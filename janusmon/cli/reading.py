"""The arguments of every command that reads files."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from janusmon.session.files import open_files
from janusmon.session.session import Session

files_argument = click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)


@dataclass(frozen=True)
class Reading:
    """How the user asked for files to be read."""

    def open(self, *paths: Path) -> Session:
        return open_files(paths)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them to the command as `reading`."""

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> Any:
        return command(reading=Reading(), **arguments)

    return with_reading
