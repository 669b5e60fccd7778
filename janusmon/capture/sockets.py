"""The sockets of this user's runs, in a folder that nobody else can enter."""

import os
import socket
import stat
from pathlib import Path

from janusmon.model.errors import CannotStart

_VIEWERS = ".sock"
_AGENTS = ".agent"


def runtime_folder() -> Path:
    # XDG_RUNTIME_DIR is removed at logout, and a run must outlive a dropped SSH link.
    folder = Path(os.environ.get("JANUS_RUNTIME_DIR") or f"/tmp/janusmon-{os.geteuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        reason = f"cannot make {folder}: {error.strerror}"
        raise CannotStart(f"{reason}; set JANUS_RUNTIME_DIR to another folder") from None
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise CannotStart(f"{folder} is not private to you; set JANUS_RUNTIME_DIR to one that is")
    return folder.absolute()


def new_addresses() -> tuple[Path, Path]:
    """Where a run that this process launches will listen for viewers, and for agents."""
    stem = runtime_folder() / f"{os.getpid()}-{os.urandom(2).hex()}"
    return stem.with_suffix(_VIEWERS), stem.with_suffix(_AGENTS)


def launcher_pid(address: Path) -> int | None:
    pid = address.stem.partition("-")[0]
    return int(pid) if pid.isdecimal() else None


def view_socket_of(agent_socket: Path) -> Path:
    return agent_socket.with_suffix(_VIEWERS)


def listen(path: Path, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, kind)
    try:
        listener.bind(os.fspath(path))
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        listener.close()
        raise CannotStart(f"cannot listen at {path}: {error.strerror or error}") from None
    return listener


def live_runs() -> list[Path]:
    """The viewer sockets that answer. Those that a killed collector left are removed."""
    found = []
    for path in sorted(runtime_folder().glob(f"*{_VIEWERS}")):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(os.fspath(path))
                found.append(path)
            except ConnectionRefusedError:
                # The agents' socket is made second, so this is not a run that is just starting.
                if path.with_suffix(_AGENTS).exists():
                    path.unlink(missing_ok=True)
                    path.with_suffix(_AGENTS).unlink(missing_ok=True)
            except OSError:
                continue
    return found
