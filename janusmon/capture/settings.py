"""What the launcher tells the collector. Paths are bytes, since they need not be UTF-8."""

import signal

from msgspec import Struct

from janusmon.model.facts import Notice
from janusmon.model.metrics import METRICS

READY = b"ready"
DONE = b"done"  # followed by why recording stopped early, if it did
MAX_MESSAGE_BYTES = 1 << 17

# The collector gives the bookkeeper a turn with one of these. The rows of a lasting turn are for
# the file of the ledger, since a segment has been finished and will be deleted some day.
PASSING, LASTING = b"p", b"l"
# A scheduler sends these to every process of a job.
JOB_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2


class Settings(Struct, frozen=True):
    title: str
    path: bytes | None = None  # an empty file, or folder with `keep_bytes`; None records nothing
    keep_bytes: int | None = None
    log: bytes | None = None
    metrics: tuple[str, ...] = METRICS
    interval_ns: int = 100_000_000
    switches: dict[str, bool | str] = {}  # those of the backends
    rank: int | None = None
    notices: tuple[Notice, ...] = ()
    owns_program: bool = True  # it may be stopped, and is recorded even if the launcher goes
    dumps_stacks: bool = False  # py-spy reads a process that has joined whenever it stands still
    samples_stacks: bool = False  # it reads the program and its descendants all the time
    attached: bool = False  # it was running already
    afterwards: tuple[bytes, ...] = ()  # a command to run once the recording is whole
    bookkeeper: tuple[bytes, ...] = ()  # its command, less the viewers' socket


class News(Struct, omit_defaults=True):
    """From the program's parent, as JSON."""

    pid: int | None = None
    returncode: int | None = None  # negative for a signal
    warning: str | None = None
