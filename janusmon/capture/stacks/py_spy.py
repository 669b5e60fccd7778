"""Runs py-spy, which only reads a process's memory. It is never asked for variables."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from janusmon.capture.attach.refusals import why_denied
from janusmon.capture.stacks.stamped_output import StampedOutput
from janusmon.model.python_frames import MAX_FRAME_DEPTH, name_frame

MISSING = "py-spy is not installed. `pip install 'janusmon[stacks]'` adds it."

_Output = TypeVar("_Output")
_PATIENCE_S = 10
_STOPPED = b"Stopped sampling"
_HOOK = "_janus_hook"
_MAPS_PYTHON = re.compile(rb"/(?:lib)?python\d[^/\n]*$|\.cpython-\d[^/\n]*$", re.MULTILINE)
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
_THREAD = re.compile(r"thread \((\w+)\)(?:: (.*))?", re.DOTALL)


class NoStacks(Exception):
    """Says why, and what to do, in one line."""


class NotPermitted(NoStacks):
    """The kernel does not let janus read the process."""


class PythonThread(NamedTuple):
    ident: int | str  # the system's id, where py-spy can tell it
    name: str


class DumpedThread(NamedTuple):
    thread: PythonThread
    frames: list[tuple[str, bool]]  # outermost first, each with whether it is a library's
    holds_gil: bool


class FramePiece(NamedTuple):
    start_ns: int
    end_ns: int
    depth: int
    name: str
    library: bool


class _Frame(Struct):
    filename: str
    line: int | None = None
    name: str = ""


class _Dumped(Struct):
    thread_id: int
    frames: list[_Frame]
    os_thread_id: int | None = None
    thread_name: str | None = None
    owns_gil: bool = False


class _Change(Struct):
    ph: str
    name: str
    tid: int
    ts: int
    args: _Frame


def find_py_spy() -> str | None:
    """Beside janus, whose folder need not be on the PATH, or else there."""
    return shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")


def reader_environment(collector_pid: int) -> dict[str, str]:
    """What has the hook admit the collector's py-spy, on a machine that would refuse it."""
    with suppress(OSError):
        if _YAMA.read_text().strip() == "1" and find_py_spy():
            return {"JANUS_READER": str(collector_pid)}
    return {}


def runs_python(pid: int) -> bool:
    """True also if that cannot be told, so that the refusal gets explained."""
    try:
        return bool(_MAPS_PYTHON.search(Path(f"/proc/{pid}/maps").read_bytes()))
    except OSError as error:
        return isinstance(error, PermissionError)


def dump(pid: int) -> list[DumpedThread]:
    """Every thread's stack, now."""
    with _start(pid, "dump", "--json") as process:
        threads = _decode(_finish(process, pid), list[_Dumped])
    found = []
    for each in threads:
        frames = [x for x in reversed(each.frames) if _HOOK not in x.filename][:MAX_FRAME_DEPTH]
        thread = _thread(pid, each.os_thread_id or hex(each.thread_id), each.thread_name)
        named = [name_frame(x.filename, x.line or 0, x.name) for x in frames]
        found += [DumpedThread(thread, named, each.owns_gil)] * bool(named)
    return found


class SpyRun:
    """py-spy sampling a process. It writes only as it ends, and ends by itself after `most_s`."""

    def __init__(self, pid: int, rate: int, most_s: int) -> None:
        self._pid = pid
        with ExitStack() as undo:
            self._file = undo.enter_context(os.fdopen(os.memfd_create("stacks"), "rb"))
            self._said = undo.enter_context(closing(StampedOutput()))
            self._launched_ns = time.monotonic_ns()
            with self._said.theirs as stdout:
                self._process = _start(
                    *(pid, "record", "--format=chrometrace", "--idle", "--threads"),
                    *(f"--rate={rate}", f"--duration={most_s}"),
                    f"--output=/dev/fd/{self._file.fileno()}",
                    descriptors=[self._file.fileno()],
                    stdout=stdout.fileno(),
                )
            undo.pop_all()

    def wait_until_sampling(self) -> None:
        if not self._said.wait(_PATIENCE_S):
            self.finish()
            raise NoStacks("py-spy ended before it began to sample.")

    def finish(self) -> dict[PythonThread, list[FramePiece]]:
        """Ends it, and gives each thread's frames on the monotonic clock."""
        with self._file, closing(self._said), self._process as process:
            said = list(self._said.take())  # or it might be waiting for room to say more
            stopped_ns = time.monotonic_ns() if process.poll() is None else 0
            process.send_signal(signal.SIGINT)
            _finish(process, self._pid)
            said += self._said.take()
            changes = _decode(self._file.read(), list[_Change])
        # Its times count from its own start, which it does not tell. But it ends the last frames
        # just after saying that it has stopped. The launch and the signal are milliseconds off.
        now_ns, last_ns = time.monotonic_ns(), 1000 * max((x.ts for x in changes), default=0)
        told_ns = [at_ns for at_ns, text in said if _STOPPED in text and at_ns < now_ns]
        origin_ns = max(self._launched_ns, max([stopped_ns, *told_ns]) - last_ns)
        found = defaultdict(list)
        for thread, piece in _pieces(changes, self._pid, origin_ns):
            found[thread].append(piece)
        return found


def _pieces(
    changes: list[_Change], pid: int, origin_ns: int
) -> Iterator[tuple[PythonThread, FramePiece]]:
    """Each stack's outermost entry names its thread. The hook's frames take up no level."""
    stacks: defaultdict[int, list[tuple[_Change, int]]] = defaultdict(list)
    for change in changes:
        stack = stacks[change.tid]
        if change.ph == "B":
            depth = stack[-1][1] + (_HOOK not in change.args.filename) if stack else -1
            stack.append((change, depth))
        elif change.ph == "E" and stack:
            begun, depth = stack.pop()
            root = _THREAD.fullmatch(stack[0][0].name) if stack else None
            if root and stack[-1][1] < depth < MAX_FRAME_DEPTH:
                named = name_frame(begun.args.filename, begun.args.line or 0, begun.name)
                start_ns, end_ns = origin_ns + 1000 * begun.ts, origin_ns + 1000 * change.ts
                thread = _thread(pid, int(root[1]) if root[1].isdecimal() else root[1], root[2])
                yield thread, FramePiece(start_ns, end_ns, depth, *named)


def _thread(pid: int, ident: int | str, name: str | None) -> PythonThread:
    """Before Python 3.11, the system's id is known only by stopping the thread."""
    is_main = name == "MainThread" or ident == pid
    return PythonThread(pid, "main") if is_main else PythonThread(ident, name or "")


def _start(
    pid: int, *arguments: str, descriptors: list[int] | None = None, stdout: int = subprocess.PIPE
) -> subprocess.Popen[bytes]:
    if (program := find_py_spy()) is None:
        raise NoStacks(MISSING)
    try:
        return subprocess.Popen(
            [program, *arguments, f"--pid={pid}", "--nonblocking", "--full-filenames"],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            pass_fds=descriptors or (),
        )
    except OSError as error:
        raise NoStacks(f"{program} does not start: {error.strerror}.") from None


def _finish(process: subprocess.Popen[bytes], pid: int) -> bytes:
    try:
        output, complaint = process.communicate(timeout=_PATIENCE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        raise NoStacks(f"py-spy gave no answer in {_PATIENCE_S} s.") from None
    if not process.returncode:
        return output
    said = complaint.decode(errors="replace").strip()
    if not re.search("permission denied|not permitted", said, re.IGNORECASE):
        why = said.partition("\n")[0].removeprefix("Error: ")[:200] or "it was killed"
        raise NoStacks(f"py-spy failed: {why.rstrip('.')}. A newer py-spy may know this Python.")
    raise NotPermitted(f"{why_denied(pid)} `janus run --with-stack` needs no permission.")


def _decode(output: bytes, shape: type[_Output]) -> _Output:
    try:
        return msgspec.json.decode(output, type=shape)
    except ValueError as error:
        raise NoStacks(f"py-spy wrote something that janus cannot read: {error}.") from None
