"""The options of every command that opens the UI."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from janusmon.cli.options.reading import ReadOptions
from janusmon.session.session import Session
from janusmon.tui.theme import DEFAULT_THEME, Theme, load_theme


@dataclass(frozen=True)
class Viewing:
    """How the user asked for a run to be shown."""

    theme: Theme
    ascii_only: bool
    baseline: Session | None

    def preload(self) -> None:
        """Do the slow part of `show` now, at a moment when there is nothing else to do."""
        importlib.import_module("janusmon.tui.app")

    def show(self, session: Session) -> None:
        """Run the UI until the user quits. It may have asked the program to stop."""
        from janusmon.tui.app import show

        show(session, self.theme, self.ascii_only, self.baseline)


def _locale_is_utf8() -> bool:
    """Python writes UTF-8 in the C locale too (PEP 540), so its encoding does not tell."""
    chosen = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_CTYPE", "LANG"))), None)
    return chosen not in ("C", "POSIX") and "utf" in (sys.stdout.encoding or "").lower()


def viewing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them to the command as `viewing`.

    Below `reading_options`, the baseline is read as the other files are.
    """

    @click.option(
        "--theme",
        default=DEFAULT_THEME,
        envvar="JANUS_THEME",
        metavar="NAME|FILE",
        help="dark (the default), light, colorblind, or your own TOML file.",
    )
    @click.option("--ascii", "ascii_only", is_flag=True, help="Draw with ASCII characters only.")
    @click.option(
        "--baseline",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="An earlier recording or trace to compare with.",
    )
    @functools.wraps(command)
    def with_viewing(theme: str, ascii_only: bool, baseline: Path | None, **arguments: Any) -> Any:
        reading = arguments.get("reading", ReadOptions())
        earlier = reading.open(baseline) if baseline else None
        ascii_only = ascii_only or not _locale_is_utf8()
        return command(viewing=Viewing(load_theme(theme), ascii_only, earlier), **arguments)

    return with_viewing
