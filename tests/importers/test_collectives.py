import json
import sqlite3
import struct
from contextlib import closing

import pytest

from janusmon.importers.collectives import size_bytes
from janusmon.model.text.names import is_collective
from tests.support.commands import analyze, janus
from tests.support.traces import kernel, span


def rows(report, *keys):
    return sorted(tuple(each[key] for key in keys) for each in report["collectives"])


def written(path, events, **header):
    path.write_text(json.dumps({"traceEvents": events, **header}))
    return path


def launched(name, ts, corr, **args):
    launch = span("cudaLaunchKernel", ts, 2, cat="cuda_runtime", correlation=corr)
    return [launch, kernel(name, ts + 5, 20, correlation=corr, **args)]


@pytest.mark.parametrize(
    "name",
    [
        "ncclSymkDevKernel_AllGather_LL",
        "rcclGenericKernel",
        "void deep_ep::internode_ll::dispatch<true, 7168>(void*, int)",
        "nccl_ep::intranode::combine",
        "EpDispatchInterNodeKernel",
        "void flashinfer::trtllm_allreduce::oneShotAllReduceKernel<half, 8>(Params)",
        "void tensorrt_llm::kernels::moeA2ADispatchKernel<4>(int)",
        "barrier_on_stream_kernel_threadgroup",
        "mscclpp::executionKernel",
        "void (anonymous namespace)::allToAllV(void*)",
        "_Z22twoshotAllreduceKernelIfEvPT_",
    ],
)
def test_kernels_beyond_nccl_are_communication(name):
    assert is_collective(name)


@pytest.mark.parametrize(
    "name",
    [
        "void at::native::_scatter_gather_elementwise_kernel<128, 4>(int)",
        "void cub::DeviceReduceKernel<AllReduceOp>(ncclComm*)",
        "void small_reduce_kernel<float>()",
        "triton_poi_fused_add_all_reduce_0",
        "moe_dispatch_sort",
    ],
)
def test_words_alone_or_in_arguments_are_not(name):
    assert not is_collective(name)


def test_users_add_their_own_pattern(tmp_path, monkeypatch):
    path = written(tmp_path / "a.json", launched("(anonymous namespace)::dispatchKernel", 10, 1))
    assert analyze(path)["collectives"] == analyze(path)["ranks"] == []
    monkeypatch.setenv("JANUS_COMM_KERNELS", "dispatchKernel|combineKernel")
    assert analyze(path)["devices"][0]["exposed_comm_ns"] == 20_000
    monkeypatch.setenv("JANUS_COMM_KERNELS", "(")
    [line] = janus("profile", "analyze", path, status=2).stderr.splitlines()
    assert "JANUS_COMM_KERNELS is not a regular expression" in line


def test_a_kernel_that_only_collectives_launch_is_communication(tmp_path):
    shapes = {"Input Dims": [[4, 8]], "Input type": ["c10::Half"]}
    events = [
        span("symm_mem::ring_all_reduce", 0, 100, cat="cpu_op", **shapes),
        *launched("ring", 10, 1),
        *launched("pack", 35, 2),
        *launched("void at::native::copy()", 60, 3),
        *launched("pack", 200, 4),
    ]
    report = analyze(written(tmp_path / "a.json", events))
    assert rows(report, "operation", "count", "bytes") == [("all_reduce", 1, 64)]
    assert report["devices"][0]["exposed_comm_ns"] == 20_000


def test_sends_find_their_peers_in_the_header_when_the_kernel_cuts_its_list_short(tmp_path):
    members = list(range(40, 0, -1))
    for rank, name, peer in (40, "send", 39), (1, "recv", 0):
        args = {"Collective name": name, "In msg nelems": 10, "Out msg nelems": 10, "dtype": "Long"}
        args |= {"Process Group Name": "7", "Process Group Ranks": "[40, 39, ...]", "Rank": peer}
        groups = [{"pg_name": "7", "pg_size": 40, "ranks": members}]
        about = {"rank": rank, "world_size": 41, "pg_config": groups}
        events = launched("ncclDevKernel_SendRecv", 10, 1, **args)
        written(tmp_path / f"{rank}.json", events, distributedInfo=about)
    assert rows(analyze(tmp_path), "operation", "matched", "bytes") == [("send_recv", 1, 80)]


@pytest.mark.parametrize(
    "args",
    [
        {"Input Dims": [[-1]], "Input type": ["float"]},
        {"Input Dims": [[2**62] * 9], "Input type": ["float"]},
        {"Input Dims": {"a": 1}, "Input type": 3},
        {"Input Dims": [[[1], [2]]], "Input type": ["TensorList"]},
    ],
)
def test_a_size_that_makes_no_sense_is_unknown(tmp_path, args):
    events = [span("gloo:all_reduce", 0, 100, cat="user_annotation", **args)]
    assert rows(analyze(written(tmp_path / "a.json", events)), "count", "bytes") == [(1, None)]


def test_every_spelling_of_a_type_has_its_width():
    widths = {"Float": 4, "long int": 8, "c10::BFloat16": 2, "Byte": 1, "int": 4, "short int": 2}
    widths |= {"Float8_e4m3fn": 1, "c10::complex<float>": 8, "ComplexDouble": 16, "": -1}
    assert {name: size_bytes(1, name) for name in widths} == widths


def test_nccl_payloads_in_an_nsight_export_give_groups_and_sizes(tmp_path):
    """The layout is that of NCCL 2.25 and later."""
    gather, init, thread = (1 << 24) + 4, 1 << 24, 5 << 24 | 5

    def blob(schema, *fields):
        payload = struct.pack(*fields)
        return struct.pack("<4Q", 1, schema, len(payload), 32) + payload

    tables = {
        "StringIds(id, value)": [(1, "ncclDevKernel_SendRecv"), (2, "cuLaunchKernelEx")],
        "NVTX_PAYLOAD_SCHEMA_ENTRIES(schemaId, type, name, offset)": [
            (gather, 18, "NCCL communicator ID", None),
            (gather, 22, "Message size [bytes]", 8),
            (init, 18, "NCCL communicator ID", None),
            (init, 5, "No. of ranks", 8),
            (init, 5, "Rank", 12),
        ],
        "NVTX_EVENTS(start, end, eventType, globalTid, domainId, text, binaryData)": [
            (1, None, 75, thread, 1, "NCCL", None),
            (2, 9, 59, thread, 1, "ncclCommInitRankConfig", blob(init, "<Qii", 0xAB, 4, 1)),
            (10, 11, 59, thread, 1, "ncclGroupStart", None),
            (12, 13, 59, thread, 1, "ncclAllGather", blob(gather, "<QQ", 0xAB, 100)),
            (14, 15, 59, thread, 1, "ncclAllGather", blob(gather, "<QQ", 0xAB, 50)),
            (16, 30, 59, thread, 1, "ncclGroupEnd", None),
            (40, 50, 59, thread, 1, "ncclAllGather", b"short"),
        ],
        "CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, nameId, correlationId)": [
            (20, 21, thread, 2, 1),
            (45, 46, thread, 2, 2),
        ],
        "CUPTI_ACTIVITY_KIND_KERNEL"
        "(start, end, globalPid, deviceId, streamId, demangledName, correlationId)": [
            (100, 200, 5 << 24, 0, 7, 1, 1),
            (300, 400, 5 << 24, 0, 7, 1, 2),
        ],
    }
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as database, database:
        for table, values in tables.items():
            database.execute(f"CREATE TABLE {table}")
            marks = ",".join("?" * len(values[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", values)
    found = analyze(tmp_path / "a.sqlite")["collectives"]
    assert {(x["operation"], x["group"], x["ranks"], x["bytes"]) for x in found} == {
        ("all_gather", "ab", 4, 600),
        ("all_gather", None, None, None),
    }
