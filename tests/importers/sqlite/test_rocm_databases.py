"""Healthy runs in the databases of rocprofv3 and rocmProfileData."""

import random
import sqlite3
from collections import defaultdict
from contextlib import closing

import pytest

from janusmon.exporters.recording import write_recording
from janusmon.model.events import Kind
from janusmon.session.files import open_files
from tests.support.healthy import assert_read_right, healthy_steps
from tests.support.traces import read, timeline

WAYS = {"HtoD": ("Host", "Device"), "DtoH": ("Device", "Host")}
SECRET = "hunter2-token"


class Tables(defaultdict):
    def __init__(self):
        super().__init__(list)

    def add(self, table, **row):
        """Returns the row's id."""
        self[table].append({"id": 3 * len(self[table]) + 2} | row)
        return self[table][-1]["id"]

    def save(self, path, rng):
        with closing(sqlite3.connect(path)) as database, database:
            for table, rows in self.items():
                columns = rng.sample(list(rows[0]), len(rows[0]))
                database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                database.executemany(
                    f"INSERT INTO {table} VALUES ({', '.join(f':{x}' for x in columns)})",
                    rng.sample(rows, len(rows)),
                )
        return path


def times(start, duration):
    return {"start": 1000 * start, "end": 1000 * (start + duration)}


def rocpd(tables, rank, work, _):
    def add(table, **row):
        return tables.add(f"rocpd_{table}_0a_{rank}", **row)

    def event(category, corr, extdata="{}"):
        return add(
            "event", category_id=add("string", string=category), stack_id=corr, extdata=extdata
        )

    node = add("info_node", hostname="node0")
    environment, command = f'{{"KEY": "{SECRET}"}}', f"./solver --key {SECRET}"
    pid = add("info_process", nid=node, pid=4100 + rank, command=command, environment=environment)
    host = {"pid": pid, "tid": add("info_thread", tid=4100 + rank)}
    agents = {
        side: add("info_agent", nid=node, type=sort, type_index=rank, product_name=f"A {sort}")
        for side, sort in (("Host", "CPU"), ("Device", "GPU"))
    }
    for each in work:
        name, called = add("string", string=f"hip{each.call}"), event("HIP_RUNTIME_API", each.corr)
        when = times(each.launched, each.call_duration)
        add("region", **host, **when, name_id=name, event_id=called)
        if not each.recorded:
            continue
        row = host | times(each.start, each.duration) | {"stream_id": each.stream}
        row["event_id"] = event("WORK", each.corr)
        if each.size:
            sender, receiver = WAYS[each.name]
            name = add("string", string=f"MEMORY_COPY_{sender}_TO_{receiver}".upper())
            sides = {"src_agent_id": agents[sender], "dst_agent_id": agents[receiver]}
            add("memory_copy", **row, **sides, name_id=name, size=each.size)
        else:
            symbol = add("info_kernel_symbol", display_name=each.name)
            add("kernel_dispatch", **row, agent_id=agents["Device"], kernel_id=symbol)
    name, marked = add("string", string="roctxThreadRangeA"), '{"message": "solve"}'
    marked = event("MARKER_CORE_RANGE_API", 0, marked)
    add("region", **host, **times(work[0].launched, 9), name_id=name, event_id=marked)


def rpd(tables, rank, work, is_new):
    def add(table, **row):
        return tables.add(f"rocpd_{table}", **row)

    def call(name, start, duration, text=""):
        texts = {"apiName_id": add("string", string=name)}
        texts["args_id"] = add("ustring" if is_new else "string", string=text)
        return add("api", pid=4100 + rank, tid=4100 + rank, **times(start, duration), **texts)

    for each in work:
        api = call(f"hip{each.call}", each.launched, each.call_duration)
        if not each.recorded:
            continue
        name, sort = each.name, "KernelExecution"
        if each.size:
            name, sort = "", "Memcpy" if is_new else "Copy" + "To".join(WAYS[each.name])
            add("copyapi", api_ptr_id=api, size=each.size, kind=1 + (each.name == "DtoH"))
        texts = {
            "description_id": add("string", string=name),
            "opType_id": add("string", string=sort),
        }
        op = add("op", gpuId=rank, queueId=each.stream, **times(each.start, each.duration), **texts)
        add("api_ops", api_id=api, op_id=op)
    call("UserMarker", work[0].launched, 9, "solve")


def database(path, write, rng, ranks):
    tables, work, like, is_new = Tables(), [], rng.random(), rng.random() < 0.5
    for rank in range(ranks):
        own = [x for step in healthy_steps(rng, 10**9, count=9, like=like) for x in step.work]
        write(tables, rank, own, is_new)
        work += own
    return tables.save(path, rng), work


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("write", [rocpd, rpd])
def test_a_healthy_run_is_read_right_in_any_order(tmp_path, write, seed):
    ranks = 1 + seed % 3
    path, work = database(tmp_path / "t", write, random.Random(seed), ranks)
    store = read(path)
    assert_read_right(store, work, devices=ranks)
    assert sorted(x.pid for x in store.catalog.sources) == list(range(4100, 4100 + ranks))
    assert [name for name, *_ in timeline(store, Kind.RANGE)] == ["solve"] * ranks


def test_records_that_are_still_in_the_log_get_a_warning(tmp_path):
    path, _ = database(tmp_path / "t", rpd, random.Random(0), 1)
    with closing(sqlite3.connect(path, isolation_level=None)) as profiler:
        profiler.execute("PRAGMA journal_mode = WAL")
        profiler.execute("INSERT INTO rocpd_string (id, string) VALUES (1, 'late')")
        store = read(path)
        assert "t-wal holds records that were not read" in store.notices[0].text
        assert not store.quality().complete
        profiler.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert read(path).notices == []


def test_no_environment_or_argument_of_a_process_is_kept(tmp_path):
    path, _ = database(tmp_path / "t", rocpd, random.Random(0), 1)
    with (tmp_path / "t.janus").open("wb") as file:
        write_recording(read(path), file)
    store = read(tmp_path / "t.janus")
    assert [(x.name, x.host) for x in store.catalog.sources] == [("solver", "node0")]
    assert SECRET not in repr([store.catalog.everything(), store.parts[0].facts])


def test_a_database_is_read_in_place_of_the_files_beside_it(tmp_path):
    path, work = database(tmp_path / "9_results.db", rocpd, random.Random(0), 1)
    for name in ("9_results.json", "9_results.pftrace", "9_kernel_trace.csv"):
        (tmp_path / name).write_text("[")
    store = open_files([tmp_path]).store
    assert len(store.events(kinds=[Kind.LAUNCH])) == len(work)
    assert [x.text.startswith(f"{path} was read in place") for x in store.notices] == [True] * 3
