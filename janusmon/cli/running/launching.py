"""Everything between a command line and a running collector."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from janusmon.backends import backends
from janusmon.backends.interpreter import own_python
from janusmon.backends.protocol import Tracing
from janusmon.capture.launcher import outputs
from janusmon.capture.launcher.collector_process import CollectorProcess
from janusmon.capture.launcher.environment import agent_environment, launcher_rank
from janusmon.capture.launcher.outputs import Outputs
from janusmon.capture.launcher.program import resolve, with_interpreter
from janusmon.capture.launcher.pytorch import hook_environment
from janusmon.capture.settings import Settings
from janusmon.capture.stacks.py_spy import reader_environment
from janusmon.cli.options.capturing import Capturing
from janusmon.cli.options.inputs import files_read
from janusmon.model.errors import CannotStart, explained
from janusmon.model.facts import Notice
from janusmon.model.metrics import Metric
from janusmon.model.text.masking import command_title
from janusmon.model.text.names import printable

_BOOKKEEPER = "janusmon.session.bookkeeper"


@dataclass(frozen=True)
class Program:
    """What to run."""

    words: Sequence[str]
    name: str | None = None  # for the title and the recording, if not the words themselves
    environment: Mapping[str, str] | None = None
    notices: Sequence[Notice] = ()
    is_running: bool = False  # already, so `environment` is the whole of its own

    def noting(self, notices: Sequence[Notice]) -> "Program":
        return replace(self, notices=notices)

    @property
    def title(self) -> str:
        """The program's folder is left out, since the status line has little room."""
        words = [os.path.basename(self.words[0]), *self.words[1:]]
        return self.name or command_title(words)


@dataclass(frozen=True)
class PreparedRun:
    """A collector that is ready, and how to start the program so that it joins."""

    command: list[str]
    environment: dict[str, str]
    collector: CollectorProcess
    outputs: Outputs
    notices: Sequence[Notice]
    keep_outputs: Callable[[], object]  # to be called once the program has started

    def announce(self, pid: int) -> None:
        self.keep_outputs()
        self.collector.started(pid)


@contextmanager
def prepare(
    program: Program,
    capturing: Capturing,
    with_log: bool,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[PreparedRun]:
    """Refuses what it must before anything starts. Leaves no file if nothing does.

    `meanwhile` is called while the collector starts.
    """
    with _own_failures(), ExitStack() as cleanup:
        command = list(program.words) if program.is_running else resolve(program.words)
        environment, notices = _environment(command, program, capturing)
        rank = launcher_rank(environment)
        serve_metrics = _listen_for_scrapes(capturing.prometheus) if capturing.prometheus else None
        files = _prepare_outputs(program, capturing, rank, with_log)
        unstarted = cleanup.enter_context(ExitStack())
        unstarted.callback(files.discard)
        reads_stacks = Metric.HOST in capturing.metrics
        settings = Settings(
            title=program.title if capturing.title is None else printable(capturing.title),
            path=os.fsencode(files.recording),
            keep_bytes=capturing.keep_bytes,
            log=os.fsencode(files.log) if files.log else None,
            metrics=capturing.metrics,
            interval_ns=capturing.interval_ns,
            switches=capturing.switches,
            rank=rank,
            notices=tuple(notices),
            dumps_stacks=reads_stacks,
            samples_stacks=reads_stacks and program.is_running and not capturing.with_stack,
            owns_program=not program.is_running,
            attached=program.is_running,
            afterwards=_export_command(files),
            bookkeeper=tuple(map(os.fsencode, [*own_python(), "-m", _BOOKKEEPER])),
        )
        collector = cleanup.enter_context(closing(CollectorProcess(settings)))
        if meanwhile:
            meanwhile()
        collector.wait_until_ready()
        if serve_metrics:
            serve_metrics(collector.view_socket)
        if reads_stacks and not program.is_running:
            environment |= reader_environment(collector.pid)
        environment["JANUS_SOCKET"] = str(collector.agent_socket)
        yield PreparedRun(command, environment, collector, files, notices, unstarted.pop_all)


@contextmanager
def _own_failures() -> Iterator[None]:
    """Such as too low a limit on open files."""
    try:
        yield
    except OSError as error:
        raise CannotStart(f"cannot start: {explained(error)}") from None


def _listen_for_scrapes(address: str) -> Callable[[Path], None]:
    from janusmon.session import metrics  # an HTTP server is slow to import

    return partial(metrics.serve, metrics.listen(address))


def _environment(
    command: list[str], program: Program, capturing: Capturing
) -> tuple[dict[str, str], list[Notice]]:
    # A running program gets only janus's own settings from here, such as JANUS_CUPTI.
    passed_on = [name for name in os.environ if not program.is_running or name[:6] == "JANUS_"]
    environment = {name: os.environ[name] for name in passed_on} | dict(program.environment or {})
    added, notices = agent_environment(environment, capturing.metrics, capturing.max_overhead)
    environment |= added
    tracing = Tracing(with_interpreter(command), capturing.metrics, capturing.switches)
    for backend in backends():
        if backend.late_start or not program.is_running:
            notices += backend.inject(environment, tracing)
    hook_options = {
        "with_stack": capturing.with_stack,
        "record_shapes": capturing.record_shapes,
        "profile_memory": capturing.profile_memory,
    }
    if Metric.OPS in capturing.metrics or any(hook_options.values()):
        environment |= hook_environment(environment, **hook_options)
    return environment, [*program.notices, *notices]


def _prepare_outputs(
    program: Program, capturing: Capturing, rank: int | None, with_log: bool
) -> Outputs:
    segmented = capturing.keep_bytes is not None
    if capturing.output is None:
        return outputs.prepare_default(program.name or program.words[0], segmented, with_log)
    path = outputs.expand(capturing.output, rank)
    inputs = [*files_read(), *map(Path, program.words[:2])]  # a baseline; the program or script
    return outputs.prepare(path, segmented, with_log, capturing.force, inputs)


def _export_command(files: Outputs) -> tuple[bytes, ...]:
    """The collector runs this, so the trace is written even if janus has been closed."""
    if files.trace is None:
        return ()
    export = ["profile", "export", "--format=chrome-trace", "--force", f"--output={files.trace}"]
    words = [*own_python(), "-m", "janusmon", *export, str(files.recording)]
    return tuple(map(os.fsencode, words))
