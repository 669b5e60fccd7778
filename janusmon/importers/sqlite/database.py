"""A profiler's database, whose tables and columns vary by version."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from janusmon.importers.input import Unreadable
from janusmon.importers.target import ImportWriter

RowBatch: TypeAlias = dict[str, tuple[int, ...]]

_BATCH_ROWS = 1 << 13
_ROW_BYTES = 80  # roughly, for the progress bar


class Database:
    def __init__(self, path: Path, target: ImportWriter) -> None:
        self._target = target
        self._size_bytes = path.stat().st_size
        self._rows_read = 0
        self._connection = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)
        self._connection.text_factory = lambda data: data.decode(errors="replace")
        try:
            # Without this, SQLite opens no part of a file that is shorter than its header says.
            self._connection.execute("PRAGMA writable_schema = ON")
            query = "SELECT name FROM sqlite_master WHERE type = 'table'"
            self.tables = {name for (name,) in self._connection.execute(query)}
            (page_bytes,) = self._connection.execute("PRAGMA page_size").fetchone()
        except (sqlite3.Error, UnicodeError) as error:
            self.close()
            raise Unreadable(f"is a cut or damaged database: {error}") from None
        with path.open("rb") as file:
            pages = int.from_bytes(file.read(32)[28:], "big")
        target.cut |= pages * page_bytes > self._size_bytes

    def close(self) -> None:
        self._connection.close()

    def rows(self, table: str, columns: str) -> Iterator[Any]:
        """The rows of a table, if there is one. See `_select` for `columns`."""
        for batch in self._select(table, columns):
            yield from batch

    def batches(self, table: str, columns: str) -> Iterator[RowBatch]:
        """Columns of integers, each under the first of its names."""
        names = [column.split("|")[0] for column in columns.split()]
        for batch in self._select(table, columns):
            yield dict(zip(names, zip(*batch, strict=True), strict=True))

    def joined(self, table: str, key: str, other: str, other_key: str, columns: str) -> str:
        """A view of a table with those of another's columns that exist, as `joined_NAME`."""
        view = f"joined_{len(self.tables)}"
        try:
            ours, theirs = (self._columns(x) if x in self.tables else () for x in (table, other))
            if key not in ours or other_key not in theirs:
                return table
            added = "".join(f", b.{x} AS joined_{x}" for x in columns.split() if x in theirs)
            self._connection.execute(
                f"CREATE TEMP VIEW {view} AS SELECT a.*{added} "
                f"FROM {table} a LEFT JOIN {other} b ON a.{key} = b.{other_key}"
            )
        except (sqlite3.Error, UnicodeError):
            self._target.cut = True
            return table
        self.tables.add(view)
        return view

    def _columns(self, table: str) -> set[str]:
        return {row[1] for row in self._connection.execute(f"PRAGMA table_info({table})")}

    def _select(self, table: str, columns: str) -> Iterator[list[Any]]:
        """Each column is "name|other name", then ":TEXT" or ":BLOB" if it is no integer.

        An integer that is absent or null reads as -1, and other values as None.
        """
        if table not in self.tables:
            return
        batch: list[Any] = []
        try:
            present = self._columns(table)
            chosen = ", ".join(_expression(column, present) for column in columns.split())
            for row in self._connection.execute(f"SELECT {chosen} FROM {table}"):
                batch.append(row)
                if len(batch) == _BATCH_ROWS:
                    yield batch
                    batch = []
                    self._rows_read += _BATCH_ROWS
                    share = self._rows_read * _ROW_BYTES / self._size_bytes
                    self._target.on_progress(min(share, 1))
        except (sqlite3.Error, UnicodeError):
            self._target.cut = True
        if batch:
            yield batch


def _expression(column: str, present: set[str]) -> str:
    names, _, affinity = column.partition(":")
    choices = "".join(f'"{name}", ' for name in names.split("|") if name in present)
    default = "NULL" if affinity else "-1"
    return f"CAST(COALESCE({choices}{default}, NULL) AS {affinity or 'INTEGER'})"
