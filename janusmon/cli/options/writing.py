"""The options and closing lines of the commands that convert files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from janusmon.model.text.names import printable
from janusmon.store.store import Store


def output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options `output` and `force`."""
    output = click.option(
        "--output",
        "-o",
        required=True,
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Where to write; - is stdout. A name that ends in .gz is compressed.",
    )
    force = click.option("--force", is_flag=True, help="Replace the output if it exists.")
    return output(force(command))


def say_notices(store: Store) -> None:
    """What was assumed, and what was lost."""
    quality = store.quality()
    lines = [notice.text for notice in store.notices]
    if quality.skipped:
        lines.append(f"{quality.skipped:,} event(s) could not be read.")
    if quality.untimed:
        lines.append(f"{quality.untimed:,} event(s) had no usable times.")
    for line in lines:
        click.echo(f"janus: {printable(line)}", err=True)
