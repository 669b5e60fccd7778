"""Other people's traces, against totals that were worked out with none of this code."""

import gzip
import json
import os
from decimal import Decimal
from pathlib import Path

import msgspec
import numpy as np
import pytest

from janusmon.exporters.formats import export
from janusmon.exporters.recording import write_recording
from janusmon.model.events import WORK, Kind
from janusmon.model.text.demangle import demangle
from tests.support.commands import analyze
from tests.support.device_totals import device_totals
from tests.support.traces import read, spelled_out

_EXPECTED = Path(os.environ.get("JANUS_TRACES", "")) / "expected.json"
EXPECTED = json.loads(_EXPECTED.read_text()) if _EXPECTED.is_file() else {"none": {}}
NAMES = [name for name in EXPECTED if not name.startswith("cupti/")]


def check(store, expected):
    found = device_totals(store)
    for key in ("kernels", "memcpy", "memsets", "streams", "span_ns", "busy_ns"):
        assert found[key] == expected[key], key
    for top in expected["top_kernels"]:
        wanted = {"count": top["count"], "total_ns": top["total_ns"]}
        assert found["by_name"][demangle(top["name"])] == wanted
    devices = expected["per_device"].values()
    assert found["per_device"] == sorted((each["span_ns"], each["busy_ns"]) for each in devices)


@pytest.mark.parametrize("name", NAMES)
def test_totals_match_directly_after_import_and_after_export(traces, tmp_path, name):
    store = read(traces / name)
    check(store, EXPECTED[name])
    quality = store.quality()
    assert (quality.skipped, quality.untimed) == (0, 0)
    assert quality.complete == (name != "chrome/unclosed-array.json")

    with (tmp_path / "run.janus").open("wb") as file:
        write_recording(store, file)
    check(read(tmp_path / "run.janus"), EXPECTED[name])
    if name.startswith("kineto/") and EXPECTED[name]["events"]["count"] > 50_000:
        assert (tmp_path / "run.janus").stat().st_size <= 6 * store.estimate()

    export(store, "chrome-trace", tmp_path / "run.json")
    again = read(tmp_path / "run.json")
    check(again, EXPECTED[name])
    assert (again.estimate(), again.quality()) == (store.estimate(), quality)


@pytest.mark.parametrize(
    ("name", "unlinked"),
    [
        ("kineto/a100-cuda-graphs.json.gz", 872),
        ("kineto/a100-triton.json.gz", 0),
        ("kineto/dlrm-8rank/rank-3.json.gz", 64),
        ("kineto/mi300x-vllm-graph.json.gz", 0),
        ("kineto/v100-resnet50-2021.json.gz", 0),
        ("nsys/h200-nvfuser.sqlite", 0),
        ("nvprof/v100-nccl-4gpu.nvvp", 0),
        ("rocm/rpd-matmul.json", 0),
        ("xla/tf2-bert-multigpu.xplane.pb", 0),
    ],
)
def test_work_is_linked_to_its_launch(traces, name, unlinked):
    store = read(traces / name)
    sources = store.catalog.lane_sources()
    launches = {(sources[row.lane], row.corr) for row in store.events(kinds=[Kind.LAUNCH]).rows()}
    work = store.events(kinds=WORK).rows()
    assert sum(not x.corr or (sources[x.lane], x.corr) not in launches for x in work) == unlinked


def test_operators_stacks_steps_memory_and_the_device_are_kept(traces):
    path = traces / "kineto/h100-bert.json.gz"
    written, store = json.loads(gzip.decompress(path.read_bytes())), read(path)
    events, catalog = written["traceEvents"], store.catalog

    operators = store.events(kinds=[Kind.OP]).rows()
    assert sorted(
        (catalog.names[op.name], str(catalog.attrs[op.attrs].get("shapes"))) for op in operators
    ) == sorted(
        (event["name"], str(event["args"].get("Input Dims") or None))
        for event in events
        if event.get("cat") == "cpu_op"
    )
    frames = sum(event.get("cat") == "python_function" for event in events)
    assert len(store.events(kinds=[Kind.FRAME])) == frames
    sizes = [event["args"]["Bytes"] for event in events if event["name"] == "[memory]"]
    assert sorted(store.events(kinds=[Kind.MEMORY]).value) == sorted(sizes)
    (step,) = store.events(kinds=[Kind.RANGE]).rows()
    assert store.events(kinds=[Kind.STEP]).start_ns.tolist() == [step.start_ns, step.end_ns]
    (device,) = catalog.devices
    assert (device.name, device.properties["sm_count"]) == ("NVIDIA H100 80GB HBM3", 132)
    assert store.parts[0].facts.clock.wall_ns == written["baseTimeNanoseconds"]


def test_a_stream_wait_names_the_call_that_recorded_its_event(traces):
    store = read(traces / "kineto/a100-alexnet-sync.json.gz")
    calls = store.events(kinds=[Kind.CALL])
    records = calls.corr[calls.name == store.catalog.find_name("cudaEventRecord")]
    recorded_by = store.events(kinds=[Kind.WAIT]).value
    assert recorded_by.any()
    assert np.isin(recorded_by[recorded_by > 0], records).all()


def _reversed_keys(value):
    if isinstance(value, dict):
        return {key: _reversed_keys(value[key]) for key in reversed(value)}
    return list(map(_reversed_keys, value)) if isinstance(value, list) else value


@pytest.mark.parametrize(
    "name",
    [
        "kineto/h100-bert.json.gz",
        "kineto/a100-alexnet-sync.json.gz",
        "ascend/msprof-alexnet.json.gz",
        "chrome/chromium-mixed-phases.json.gz",
        "intra-kernel/gemm-per-warp.json.gz",
    ],
)
def test_layout_and_key_order_change_nothing(traces, tmp_path, name):
    document = json.loads(gzip.decompress((traces / name).read_bytes()), parse_float=Decimal)
    minified = msgspec.json.Encoder(decimal_format="number").encode(_reversed_keys(document))
    wanted = spelled_out(read(traces / name))
    assert spelled_out(read(tmp_path / "a", minified)) == wanted
    assert spelled_out(read(tmp_path / "b", msgspec.json.format(minified, indent=3))) == wanted


def test_the_per_warp_trace_is_in_nanoseconds_and_says_so(traces):
    name = "intra-kernel/gemm-per-warp.json.gz"
    store, written = read(traces / name), EXPECTED[name]["events"]
    warps = store.events(kinds=[Kind.WARP])
    assert warps.duration_ns.sum() == Decimal(written["x_dur_sum_as_written"])
    assert len(set(zip(warps.lane, warps.aux, strict=True))) == written["x_lanes"]
    assert "assumed to be nanoseconds" in store.notices[0].text


def test_a_folder_of_ranks_is_one_run_with_each_rank_apart(traces):
    report = analyze(traces / "kineto/dlrm-8rank")
    assert {device["rank"]: device["busy_ns"] for device in report["devices"]} == {
        rank: EXPECTED[f"kineto/dlrm-8rank/rank-{rank}.json.gz"]["busy_ns"] for rank in range(8)
    }


@pytest.mark.parametrize(
    "name",
    ["nsys/h100-2gpu.sqlite", "nvprof/v100-nccl-4gpu.nvvp", "xla/tf2-bert-multigpu.xplane.pb"],
)
def test_a_cut_binary_file_gives_true_events_and_says_it_is_cut(traces, tmp_path, name):
    content = (traces / name).read_bytes()
    whole = {row[:3] for row in read(traces / name).events(kinds=WORK).rows()}
    store = read(tmp_path / "cut", content[: len(content) * 9 // 10 // 4096 * 4096])
    found = {row[:3] for row in store.events(kinds=WORK).rows()}
    assert not store.quality().complete
    assert found
    assert found <= whole
