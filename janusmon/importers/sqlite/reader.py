"""Tells the databases apart by their tables."""

import shlex
from contextlib import closing, suppress
from pathlib import Path

from janusmon.importers.input import Input, UnknownKind
from janusmon.importers.sqlite.database import Database
from janusmon.importers.sqlite.nsys import Nsys
from janusmon.importers.sqlite.nvprof import Nvprof
from janusmon.importers.sqlite.rocpd import Rocpd, rocpd_suffixes
from janusmon.importers.sqlite.rpd import Rpd
from janusmon.importers.target import ImportWriter, Options


def read_sqlite(source: Input, target: ImportWriter, _: Options) -> None:
    target.api = "cuda"
    _note_log(source.path, target)
    with source.on_disk() as path, closing(Database(path, target)) as database:
        if "StringIds" in database.tables:
            Nsys(database, target).read()
        elif "StringTable" in database.tables:
            Nvprof(database, target).read()
        elif "rocpd_op" in database.tables:
            Rpd(database, target).read()
        elif suffixes := rocpd_suffixes(database):
            for suffix in suffixes:
                Rocpd(database, target, suffix).read()
        else:
            raise UnknownKind(
                "is an SQLite database, but not one of Nsight Systems, nvprof, rocprofv3 or "
                "rocmProfileData"
            )
    target.auditor.may_lack_calls = target.cut or source.cut


def _note_log(path: Path, target: ImportWriter) -> None:
    """SQLite reads a write-ahead log only by writing beside it, which janus never does."""
    with suppress(OSError):
        if (log := Path(f"{path.resolve()}-wal")).stat().st_size:
            target.cut = True
            target.notify(
                f"{log.name} holds records that were not read. Once the profiler has ended, move "
                f"them into the database with: sqlite3 {shlex.quote(str(path))} "
                "'PRAGMA wal_checkpoint(TRUNCATE)'",
                warning=True,
            )
