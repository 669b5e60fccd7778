"""Runs the loader, which brings the agent into one process. agents/loader is the other side."""

import subprocess
import time

from janusmon.backends.installed import agent_path
from janusmon.capture.attach.lease import Lease
from janusmon.capture.attach.refusals import tracer_of, why_denied, why_not_loadable
from janusmon.model.errors import JanusError
from janusmon.model.text.names import printable

_TAKEN = "failed taken"
_TRIES = 3  # the agent of a janus that has just been killed takes a moment to leave
_TRACER_PATIENCE_S = 0.5  # py-spy comes and goes
_NO_SAFE_POINT = (
    "No thread of process {} came to a point where the agent could safely be loaded. "
    "It was left as it was; try again."
)
_UNSUITABLE = (
    "The agent cannot be loaded into process {}: that takes a program of this architecture that "
    "is linked dynamically to one copy of glibc 2.26 or later, with its threads. "
    "Start it under janus."
)


class Refusal(JanusError):
    """Why a process cannot be traced, and the remedy."""


def check(pid: int) -> None:
    """Raises what is known without touching the process."""
    deadline_s = time.monotonic() + _TRACER_PATIENCE_S
    while tracer_of(pid) and time.monotonic() < deadline_s:
        time.sleep(0.01)
    if reason := why_not_loadable(pid):
        raise Refusal(reason)


def load(pid: int, lease: Lease) -> None:
    """The process has joined the lease's run when this returns."""
    for tries_left in reversed(range(_TRIES)):
        check(pid)
        answer = _run_loader(pid, lease)
        if not answer or pid in lease.holders():
            return
        if answer != _TAKEN or not tries_left:
            raise Refusal(why_not_loadable(pid) or _explain(pid, answer))
        time.sleep(0.5)


def _run_loader(pid: int, lease: Lease) -> str:
    """Not by subprocess.run, which would kill it at Ctrl-C."""
    call = [str(agent_path("libjanus_attach.so")), "janus_attach_begin", lease.path]
    loader = subprocess.Popen(
        [agent_path("janus_loader"), str(pid), *call],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    answer = loader.communicate()[0].decode(errors="replace").strip()
    return answer or ("busy" if loader.returncode else "")


def _explain(pid: int, answer: str) -> str:
    word, _, detail = answer.partition(" ")
    if answer == _TAKEN:
        return f"Another janus is recording process {pid}. `janus attach` with no PID watches that."
    if word == "denied":
        return why_denied(pid)
    if word == "failed":
        return (
            f"The agent did not start in process {pid}: {printable(detail)}. Start it under janus."
        )
    return (_UNSUITABLE if word == "unsuitable" else _NO_SAFE_POINT).format(pid)
