"""The records of rocprofv3 that the real sample lacks."""

import json

import pytest

from janusmon.model.events import Direction, Kind
from tests.support.traces import only, read, timeline


def record(kind, operation, start, corr, **fields):
    times = {"start_timestamp": start, "end_timestamp": start + 5}
    known = {"kind": kind, "operation": operation, "thread_id": 9}
    return times | known | {"correlation_id": {"internal": corr}} | fields


CPU, GPU = {"handle": 100}, {"handle": 200}
DISPATCH = {
    "agent_id": GPU,
    "queue_id": {"handle": 3},
    "kernel_id": 1,
    "workgroup_size": {"x": 256, "y": 1, "z": 1},
    "grid_size": {"x": 1000, "y": 1, "z": 1},
}
PROCESS = {
    "metadata": {"pid": 9, "node": {"hostname": "node1"}},
    "agents": [
        {"id": CPU, "type": 1, "logical_node_type_id": 0},
        {"id": GPU, "type": 2, "logical_node_type_id": 1, "product_name": "MI300X"},
    ],
    "strings": {
        "buffer_records": [
            {"operations": ["hipLaunchKernel"]},
            {"operations": ["MEMORY_COPY_NONE", "MEMORY_COPY_HOST_TO_DEVICE"]},
            {"operations": ["roctxRangePushA"]},
        ],
        "marker_api": [{"key": 3, "value": "forward"}],
    },
    "kernel_symbols": [{"kernel_id": 1, "kernel_name": "_Z4gemmv.kd"}],
    "buffer_records": {
        "kernel_dispatch": [record(9, 0, 20, 1, dispatch_info=DISPATCH)],
        "hip_api": [record(0, 0, 10, 1)],
        "memory_copy": [record(1, 1, 30, 2, src_agent_id=CPU, dst_agent_id=GPU, bytes=64)],
        "marker_api": [record(2, 0, 5, 3)],
    },
}


@pytest.mark.parametrize("sort_keys", [False, True])
def test_kernels_copies_calls_and_markers(tmp_path, sort_keys):
    text = json.dumps({"rocprofiler-sdk-tool": [PROCESS]}, sort_keys=sort_keys)
    store = read(tmp_path / "results.json", text.encode())
    names = ["forward", "hipLaunchKernel", "gemm()", "MEMORY_COPY_HOST_TO_DEVICE"]
    assert [name for name, _, _ in timeline(store)] == names
    kernel, copy = only(store, Kind.KERNEL), only(store, Kind.COPY)
    assert kernel.corr == only(store, Kind.LAUNCH).corr
    assert store.catalog.attrs[kernel.attrs]["grid"] == [4, 1, 1]
    assert (copy.flags, copy.value) == (Direction.HtoD, 64)
    assert [(x.index, x.name, x.host) for x in store.catalog.devices] == [(1, "MI300X", "node1")]


def test_a_cut_file_gives_the_records_before_the_cut(tmp_path):
    text = json.dumps({"rocprofiler-sdk-tool": [PROCESS]})
    store = read(tmp_path / "results.json", text[: text.index("src_agent_id")].encode())
    assert timeline(store) == [("hipLaunchKernel", 10, 15), ("gemm()", 20, 25)]
    assert not store.quality().complete
