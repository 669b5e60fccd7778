"""janus attach"""

from contextlib import closing, suppress
from pathlib import Path

import click
import psutil

from janusmon.capture import sockets
from janusmon.cli.options.capturing import Capturing, capturing_options, default_capturing
from janusmon.cli.options.quantities import parse_duration
from janusmon.cli.options.viewing import Viewing, viewing_options
from janusmon.cli.running import attaching
from janusmon.model.errors import JanusError
from janusmon.recording.messages import Poll, PollReply
from janusmon.session.live import Connection


@click.command()
@click.argument("target", metavar="[PID|SOCKET]", required=False)
@click.option(
    "--trace",
    is_flag=True,
    help="Load the agent into a process that janus did not start, and record it. "
    "-o and --duration imply this, and the options down to --prometheus need it.",
)
@click.option(
    "--duration",
    "duration_ns",
    metavar="TIME",
    type=parse_duration,
    help="Detach after this long, such as 30s. Default: when you quit.",
)
@capturing_options
@viewing_options
def command(
    target: str | None, trace: bool, duration_ns: int | None, capturing: Capturing, viewing: Viewing
) -> int:
    """Watch a run that is already going; with no argument, your only one.

    PID is the program's, one of its children's, or that of the janus that started it. Any other
    process gets its gauges only, unless you pass --trace. With no terminal, this prints a status
    line every second.
    """
    has_options = duration_ns is not None or capturing != default_capturing()
    trace = trace or duration_ns is not None or capturing.output is not None
    if has_options and not trace:
        raise JanusError("the options that say what to record need --trace")
    if target is None or not target.isdecimal():
        if trace:
            raise JanusError("--trace, --duration and -o need the PID of a process")
        attaching.watch_run(_only_run() if target is None else Path(target), viewing)
    elif address := _run_of(int(target)):
        if has_options:
            raise JanusError(f"janus is recording {target} already; run: janus attach {target}")
        attaching.watch_run(address, viewing)
    elif trace:
        return attaching.trace(int(target), viewing, capturing, duration_ns)
    else:
        attaching.watch_gauges(int(target), viewing)
    return 0


def _runs() -> dict[Path, int | None]:
    """The pid of the program behind each socket that answers."""
    found = {}
    for address in sockets.live_runs():
        with suppress(JanusError), closing(Connection(address, patience_s=5)) as connection:
            if status := connection.ask(Poll(), PollReply):
                found[address] = status.pid
    return found


def _only_run() -> Path:
    runs = _runs()
    if not runs:
        raise JanusError("no run is going; start one with `janus monitor PROGRAM`, or give a PID")
    if len(runs) > 1:
        choices = ", ".join(str(pid or address) for address, pid in runs.items())
        raise JanusError(f"{len(runs)} runs are going; attach to one of: {choices}")
    return next(iter(runs))


def _run_of(pid: int) -> Path | None:
    family = [pid]
    with suppress(psutil.Error, OverflowError):
        family += [parent.pid for parent in psutil.Process(pid).parents()]
    for address, program in _runs().items():
        if program in family or sockets.launcher_pid(address) == pid:
            return address
    return None
