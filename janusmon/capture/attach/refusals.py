"""Says from /proc why a process cannot be traced, and what to do about it.

The kernel gives one error for nearly every cause. Each answer here is whole sentences.
"""

import grp
import os
import pwd
from contextlib import suppress
from pathlib import Path

from janusmon.model.text.names import printable

PROC = Path("/proc")

_CAP_SYS_PTRACE = 1 << 19
_START_IT = "Start it under janus"
_YAMA = {
    "1": "This machine lets a process look only into its own descendants "
    f"(kernel.yama.ptrace_scope is 1). {_START_IT}, or have the program call "
    "prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY), or ask an administrator to set "
    "kernel.yama.ptrace_scope=0, which loosens the whole machine.",
    "2": "On this machine it takes CAP_SYS_PTRACE to look into a process "
    f"(kernel.yama.ptrace_scope is 2). {_START_IT}.",
    "3": "On this machine nothing can look into a process until it is rebooted "
    f"(kernel.yama.ptrace_scope is 3). {_START_IT}.",
}


def why_denied(pid: int, proc: Path = PROC) -> str:
    """Why the kernel has just refused to let janus trace the process, or read its memory."""
    status = _status(proc / str(pid))
    return (
        _ended(pid, status)
        or _anothers(pid, status, proc)
        or _another_group(pid, status, proc)
        or _forbids_debuggers(pid, status, proc)
        or _yama(proc)
        or _in_a_container(pid, proc)
        or f"A seccomp, AppArmor or SELinux policy forbids looking into process {pid}. "
        f"{_START_IT}, or if this is a container, give it the capability SYS_PTRACE."
    )


def why_not_loadable(pid: int, proc: Path = PROC) -> str | None:
    """Why the agent must not be loaded into the process, as far as is known without trying."""
    status = _status(proc / str(pid))
    return (
        _ended(pid, status)
        or _stopped(pid, status)
        or _traced(pid, proc)
        or _anothers(pid, status, proc)
        or _in_a_container(pid, proc)
        or _filtered(pid, status, proc)
    )


def tracer_of(pid: int, proc: Path = PROC) -> int:
    """The pid of the debugger that has the process, or 0."""
    return int(_status(proc / str(pid)).get("TracerPid", 0))


def _status(folder: Path) -> dict[str, str]:
    try:
        lines = (folder / "status").read_text(errors="replace").split("\n")
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def _ended(pid: int, status: dict[str, str]) -> str | None:
    # A main thread that has called pthread_exit is a zombie while the others run on.
    if not status or (status["State"][0] in "ZX" and int(status["Threads"]) <= 1):
        return f"Process {pid} has ended."
    return None


def _stopped(pid: int, status: dict[str, str]) -> str | None:
    if status["State"][0] == "T":
        return f"Process {pid} is stopped. `kill -CONT {pid}` resumes it."
    return None


def _traced(pid: int, proc: Path) -> str | None:
    if not (tracer := tracer_of(pid, proc)):
        return None
    name = printable(_status(proc / str(tracer)).get("Name", "another program"))
    return f"Process {pid} is being traced by {name} ({tracer}). Try again when that has let go."


def _uid(status: dict[str, str]) -> int:
    """The effective one."""
    return int(status["Uid"].split()[1])


def _anothers(pid: int, status: dict[str, str], proc: Path) -> str | None:
    if (uid := _uid(status)) == _uid(_status(proc / "self")):
        return None
    user = f"#{uid}"
    with suppress(KeyError):
        user = printable(pwd.getpwuid(uid).pw_name)
    return f"Process {pid} belongs to {user}. Run janus as that user; plain sudo will not do."


def _another_group(pid: int, status: dict[str, str], proc: Path) -> str | None:
    """As after `newgrp`. The kernel wants the real groups to agree too."""
    own = _status(proc / "self")
    if (gid := status["Gid"].split()[0]) == own["Gid"].split()[0] or _may_trace_all(own):
        return None
    group = f"#{gid}"
    with suppress(KeyError):
        group = printable(grp.getgrgid(int(gid)).gr_name)
    return f"Process {pid} runs under the group {group}. Run janus under it too, as with `newgrp`."


def _may_trace_all(status: dict[str, str]) -> bool:
    return bool(int(status.get("CapEff", "0"), 16) & _CAP_SYS_PTRACE)


def _forbids_debuggers(pid: int, status: dict[str, str], proc: Path) -> str | None:
    """The kernel then gives its files to root."""
    with suppress(OSError):
        if (proc / str(pid) / "status").stat().st_uid != _uid(status):
            return f"Process {pid} forbids debuggers, or has changed its privileges. {_START_IT}."
    return None


def _yama(proc: Path) -> str | None:
    try:
        level = (proc / "sys/kernel/yama/ptrace_scope").read_text().strip()
    except OSError:
        return None
    is_exempt = _may_trace_all(_status(proc / "self"))
    return None if is_exempt and level != "3" else _YAMA.get(level)


def _in_a_container(pid: int, proc: Path) -> str | None:
    for kind, name in (("mnt", "mount"), ("pid", "pid")):
        with suppress(OSError):
            if os.readlink(proc / f"{pid}/ns/{kind}") != os.readlink(proc / f"self/ns/{kind}"):
                return (
                    f"Process {pid} is in another {name} namespace, as in a container. "
                    "Run janus inside that container."
                )
    return None


def _filtered(pid: int, status: dict[str, str], proc: Path) -> str | None:
    """A filter that janus is under too, such as a container's, has let janus itself run."""
    own = _status(proc / "self")
    strict = status.get("Seccomp") == "1"
    if strict or any(
        int(status.get(key, 0)) > int(own.get(key, 0)) for key in ("Seccomp", "Seccomp_filters")
    ):
        return (
            f"Process {pid} has a seccomp filter of its own, which might kill it for a system "
            f"call that the agent makes. {_START_IT}."
        )
    return None
