"""Databases with the tables and columns that the real samples lack."""

import gzip
import sqlite3
import struct
from contextlib import closing

import pytest

from janusmon.model.errors import JanusError
from janusmon.model.events import Direction, Flag, Kind
from tests.support.traces import only, read, timeline

PROCESS = 1 << 48 | 111 << 24
THREAD = PROCESS | 222
WORK = {"start": 10, "end": 20, "deviceId": 0, "streamId": 7}


@pytest.fixture
def database(tmp_path):
    def make(**tables):
        with closing(sqlite3.connect(tmp_path / "a ?#.db")) as connection, connection:
            for name, rows in tables.items():
                table = name.replace("CUPTI_", "CUPTI_ACTIVITY_KIND_")
                columns = list(dict.fromkeys(key for row in rows for key in row))
                connection.execute(f"CREATE TABLE {table} ({', '.join(map(repr, columns))})")
                marks = ", ".join("?" * len(columns))
                values = [[row.get(key) for key in columns] for row in rows]
                connection.executemany(f"INSERT INTO {table} VALUES ({marks})", values)
        return tmp_path / "a ?#.db"

    return make


def strings(*texts, key="id"):
    return [{key: at, "value": text} for at, text in enumerate(texts, 1)]


def test_an_old_export_with_few_columns_opens_gzipped_or_not(database, tmp_path):
    path = database(StringIds=strings("gemm"), CUPTI_KERNEL=[WORK | {"shortName": 1}])
    assert timeline(read(path)) == [("gemm", 10, 20)]
    assert timeline(read(tmp_path / "z", gzip.compress(path.read_bytes()))) == [("gemm", 10, 20)]


def test_nvtx_ranges_marks_domains_and_operators(database):
    rows = [
        {"eventType": 75, "text": "NCCL", "domainId": 1},
        {"eventType": 59, "start": 1, "end": 5, "textId": 1, "domainId": 1},
        {"eventType": 60, "start": 2, "end": 6, "text": "aten::mm, seq = 4, sizes = [[2, 3], []]"},
        {"eventType": 34, "start": 3, "text": "here"},
        {"eventType": 59, "start": 4, "text": "endless"},
    ]
    nvtx = [row | {"globalTid": THREAD} for row in rows]
    store = read(database(StringIds=strings("ncclAllReduce"), NVTX_EVENTS=nvtx))
    assert timeline(store, Kind.RANGE, Kind.OP, Kind.MARK) == [
        ("ncclAllReduce", 1, 5),
        ("aten::mm", 2, 6),
        ("here", 3, 3),
    ]
    assert store.catalog.attrs[only(store, Kind.RANGE).attrs] == {"domain": "NCCL"}
    assert store.catalog.attrs[only(store, Kind.OP).attrs] == {"shapes": [[2, 3], []]}
    assert store.quality().unfinished == 1
    assert (store.catalog.sources[0].pid, store.catalog.lanes[0].ident) == (111, 222)


def test_processes_that_each_call_their_gpu_0_are_kept_apart(database):
    pids = (111, 112)
    path = database(
        StringIds=strings("gemm"),
        CUPTI_KERNEL=[WORK | {"demangledName": 1, "globalPid": pid << 24} for pid in pids],
        TARGET_INFO_CUDA_DEVICE=[{"pid": pid, "cudaId": 0, "gpuId": pid - 107} for pid in pids],
        TARGET_INFO_GPU=[{"id": 4, "name": "A100"}, {"id": 5, "name": "H100"}],
    )
    assert [(x.index, x.name) for x in read(path).catalog.devices] == [(4, "A100"), (5, "H100")]


def test_migrations_allocations_and_whole_graphs(database):
    freed = {"start": 5, "deviceId": 0, "memKind": 2, "memoryOperationType": 1, "bytes": 64}
    store = read(
        database(
            StringIds=strings(""),
            CUPTI_MEMCPY=[WORK | {"copyKind": 11, "bytes": 4096, "srcKind": 4}],
            CUPTI_GRAPH_TRACE=[WORK],
            CUDA_GPU_MEMORY_USAGE_EVENTS=[freed],
        )
    )
    copy = only(store, Kind.COPY)
    assert (copy.flags, store.catalog.attrs[copy.attrs]) == (Direction.HtoD, {"migration": True})
    assert only(store, Kind.MEMORY).value == -64
    assert "--cuda-graph-trace=node" in store.notices[0].text
    assert store.lost().total_ns == WORK["end"] - WORK["start"]


def test_a_wait_is_for_the_latest_record_of_its_event(database):
    records = [{"eventId": 1, "correlationId": corr} for corr in (9, 2, 4)]
    waits = [WORK | {"syncType": kind, "eventId": 1, "correlationId": 7} for kind in (1, 2)]
    path = database(StringIds=strings(""), CUPTI_CUDA_EVENT=records, CUPTI_SYNCHRONIZATION=waits)
    assert only(read(path), Kind.WAIT).value == 4


def test_nvprof_markers_copies_and_calls(database):
    owner = struct.pack("<III", 111, 222, 0)
    marks = [(4, 9, 1, 0), (2, 3, 1, 1), (1, 5, 2, 1)]
    keys = ("flags", "timestamp", "id", "name")
    store = read(
        database(
            StringTable=strings("phase", key="_id_"),
            CUPTI_MARKER=[dict(zip(keys, row, strict=True), objectId=owner) for row in marks],
            CUPTI_MEMCPY=[WORK | {"copyKind": 1, "srcKind": 1, "dstKind": 3, "bytes": 8}],
            CUPTI_RUNTIME=[{"start": 4, "end": 8, "cbid": 31, "threadId": 222, "processId": 111}],
        )
    )
    assert timeline(store, Kind.RANGE, Kind.MARK) == [("phase", 3, 9), ("phase", 5, 5)]
    assert only(store, Kind.COPY).flags == Direction.HtoD | Flag.PAGEABLE
    call = only(store, Kind.LAUNCH)
    assert (call.flags, call.lane) == (Flag.BLOCKING, only(store, Kind.RANGE).lane)


def test_another_kind_of_database_is_refused(database):
    with pytest.raises(JanusError, match="not one of Nsight Systems, nvprof"):
        read(database(customers=[{"name": "x"}]))
