"""`janus view`: open recordings or traces in the UI."""

import sys
import time
from pathlib import Path

import click

from janusmon.cli.options.reading import (
    ReadOptions,
    allow_many_files,
    files_argument,
    reading_options,
)
from janusmon.cli.options.viewing import Viewing, viewing_options
from janusmon.model.errors import JanusError
from janusmon.model.text.names import printable
from janusmon.session.follow import FollowedSession

_WAIT_S = 0.1


@click.command()
@files_argument
@click.option("--follow", is_flag=True, help="Keep reading recordings that are being written.")
@reading_options
@viewing_options
def command(files: tuple[Path, ...], follow: bool, reading: ReadOptions, viewing: Viewing) -> None:
    """Open recordings, other profilers' traces, or folders of them, as one run."""
    if not sys.stdout.isatty():
        raise JanusError("view needs a terminal; `janus profile analyze` writes a report")
    viewing.show(_followed(files, viewing) if follow else reading.open(*files))


def _followed(files: tuple[Path, ...], viewing: Viewing) -> FollowedSession:
    """Once there is something to show. The job may still be in a queue."""
    allow_many_files()
    session = FollowedSession(files)
    session.poll()
    if not session.store.parts and not session.refused:
        where = printable(", ".join(map(str, files)))
        click.echo(f"Waiting for a recording in {where}. Ctrl-C gives up.", err=True)
        viewing.preload()
    while not session.store.parts:
        if session.refused:
            raise JanusError(f"cannot follow {session.refused[0]}")
        time.sleep(_WAIT_S)
        session.poll()
    return session
