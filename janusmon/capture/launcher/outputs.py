"""Chooses and creates a live run's files before anything starts."""

import os
import re
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from janusmon.capture.output.segments import prepare_folder, segments_in
from janusmon.model.errors import AlreadyExists, JanusError
from janusmon.recording.files import create, log_path, refuse_input


@dataclass(frozen=True, slots=True)
class Outputs:
    recording: Path
    log: Path | None
    trace: Path | None  # a Chrome trace, to be written from the recording at the end

    def discard(self) -> None:
        """Remove the files of a run whose program never started."""
        if self.recording.is_dir():
            prepare_folder(self.recording, force=True)
            self.recording.resolve().rmdir()
        for path in (self.recording, self.log):
            if path and path.is_file():
                path.unlink()


def expand(pattern: str, rank: int | None) -> Path:
    """Fill in %h (host), %r (rank, or 0) and %% in an output's name."""
    values = {"%h": socket.gethostname(), "%r": str(rank or 0), "%%": "%"}
    path = Path(re.sub("%[hr%]", lambda found: values[found[0]], pattern))
    if re.search("%[hr]", pattern):  # the ranks start together, so none can make it beforehand
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise JanusError(f"cannot write {path}: {error.strerror}") from None
    return path


def prepare_default(program: str, segmented: bool, with_log: bool) -> Outputs:
    name = "_".join(re.findall(r"[\w.+-]+", Path(program).name.removesuffix(".py")))[:64]
    stem = f"janus-{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for number in count(1):
        path = Path(f"{stem}.janus" if number == 1 else f"{stem}-{number}.janus")
        try:
            return prepare(path, segmented, with_log, force=False)
        except JanusError:
            if not (os.path.lexists(path) or os.path.lexists(log_path(path))):
                raise
    raise AssertionError


def prepare(
    path: Path, segmented: bool, with_log: bool, force: bool, inputs: Sequence[Path] = ()
) -> Outputs:
    trace = path if path.name.endswith((".json", ".json.gz")) else None
    if trace:
        path = path.with_name(path.name.removesuffix(".gz").removesuffix(".json") + ".janus")
    if not path.name:
        raise JanusError(f"cannot write {path}: it is a folder")
    log = log_path(path) if with_log else None
    for replaced in filter(None, (path, *segments_in(path), trace, log)):
        refuse_input(replaced, inputs)
    for other in filter(None, (trace, log)):
        if os.path.isdir(other):
            raise JanusError(f"cannot write {other}: it is a folder")
        if os.path.lexists(other) and not force:
            raise AlreadyExists(other)
    if segmented or (force and os.path.isdir(path) and path.suffix == ".janus"):
        prepare_folder(path, force)
        if not segmented:
            path.resolve().rmdir()
    if not segmented:
        if os.path.exists(path) and not path.is_file():
            raise JanusError(f"cannot write {path}: it is not a regular file")
        create(path, force).close()
    if log:
        create(log, force).close()
    return Outputs(path.absolute(), log and log.absolute(), trace and trace.absolute())


def holds_data(recording: Path) -> bool:
    """Whether a recording, or the folder of its segments, is there and is not empty."""
    try:
        files = segments_in(recording) if recording.is_dir() else [recording]
        return any(file.stat().st_size for file in files)
    except OSError:
        return False
