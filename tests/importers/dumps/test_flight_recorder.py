"""Dumps shaped as NCCL's groups write them, and files that only claim to be dumps."""

import json
import os
import pickle
import tracemalloc

import pytest
from click.testing import CliRunner

from janusmon.cli.commands.debug import streams
from janusmon.importers.dumps.plain_pickle import plain_data
from janusmon.model.errors import JanusError

GROUPS = {"0": [0, 1, 2], "1": [1, 2]}
NOW_NS = 1_767_000_000 * 10**9
FRAMES = [
    {"name": "all_reduce", "filename": "/lib/torch/distributed/distributed_c10d.py", "line": 9},
    {"name": "step", "filename": "/home/me/train.py", "line": 41},
]


def entry(number, name="all_reduce", done=True, group="0", elements=16, **more):
    return {
        "process_group": (group, "undefined"),
        "collective_seq_id": number,
        "profiling_name": f"nccl:{name}",
        "input_sizes": [[elements]],
        "input_dtypes": ["BFloat16"],
        "state": "completed" if done else "scheduled",
        "retired": done,
        "frames": FRAMES,
    } | more


def write(folder, ranks, encode=lambda dump: pickle.dumps(dump, 2)):
    config = {name: {"name": name, "ranks": str(members)} for name, members in GROUPS.items()}
    for rank, entries in ranks.items():
        listed = [
            x | {"record_id": at, "time_created_ns": NOW_NS + at} for at, x in enumerate(entries)
        ]
        dump = {"version": "2.10", "pg_config": config, "entries": listed}
        (folder / f"comm_lib_trace_rank_{rank}").write_bytes(encode(dump))


def run(path, *options):
    arguments = [f"--flight-recorder={path}", *map(str, options)]
    return CliRunner().invoke(streams, arguments, catch_exceptions=False).output


def found(path):
    return json.loads(run(path, "--format=json"))["flight_recorder"]


STUCK = [entry(1), entry(2, done=False)]


def with_floats(dump):
    """As a tool leaves it whose only numbers are doubles."""
    return json.dumps(json.loads(json.dumps(dump), parse_int=float)).encode()


def as_json(encoding):
    return lambda dump: json.dumps(dump).encode(encoding)


@pytest.mark.parametrize(
    "encode", [pickle.dumps, with_floats, *map(as_json, ["utf-8", "utf-8-sig", "utf-16"])]
)
def test_the_rank_that_never_entered_is_named_with_the_others_line(encode, tmp_path):
    write(tmp_path, {0: STUCK, 1: STUCK[:1], 2: STUCK}, encode)
    (tmp_path / "node-1.log").write_text("not a dump")
    text = " ".join(run(tmp_path).split())
    assert "Hang: Rank 1 never entered all_reduce #2 of group 0." in text
    assert "Ranks 0 and 2 entered all_reduce #2 of group 0 (32 bytes), from train.py:41." in text


def test_a_missing_or_torn_dump_is_unknown_and_not_absent(tmp_path):
    write(tmp_path, {0: STUCK, 1: STUCK, 2: STUCK})
    os.truncate(tmp_path / "comm_lib_trace_rank_1", 90)
    said = found(tmp_path)
    assert (said["dumps"], len(said["left_out"]), said["ranks"]["to_blame"]) == (2, 1, [])
    assert said["ranks"]["collectives"][0]["unknown"] == [1]
    assert found(tmp_path / "comm_lib_trace_rank_2")["ranks"]["collectives"][0]["unknown"] == [0, 1]


def test_a_peer_is_a_rank_of_its_group(tmp_path):
    recv = entry(0, "recv 0<-1", False, "1", is_p2p=True)
    write(tmp_path, {0: STUCK, 1: [entry(1), recv], 2: [entry(1)]})
    assert [x["absent"] for x in found(tmp_path)["ranks"]["collectives"]] == [[2], [1, 2]]
    assert found(tmp_path)["ranks"]["to_blame"] == [2]


def test_a_finished_batch_and_dumps_of_different_moments_are_no_hang(tmp_path):
    batch = [entry(1, "send 0->1", False, is_p2p=True), entry(1, "coalesced", is_p2p=True)]
    write(tmp_path, {0: [entry(1), *batch], 1: [entry(1)], 2: [entry(1), entry(2), entry(3)]})
    assert found(tmp_path)["ranks"] is None


def test_a_batch_that_shares_a_collectives_number_is_no_mismatch(tmp_path):
    write(tmp_path, {0: [entry(1), entry(1, "coalesced")], 1: [entry(1)], 2: [entry(1)]})
    assert found(tmp_path)["ranks"] is None


def test_a_dump_is_never_the_output(tmp_path):
    write(tmp_path, {0: STUCK})
    with pytest.raises(JanusError, match="it is the input"):
        run(tmp_path, "--force", "--format=text", "--output", tmp_path / "comm_lib_trace_rank_0")


def test_a_pickles_code_is_not_run(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write(tmp_path, {0: [entry(1, frames=Maker())]})
    with pytest.raises(JanusError, match="more than plain data"):
        run(tmp_path)
    assert not (tmp_path / "made").exists()


def test_data_that_is_shared_or_holds_itself_is_not_expanded(tmp_path):
    wide, loop = [1] * 300, []
    for _ in range(20):
        wide = [wide] * 300
    loop.append(loop)
    write(tmp_path, {0: [entry(1, done=False, input_sizes=wide, frames=loop)]})
    assert found(tmp_path)["ranks"]["collectives"][0]["bytes"] is None


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x02Nr\xff\xff\xff\x7f.",  # a large place in the memo
        b"\x80\x02X\xff\xff\xff\x7fabc.",  # a long text that is not there
        b"\x80\x02})" + b"\x85" * 2000 + b"Ns.",  # a deep tuple as a key
        b"\x80\x02e.",
        b"\x80\x02",
    ],
)
def test_a_small_bad_pickle_takes_little_memory_and_gets_one_line(data, tmp_path):
    (tmp_path / "trace_0").write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(
            JanusError, match=r"^\S+ cannot be read as a flight recorder's dump: .+$"
        ):
            run(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_reads_as_pickle_reads_it(protocol):
    data = {"a": [1, -7, 1 << 40, 2.5, None, True, "é"] * 300, "b": {"c": [], "d": [[False]]}}
    assert plain_data(pickle.dumps(data, protocol)) == data
