"""Runs a program with no UI: optional status lines while it runs, and a summary after."""

import os
import shlex
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import click

from janusmon.capture.launcher.foreground import Foreground
from janusmon.capture.launcher.outputs import holds_data
from janusmon.cli.options.capturing import Capturing
from janusmon.cli.running.launching import PreparedRun, Program, prepare
from janusmon.model.text.names import printable
from janusmon.session.live import LiveSession
from janusmon.session.session import Session


def say(text: str) -> None:
    """One line of janus's own on stderr. A closed stderr must not change the exit status."""
    with suppress(OSError):
        click.echo(f"janus: {printable(text)}", err=True)


def shown_path(path: Path) -> str:
    """A path as the user could type it."""
    with suppress(OSError, ValueError):  # the current folder is gone, or does not hold it
        path = path.relative_to(Path.cwd())
    return shlex.quote(str(path))


def run_headless(program: Program, capturing: Capturing) -> int:
    """The program's return code, negative for a signal."""
    foreground = Foreground()
    with prepare(program, capturing, with_log=False) as launch:
        with _status_lines(launch, capturing):
            returncode = foreground.run(launch.command, launch.environment, launch.announce)
        launch.collector.exited(returncode)
        report_outputs(launch, partial(print_summary, launch, foreground))
    return -signal.SIGINT if foreground.interrupted else returncode


@contextmanager
def _status_lines(launch: PreparedRun, capturing: Capturing) -> Iterator[None]:
    if not capturing.status_lines:
        for notice in launch.notices:
            say(notice.text)
        yield
        return
    ended = threading.Event()
    with closing(LiveSession(launch.collector.view_socket)) as session:
        reporter = threading.Thread(
            target=print_status_lines, args=[session, capturing.interval_ns, ended]
        )
        reporter.start()
        try:
            yield
        finally:
            ended.set()
            reporter.join()


def print_status_lines(
    session: Session, interval_ns: int, ended: threading.Event, at_once: Sequence[str] = ()
) -> None:
    """A line every interval, until the run or `ended` says to stop."""
    for text in at_once:
        say(text)
    from janusmon.session.status import StatusLines

    lines = StatusLines(session, at_once)
    while session.store.live and not ended.wait(interval_ns / 1e9):
        for line in lines.next():
            say(line)


def report_outputs(launch: PreparedRun, summarise: Callable[[], None] | None = None) -> None:
    """Wait for the recording of a program that has ended, and say where it is."""
    files, collector = launch.outputs, launch.collector
    if not collector.wait_until_done():
        say(f"the collector stopped early ({collector.complaint()}); the recording ends there")
    if summarise and holds_data(files.recording):
        summarise()
    if collector.why_stopped:
        say(collector.why_stopped)
    if files.trace and os.path.exists(files.trace):
        say(f"wrote the trace {shown_path(files.trace)}")
    elif files.trace:
        say(f"could not write {shown_path(files.trace)} ({collector.complaint()})")
    if holds_data(files.recording):
        say(f"recorded; open it with: janus view {shown_path(files.recording)}")
    else:
        fate = "is empty" if os.path.exists(files.recording) else "was moved or deleted"
        say(f"there is no recording to open: {shown_path(files.recording)} {fate}")


def print_summary(launch: PreparedRun, foreground: Foreground) -> None:
    """The program's exit status matters more, so a failure here does not change it."""
    try:
        with ExitStack() as restore:
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, foreground.interrupt))
            from janusmon.session.closing import closing_summary

            text = closing_summary(launch.outputs.recording, already_said=launch.notices)
    except (Exception, KeyboardInterrupt) as error:
        say(f"no summary: {str(error) or 'interrupted'}")
    else:
        with suppress(OSError):
            click.echo(text, err=True, nl=False)
