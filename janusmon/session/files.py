"""Opens files and folders as one run."""

from collections.abc import Sequence
from pathlib import Path

from janusmon.model.errors import JanusError
from janusmon.recording.files import FileMedium
from janusmon.recording.reader import is_recording
from janusmon.session.session import Session
from janusmon.store.store import Store


def open_files(paths: Sequence[Path]) -> Session:
    store = Store()
    for path in paths:
        for file in sorted(path.glob("*.janus")) if path.is_dir() else [path]:
            medium = FileMedium.open(file)
            if not is_recording(medium.read(0, 1 << 16)):
                raise JanusError(f"{file} is not a janus recording")
            store.add(medium)
    return Session(store, paths[0] if len(paths) == 1 else None)
