"""Reads a CSV file, and those that its profiler wrote beside it, as one trace."""

from janusmon.importers.input import Input, Unreadable
from janusmon.importers.neighbours import tables_with
from janusmon.importers.tables.headers import TraceTable, is_table
from janusmon.importers.tables.nsys import NsysTables
from janusmon.importers.tables.rocprof import RocprofTables
from janusmon.importers.tables.sheet import Sheet
from janusmon.importers.target import ImportWriter, Options


def read_tables(source: Input, target: ImportWriter, options: Options) -> None:
    tables = _Tables(target, options)
    tables.add(source)
    others = [path for path in tables_with(source.path) if path != source.path]
    for path in others:
        with path.open("rb") as file:
            try:
                tables.add(Input(path, file, source.on_progress))
            except Unreadable as error:
                raise Unreadable(f"is read with {path.name}, which {error}") from None
    if tables.reader is None or not tables.has_events:
        raise Unreadable("has a profiler's columns, but no row with an event")
    tables.reader.finish()
    if others:
        names = ", ".join(path.name for path in others)
        target.notify(f"{target.writer.info.title} was read together with {names}.")


class _Tables:
    def __init__(self, target: ImportWriter, options: Options) -> None:
        self.reader: NsysTables | RocprofTables | None = None
        self.has_events = False
        self._target = target
        self._options = options

    def add(self, source: Input) -> None:
        if source.head.strip() and not is_table(source.head):
            raise Unreadable("does not have the columns that its name promises")
        with source.on_disk() as path:
            sheet = Sheet(path, source, self._target, self._options.time_unit)
            for _ in sheet.rows():
                table = sheet.names.table
                wanted = NsysTables if table.name.startswith("NSYS") else RocprofTables
                self.reader = self.reader or wanted(self._target)
                if not isinstance(self.reader, wanted):
                    raise Unreadable("mixes the tables of Nsight Systems and of rocprofv3")
                if sheet.name:
                    self.has_events |= table != TraceTable.ROCPROF_AGENTS
                    self.reader.add(sheet)
                elif table != TraceTable.ROCPROF_AGENTS:  # such as a row of sums
                    self._target.lose("skipped", 1)
        self._target.cut |= source.cut
