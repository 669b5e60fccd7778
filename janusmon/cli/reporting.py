"""The options and output of every command that writes a report."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from janusmon.model.errors import JanusError
from janusmon.recording.files import create

_FORMAT_OF_SUFFIX = {".json": "json", ".md": "markdown", ".csv": "csv", ".html": "html"}


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `output` and `force`."""
    output = click.option(
        "--output",
        "-o",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE",
        help="Write to this file, and not to standard output.",
    )
    force = click.option("--force", is_flag=True, help="Replace the output file if it exists.")
    return output(force(command))


def chosen_format(format: str | None, output: Path | None) -> str:
    """The format asked for, else the one that the output's name implies, else text."""
    return format or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", "text")


def write(text: str, output: Path | None, force: bool) -> None:
    if output is None:
        sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
        return
    try:
        with create(output, force) as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise JanusError(f"cannot write {output}: {error.strerror}") from None
