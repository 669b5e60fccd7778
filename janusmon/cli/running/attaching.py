"""Watches a process that janus did not start: its gauges, or with the agent loaded into it."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from janusmon.backends import backends
from janusmon.capture.attach.family import TracedFamily, choose, has_loaded
from janusmon.capture.attach.loading import Refusal
from janusmon.capture.launcher.collector_process import CollectorProcess
from janusmon.capture.launcher.environment import launcher_rank
from janusmon.capture.launcher.foreground import Foreground
from janusmon.capture.processes import is_running
from janusmon.capture.settings import Settings
from janusmon.cli.options.capturing import Capturing
from janusmon.cli.options.viewing import Viewing
from janusmon.cli.running.headless import print_status_lines, print_summary, report_outputs, say
from janusmon.cli.running.launching import PreparedRun, Program, prepare
from janusmon.cli.running.with_ui import has_terminal
from janusmon.model.errors import JanusError
from janusmon.model.facts import Notice
from janusmon.model.metrics import ALL_GAUGES, Metric
from janusmon.model.text.names import printable
from janusmon.session.live import LiveSession

_STATUS_INTERVAL_NS = 1_000_000_000
_GAUGES = tuple(metric for metric in Metric if metric in ALL_GAUGES)
_UNTRACED = (
    "janus did not start this process, so it has gauges but no kernels. "
    "`janus attach {} --trace` loads the agent into it."
)
_UNALIGNED = (
    "Each rank counts steps from when janus joined it, so under --max-overhead the ranks may trace "
    "different steps. Their costs then add up, and fewer collectives are matched."
)
_UNSEEN = (
    "janus joined a program that was running, so it does not see NVTX ranges, warp events, "
    "process groups, waits for requests, the allocations and ranges that had begun, or the kernels "
    "of {}. Start the program under janus for those."
)


def watch_run(address: Path, viewing: Viewing) -> None:
    with closing(LiveSession(address)) as session:
        if has_terminal():
            viewing.show(session)
        else:
            print_status_lines(session, _STATUS_INTERVAL_NS, threading.Event())


def watch_gauges(pid: int, viewing: Viewing) -> None:
    """This does not touch the process."""
    settings = Settings(
        title=_describe(pid).title,
        metrics=_GAUGES,
        notices=(Notice(_UNTRACED.format(pid), warning=True),),
        owns_program=False,
    )
    with closing(CollectorProcess(settings)) as collector:
        collector.wait_until_ready()
        collector.started(pid)
        watch_run(collector.view_socket, viewing)


def trace(pid: int, viewing: Viewing, capturing: Capturing, duration_ns: int | None = None) -> int:
    """Load the agent, and watch and record until the user or the duration ends it.

    Returns janus's status. A process that cannot be traced has its gauges recorded.
    """
    has_ui = has_terminal() and not capturing.status_lines
    with ExitStack() as stack:
        caught = [] if has_ui else stack.enter_context(_noting_signals())
        run, family = _begin(pid, capturing, viewing if has_ui else None, stack)
        session = stack.enter_context(closing(LiveSession(run.collector.view_socket)))
        with _until_detached(pid, run, family, duration_ns, caught) as over:
            if has_ui:
                viewing.show(session)
            else:
                interval_ns = capturing.interval_ns if capturing.status_lines else None
                at_once = [each.text for each in run.notices]
                print_status_lines(session, interval_ns or _STATUS_INTERVAL_NS, over, at_once)
        session.close()
        report_outputs(run, None if has_ui else partial(print_summary, run, Foreground()))
    return -caught[0] if caught else 0


def _begin(
    pid: int, capturing: Capturing, viewing: Viewing | None, stack: ExitStack
) -> tuple[PreparedRun, TracedFamily | None]:
    program = _describe(pid)
    start = partial(prepare, with_log=False, meanwhile=viewing.preload if viewing else None)
    try:
        with ExitStack() as undo:
            chosen = choose(pid)
            run = undo.enter_context(start(program.noting(_caveats(chosen, capturing)), capturing))
            # The rest were the program's already, and PYTHONPATH may be of any length.
            settings = dict(run.environment.items() - (program.environment or {}).items())
            settings.pop("PYTHONPATH", None)
            family = TracedFamily(pid, settings, run.collector.warn)
            undo.callback(family.detach)
            family.attach(chosen)
            run.announce(pid)
            stack.enter_context(undo.pop_all())
            return run, family
    except Refusal as refusal:
        notice = Notice(f"The program is not traced. {refusal}", warning=True)
    run = stack.enter_context(start(_describe(pid).noting([notice]), capturing.only(_GAUGES)))
    run.announce(pid)
    return run, None


def _describe(pid: int) -> Program:
    """Its environment says where its CUPTI may be, and which rank it is. It is not recorded."""
    try:
        if not 0 < pid < 1 << 31 or not is_running(pid):
            raise psutil.NoSuchProcess(0)
        process = psutil.Process(pid)
        name = process.name()
    except psutil.Error:
        raise JanusError(f"there is no process {pid}") from None
    command, environment = name, {}
    with suppress(psutil.Error, IndexError):
        found = process.environ().items()
        environment = {key: each for key, each in found if not _is_ours(key, each)}
        command = process.cmdline()[0]
        command = os.path.join(process.cwd(), command) if "/" in command else command
    return Program([command], printable(f"{name} ({pid})"), environment, is_running=True)


def _is_ours(name: str, value: str) -> bool:
    """It may have been started by a janus that is gone."""
    return name.startswith("JANUS_") or "/libjanus" in value


def _caveats(pids: list[int], capturing: Capturing) -> list[Notice]:
    *others, last = [each.title for each in backends() if each.title and not each.late_start]
    notices = [Notice(_UNSEEN.format(f"{', '.join(others)} or {last}"))]
    for late in filter(None, (each.late_start for each in backends())):
        if any(has_loaded(pid, [late.library]) for pid in pids):
            notices.append(Notice(late.caution))
    if capturing.max_overhead and any(map(_is_rank, pids)):
        notices.append(Notice(_UNALIGNED, warning=True))
    return notices


def _is_rank(pid: int) -> bool:
    with suppress(psutil.Error):
        return launcher_rank(psutil.Process(pid).environ()) is not None
    return False


@contextmanager
def _until_detached(
    pid: int,
    run: PreparedRun,
    family: TracedFamily | None,
    duration_ns: int | None,
    caught: list[int],
) -> Iterator[threading.Event]:
    """Gives an event that is set when the tracing is to end, by either side."""
    over = threading.Event()
    deadline_ns = time.monotonic_ns() + duration_ns if duration_ns else None
    staying: set[int] = set()

    def supervise() -> None:
        while not over.wait(0.02) and is_running(pid) and run.collector.is_running():
            if caught or (deadline_ns and time.monotonic_ns() >= deadline_ns):
                break
        staying.update(family.detach() if family else ())
        run.collector.let_end()
        over.set()

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield over
    finally:
        over.set()
        supervisor.join()
    for each in sorted(staying):
        say(f"process {each} has not answered; its tracing ends when it next runs")


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """So that Ctrl-C or SIGTERM leaves a whole recording. A second one ends janus at once."""
    caught: list[int] = []
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def note(number: int, _frame: object) -> None:
        caught.append(number)
        signal.signal(number, signal.SIG_DFL)

    try:
        for number, handler in before.items():
            if handler != signal.SIG_IGN:
                signal.signal(number, note)
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
