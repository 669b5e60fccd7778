"""The command tree, and the exit rules. Commands load on first use, so that help is instant."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click
from click.shell_completion import CompletionItem

from janusmon.capture.launcher.inherited import inherited
from janusmon.model.errors import JanusError, explained
from janusmon.model.text.names import printable, users_pattern

EXIT_BAD_INPUT = 2
_EXIT_BROKEN_PIPE = 128 + signal.SIGPIPE
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


@contextmanager
def _loading() -> Iterator[None]:
    """Modules are never garbage. Going through them would slow the start and the exit.

    As NumPy loads, its BLAS starts a spinning thread for each core, which janus has no use for.
    """
    gc.disable()
    os.putenv(_BLAS_THREADS, "1")
    try:
        yield
    finally:
        if _BLAS_THREADS in os.environ:
            os.putenv(_BLAS_THREADS, os.environ[_BLAS_THREADS])
        else:
            os.unsetenv(_BLAS_THREADS)
        gc.freeze()
        gc.enable()


class _LazyGroup(click.Group):
    """Each summarised name is the `command` of the module `janusmon.cli.commands.<name>`."""

    def __init__(self, name: str, summaries: dict[str, str], **settings: Any) -> None:
        super().__init__(name, **settings)
        self._summaries = summaries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._summaries and cmd_name not in self.commands:
            with _loading():
                module = importlib.import_module(f"janusmon.cli.commands.{cmd_name}")
            self.add_command(module.command, cmd_name)
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which reads as a failed gate
            return _EXIT_BROKEN_PIPE

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [
            CompletionItem(name, help=summary)
            for name, summary in self._summaries.items()
            if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)


_profile = _LazyGroup(
    "profile",
    {
        "analyze": "Say where the time went, and what fixing it would save.",
        "steps": "List every step, with its length and budget.",
        "compare": "Show what changed between two runs; can fail a CI job.",
        "export": "Write a run for Perfetto, HolisticTraceAnalysis or a data frame.",
        "import": "Convert other profilers' traces to a recording.",
    },
    help="Analyse, compare and convert recordings and traces.",
)

janus = _LazyGroup(
    "janus",
    {
        "monitor": "Run a program and watch its kernels live.",
        "run": "Run a program and record it, with no UI.",
        "attach": "Watch a run that is already going.",
        "top": "List this machine's GPUs and programs, and pick one to watch.",
        "view": "Open recordings or traces in the UI.",
        "replay": "Play a recording or trace at its recorded pace.",
        "profile": "Analyse, compare and convert recordings and traces.",
        "debug": "Look into streams, memory and dependencies.",
        "demo": "Watch a small real pipeline on this machine.",
        "doctor": "Check what will work here, and how to fix the rest.",
    },
    help="A live terminal monitor for GPU programs.\n\nStart with: janus monitor python train.py",
    commands=[_profile],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(package_name="janusmon")(janus)


def main() -> NoReturn:
    """A command's status is a return code: a negative one is the signal that janus dies of."""
    status = _run()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status to 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if status < 0:
        from janusmon.capture.launcher.foreground import die_of

        die_of(-status)
    sys.exit(status)


def _run() -> int:
    try:
        inherited()
        users_pattern()
        status: int | None = janus.main(prog_name="janus", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return EXIT_BAD_INPUT
    except click.ClickException as error:
        return _refuse(" ".join(error.format_message().split()), EXIT_BAD_INPUT)
    except JanusError as error:
        return _refuse(str(error), error.exit_status)
    except (click.Abort, KeyboardInterrupt):
        return -signal.SIGINT
    except BrokenPipeError:
        return _EXIT_BROKEN_PIPE
    except OSError as error:
        return _refuse(explained(error), EXIT_BAD_INPUT)
    return status or 0


def _refuse(message: str, status: int) -> int:
    with suppress(OSError):
        click.echo(f"janus: {printable(message)}", err=True)
    return status
