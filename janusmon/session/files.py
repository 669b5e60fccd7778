"""Opens files and folders as one run."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from janusmon.importers.formats import NSYS_SUFFIXES, convert
from janusmon.importers.input import Input, OnProgress, UnknownKind, Unreadable
from janusmon.importers.target import Options
from janusmon.model.errors import JanusError
from janusmon.model.facts import Notice
from janusmon.recording.files import FileMedium
from janusmon.recording.reader import is_recording
from janusmon.session.ranks import line_up
from janusmon.session.session import Session
from janusmon.store.part import Part
from janusmon.store.store import Store

Report: TypeAlias = Callable[[str, float], None]
"""Told what is being worked on, and the share of it that is done."""

_YEAR_2001_NS = 10**18


class _Opened(NamedTuple):
    path: Path
    medium: FileMedium
    imported: bool


def open_files(
    paths: Sequence[Path], options: Options | None = None, report: Report = lambda *_: None
) -> Session:
    """Traces are converted to recordings in unlinked temporary files, so memory stays bounded."""
    store = Store()
    opener = _Opener(store, options or Options(), report)
    opened = [each for path in paths for each in opener.open(path)]
    for each in opened:
        store.add(each.medium)
    _place_undated(store)
    line_up(store)
    recording = len(paths) == 1 and not any(each.imported for each in opened)
    return Session(store, paths[0] if recording else None)


class _Opener:
    def __init__(self, store: Store, options: Options, report: Report) -> None:
        self._store = store
        self._options = options
        self._report = report
        self._seen: set[Path] = set()

    def open(self, path: Path) -> list[_Opened]:
        if path.is_dir():
            return self._folder(path)
        try:
            return self._file(path)
        except Unreadable as error:
            raise JanusError(f"{path} {error}") from None

    def _folder(self, folder: Path) -> list[_Opened]:
        opened: list[_Opened] = []
        passed: list[str] = []
        for path in _files_in(folder):
            if better := _better_copy(path):
                self._store.notify(Notice(f"{better} was read in place of {path.name}."))
                continue
            try:
                opened += self._file(path)
            except Unreadable as error:
                if not isinstance(error, UnknownKind) or ".json" in path.suffixes:
                    passed.append(f"{path} {error}")
        if not opened and passed:
            raise JanusError(f"{folder} holds nothing that can be read: {passed[0]}")
        if not opened:
            raise JanusError(f"{folder} holds no recording or trace")
        for reason in passed:
            self._store.notify(Notice(f"Left out: {reason}.", warning=True))
        return opened

    def _file(self, path: Path) -> list[_Opened]:
        try:
            if (resolved := path.resolve()) in self._seen:
                return []
            self._seen.add(resolved)
            return [_open(path, self._options, partial(self._report, f"Reading {path.name}"))]
        except (OSError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise JanusError(f"cannot read {path}: {reason}") from None


def _open(path: Path, options: Options, on_progress: OnProgress) -> _Opened:
    with path.open("rb") as file:
        source = Input(path, file, on_progress)
        if is_recording(source.head):
            with source.on_disk() as plain:
                return _Opened(path, FileMedium.open(plain), imported=False)
        output = tempfile.TemporaryFile()  # noqa: SIM115
        medium = FileMedium(output)
        convert(source, output, options)
        output.flush()
        return _Opened(path, medium, imported=True)


def _files_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    )


def _better_copy(path: Path) -> Path | None:
    """A neighbour that holds the same run, which would otherwise count twice."""
    plain = path.name.removesuffix(".gz")
    others = [plain, f"{plain.removesuffix('.json')}.janus"]
    if path.suffix in NSYS_SUFFIXES:
        others.append(f"{path.stem}.sqlite")
    if plain.endswith(".trace.json"):
        others.append(f"{plain.removesuffix('trace.json')}xplane.pb")
    neighbours = [path.parent / name for name in others if name]
    if plain == "perfetto_trace.json":
        neighbours += path.parent.glob("*.xplane.pb")
    return next((other for other in neighbours if other != path and other.is_file()), None)


def _place_undated(store: Store) -> None:
    """A trace that has no wall time would lie decades from one that has."""
    starts = {part: _start_ns(part) for part in store.parts if len(part.index)}
    dated = [part for part in starts if _is_dated(part)]
    undated = [part for part in starts if part not in dated]
    if dated and undated:
        move_ns = min(map(starts.__getitem__, dated)) - min(map(starts.__getitem__, undated))
        for part in undated:
            store.shift(part, part.renumbering.shift_ns + move_ns)
            title = part.facts.info.title if part.facts.info else "A file"
            store.notify(Notice(f"{title} has no wall time, so it is placed at the run's start."))


def _start_ns(part: Part) -> int:
    return int(part.times()[0].min())


def _is_dated(part: Part) -> bool:
    return part.facts.clock is not None or int(part.index["start_ns"].max()) > _YEAR_2001_NS
