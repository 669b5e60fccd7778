"""A progress bar on stderr, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from janusmon.model.text.names import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_S = 0.5


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function that takes a description and the share done. Draws only on a terminal."""
    due = time.monotonic() + _QUIET_S
    with ExitStack() as undo:
        started = cache(lambda: undo.enter_context(_new_bar()))

        def report(description: str, share: float) -> None:
            if time.monotonic() >= due and sys.stderr.isatty():
                bar = started()
                bar.update(bar.task_ids[0], description=printable(description), completed=share)

        yield report


def _new_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=1)
    return bar
