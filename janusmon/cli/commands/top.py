"""`janus top`: the machine's GPUs and programs, and a way into each."""

import io
from contextlib import redirect_stderr

import click

from janusmon.cli.options.viewing import Viewing, viewing_options
from janusmon.cli.running.with_ui import has_terminal
from janusmon.model.errors import JanusError, explained
from janusmon.session.machine import MachineWatch
from janusmon.tui.top.screen import TopScreen, WatchChoice
from janusmon.tui.top.tables import as_text

_PATIENCE_S = 20  # for a driver that is slow to start


@click.command()
@viewing_options
def command(viewing: Viewing) -> None:
    """List this machine's GPUs, the programs on them, and your janus runs and busy processes.

    Enter watches a run or, after asking, attaches to a process. With no terminal, this prints the
    list once.
    """
    watch = MachineWatch()
    if not has_terminal():
        click.echo(as_text(watch.settled(_PATIENCE_S)))
        return
    from janusmon.tui.top.app import choose

    screen = TopScreen(watch.state())
    while choice := choose(screen, watch, viewing.theme, viewing.ascii_only):
        watch.active.clear()
        screen.resume(_visit(choice, viewing))
        watch.active.set()


def _visit(choice: WatchChoice, viewing: Viewing) -> str:
    """Returns what there is to say afterwards, which the list would otherwise hide."""
    from janusmon.cli.options.capturing import default_capturing
    from janusmon.cli.running import attaching

    program, said = choice.program, io.StringIO()
    try:
        with redirect_stderr(said):
            if program.run is not None:
                attaching.watch_run(program.run.address, viewing)
            elif choice.trace:
                attaching.trace(program.pid, viewing, default_capturing())
            else:
                attaching.watch_gauges(program.pid, viewing)
    except JanusError as refusal:
        return str(refusal)
    except OSError as error:
        return explained(error)
    finally:
        click.echo(said.getvalue(), err=True, nl=False)
    return "\n".join(line.removeprefix("janus: ") for line in said.getvalue().splitlines())
