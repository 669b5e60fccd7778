"""Opens files and folders as one run."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from janusmon.importers.formats import convert
from janusmon.importers.input import Input, OtherKind, UnknownKind, Unreadable
from janusmon.importers.neighbours import better_copy, tables_with
from janusmon.importers.summary import add_summaries
from janusmon.importers.target import Options
from janusmon.model.errors import JanusError
from janusmon.model.events import WORK
from janusmon.model.facts import Notice
from janusmon.model.units import OnProgress
from janusmon.recording.files import FileMedium
from janusmon.recording.reader import is_recording
from janusmon.session.conversions import convert_all
from janusmon.session.cycles import join_cycles
from janusmon.session.ranks import line_up
from janusmon.session.repeats import repeats
from janusmon.session.session import Session
from janusmon.store.part import OpenRecording
from janusmon.store.store import Store

OnFileProgress: TypeAlias = Callable[[str, float], None]
"""Told what is being worked on, and the share of it that is done."""

_YEAR_2001_NS = 10**18
_FAR_APART_NS = 600 * 10**9


class _Opened(NamedTuple):
    path: Path
    medium: FileMedium
    imported: bool


def open_files(
    paths: Sequence[Path],
    options: Options | None = None,
    report: OnFileProgress = lambda *_: None,
    joined_to: Sequence[Path] = (),
) -> Session:
    """Traces are converted to recordings in unlinked temporary files, so memory stays bounded.

    `joined_to` are read first, and are told by their content whatever the options say.
    """
    opener = _Opener(report)
    opened = [each for path in joined_to for each in opener.open(path, Options())]
    opener.convert_at_once(paths, options or Options())
    opened += [each for path in paths for each in opener.open(path, options or Options())]
    store = _store_of(opened)
    for notice in opener.notices:
        store.notify(notice)
    _join_summaries(store)
    _place_undated(store)
    line_up(store)
    _note_far_apart(store)
    recording = len(paths) == 1 and not joined_to and not any(each.imported for each in opened)
    read = [path for each in opened for path in tables_with(each.path)]
    return Session(store, paths[0] if recording else None, read)


def _store_of(opened: list[_Opened]) -> Store:
    """With each process once, however many of the files hold it."""
    store = Store()
    files = {store.add(each.medium): each for each in opened}
    foreign = {part for part, each in files.items() if each.imported and not _is_export(part)}
    if joined := join_cycles(store, foreign):
        media = ((each, joined.get(part, each.medium)) for part, each in files.items())
        return _store_of([each._replace(medium=medium) for each, medium in media if medium])
    if repeated := repeats(store, foreign):
        store = Store()  # a catalog cannot forget the processes and devices of a part
        for part, each in files.items():
            if part in repeated:
                store.notify(_in_place_of(files[repeated[part]].path, each.path))
            else:
                store.add(each.medium)
    store.set_extras_aside()
    return store


def _is_export(imported: OpenRecording) -> bool:
    """Of the traces, only janus's own name their clock."""
    return bool(imported.facts.info and imported.facts.info.boot)


def _in_place_of(kept: Path, repeat: Path) -> Notice:
    return Notice(f"{kept} was read in place of {repeat.name}.")


class _Opener:
    def __init__(self, report: OnFileProgress) -> None:
        self.notices: list[Notice] = []
        self._report = report
        self._seen: set[Path] = set()
        self._converted: dict[Path, FileMedium] = {}

    def convert_at_once(self, paths: Sequence[Path], options: Options) -> None:
        """Whatever fails here is tried again by `open`, which says why."""
        if options.workers < 2:
            return
        with suppress(OSError):
            found = [x for path in paths for x in (_files_in(path) if path.is_dir() else [path])]
            traces = [x for x in found if x.is_file() and x.suffix != ".janus"]
            traces = [x for x in traces if tables_with(x)[0] == x and not better_copy(x)]
            self._converted = convert_all(traces, options, partial(self._report, "Reading"))

    def open(self, path: Path, options: Options) -> list[_Opened]:
        if path.is_dir():
            return self._folder(path, options)
        try:
            return self._file(path, options)
        except Unreadable as error:
            raise JanusError(f"{path} {error}") from None

    def _folder(self, folder: Path, options: Options) -> list[_Opened]:
        opened: list[_Opened] = []
        passed: list[str] = []
        named: list[str] = []  # no traces, and so worth a word only if nothing else is
        for path in dict.fromkeys(tables_with(each)[0] for each in _files_in(folder)):
            if better := better_copy(path):
                self.notices.append(_in_place_of(better, path))
                continue
            try:
                opened += self._file(path, options)
            except Unreadable as error:
                if not isinstance(error, UnknownKind) or ".json" in path.suffixes:
                    passed.append(f"{path} {error}")
                elif isinstance(error, OtherKind):
                    named.append(f"{path} {error}")
        if not opened and (reasons := passed + named):
            raise JanusError(f"{folder} holds nothing that can be read: {reasons[0]}")
        if not opened:
            raise JanusError(f"{folder} holds no recording or trace")
        self.notices += [Notice(f"Left out: {reason}.", warning=True) for reason in passed]
        return opened

    def _file(self, path: Path, options: Options) -> list[_Opened]:
        try:
            if (resolved := path.resolve()) in self._seen:
                return []
            self._seen.update([resolved, *map(Path.resolve, tables_with(path))])
            if medium := self._converted.pop(path, None):
                return [_Opened(path, medium, imported=True)]
            return [_open(path, options, partial(self._report, f"Reading {path.name}"))]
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


def _join_summaries(store: Store) -> None:
    """Profiles of totals add up, but no timeline can hold them."""
    infos = {part: info for part in store.parts if (info := part.facts.info)}
    summaries = [info.reported for info in infos.values() if info.reported]
    if not summaries or len(infos) < 2:
        return
    reported = add_summaries(summaries)
    for part, info in infos.items():
        part.facts.info = replace(info, reported=reported)
    if store.extent(WORK):
        titles = ", ".join(info.title for info in infos.values() if info.reported)
        text = f"The totals leave out {titles}: a profile with no timeline cannot join one."
        store.notify(Notice(text, warning=True))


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


def _note_far_apart(store: Store) -> None:
    """Such files are most likely different runs, which a folder has collected."""
    parts = [part for part in store.parts if len(part.index)]
    if len({part.facts.info.key for part in parts if part.facts.info}) < 2:
        return
    starts_ns = np.sort([_start_ns(part) for part in parts])
    ends_ns = np.sort([part.times()[1].max() for part in parts])
    if (gap_ns := int((starts_ns[1:] - ends_ns[:-1]).max())) > _FAR_APART_NS:
        text = (
            f"The files are read as one run, but lie {timedelta(seconds=gap_ns // 10**9)} apart. "
            "For different runs, use `janus profile compare`."
        )
        store.notify(Notice(text, warning=True))


def _start_ns(part: OpenRecording) -> int:
    return int(part.times()[0].min())


def _is_dated(part: OpenRecording) -> bool:
    return part.facts.clock is not None or int(part.index["start_ns"].max()) > _YEAR_2001_NS
