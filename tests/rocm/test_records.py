"""What a ROCm program does, and what its recording then holds."""

import gzip
import json
import time

import pytest

from janusmon.importers.naming import call_kind
from janusmon.model.events import CALLS, WORK, Direction, Flag, Kind
from janusmon.session.files import open_files
from tests.rocm import building
from tests.support.commands import ROOT, analyze
from tests.support.device_totals import device_totals


def test_our_declarations_agree_with_amds_headers(built):
    building.cxx("-fsyntax-only", f"-I{ROOT}/agents/rocm", ROOT / "tests/rocm/abi.cpp")


def script_of(path):
    (process,) = json.loads(gzip.decompress(path.read_bytes()))["rocprofiler-sdk-tool"]
    names = {each["kernel_id"]: each["kernel_name"] for each in process["kernel_symbols"]}
    records = process["buffer_records"]["kernel_dispatch"]
    origin = min(record["start_timestamp"] for record in records)
    for record in records:
        info, start = record["dispatch_info"], record["start_timestamp"]
        yield (
            f"kernel stream={record['stream_id']['handle']} queue={info['queue_id']['handle']} "
            f"start={start - origin} ns={record['end_timestamp'] - start} "
            "items={x} items_y={y} items_z={z} ".format(**info["grid_size"])
            + "block={x} block_y={y} block_z={z} ".format(**info["workgroup_size"])
            + f"shared={info['group_segment_size']} "
            f"name={names[info['kernel_id']].removesuffix('.kd')}"
        )


def launches(store):
    catalog, work = store.catalog, store.events(kinds=WORK)
    shapes = [
        str([each.get(x) for x in ("grid", "block", "shared_bytes")]) for each in catalog.attrs
    ]
    return sorted(
        (x.start_ns, x.end_ns, catalog.names[x.name], catalog.lanes[x.lane].ident, shapes[x.attrs])
        for x in work.moved(-int(work.start_ns.min())).rows()
    )


def test_the_mi350x_trace_played_live_equals_its_import(machine, traces):
    file = "rocm/mi350x-rocprofv3.json.gz"
    expected = json.loads((traces / "expected.json").read_text())[file]
    live, imported = machine.play(*script_of(traces / file)), open_files([traces / file]).store
    totals = device_totals(live.store)
    assert totals == device_totals(imported)
    assert launches(live.store) == launches(imported)
    for key in "kernels", "streams", "span_ns", "busy_ns":
        assert totals[key] == expected[key]
    assert "bytes and bandwidth cover the other copies only" in live.notices
    lost = {"dropped": 0, "untimed": 0, "skipped": 0, "unfinished": 0}
    assert analyze(live.path)["quality"].items() >= {"complete": True, **lost}.items()


def test_kernels_have_their_names_shapes_streams_devices_and_launches(machine):
    began_ns = time.monotonic_ns()
    run = machine.play(
        "kernel stream=5 items=1000 items_y=6 block=64 block_y=2 shared=512 name=_Z4stepPf",
        "unload",
        "kernel stream=6 device=1 api=hipModuleLaunchKernel name=second",
        "kernel stream=-1 device=3 queue=4 api=hipLaunchKernelExC name=in a config",
        "kernel queue=2 api=hipLaunchKernel_spt name=per thread",
        "kernel queue=3 api=none block=0 name=through HSA",
        "kernel stream=5000 name=late stream",
    )
    kernels, devices = run.rows(Kind.KERNEL), run.store.catalog.devices
    assert [(x.name, x.lane.ident, devices[x.lane.device].index) for x in kernels] == [
        ("step(float*)", 5, 0),
        ("second", 6, 1),
        ("in a config", "queue 4", 3),
        ("per thread", "queue 2", 0),
        ("through HSA", "queue 3", 0),
        ("late stream", "queue 1", 0),
    ]
    shape = {"grid": [16, 3, 1], "block": [64, 2, 1], "registers": 32, "shared_bytes": 512}
    assert json.loads(json.dumps(kernels[0].attrs)) == shape
    assert "grid" not in kernels[4].attrs
    launch = run.rows(Kind.LAUNCH)[0]
    assert (launch.name, launch.corr) == ("hipLaunchKernel", kernels[0].corr)
    # The SDK's clock is an hour ahead, and the offset is known to a microsecond or so.
    assert began_ns < launch.start_ns < kernels[0].end_ns + 1e6 < time.monotonic_ns()
    assert {(x.name, x.api) for x in devices} == {("AMD Instinct MI350X", "rocm")}
    whole = {"sm_count": 256, "warp_size": 64, "memory_bytes": 309220868096}
    assert {x.index: x.properties for x in devices} == {
        0: whole | {"pci": "0000:0c:00.0"},
        1: whole | {"pci": "0000:22:01.0"},
        3: whole | {"pci": "0000:e5:00.0", "partition": 1},
    }


def test_copies_allocations_graphs_and_waits(machine):
    run = machine.play(
        "allocate address=4096 bytes=1000 device=1",
        "allocate address=8192 bytes=24 device=-1 api=hipHostMalloc",
        "allocate address=0 bytes=99",
        "free address=4096",
        "free address=12288",
        "kernel api=hipGraphLaunch handle=64 nodes=3 stream=2",
        "kernel api=hipGraphLaunch handle=128 stream=2",
        "kernel api=hipGraphLaunch handle=64 stream=2",
        "call api=hipEventRecord handle=77 stream=2",
        "call api=hipStreamWaitEvent handle=77 stream=3",
        "call api=hipStreamBeginCapture stream=3",
        "call api=hipStreamWaitEvent handle=77 stream=3",
        "call api=hipStreamEndCapture stream=3",
        "copy way=2 bytes=1 stream=3",
        "copy way=3 bytes=2 stream=-1 api=hipMemcpy",
        "copy way=4 bytes=3",
        "copy way=4 bytes=4 peer=1 stream=-1 api=none",
        "copy way=1 bytes=5",
    )
    memory = [(x.value, x.aux, x.attrs["space"]) for x in run.rows(Kind.MEMORY)]
    assert memory == [(1000, 4096, "device"), (24, 8192, "pinned"), (-1000, 4096, "device")]
    first, _, freed = run.rows(Kind.MEMORY)
    assert first.lane == freed.lane and run.store.catalog.devices[first.lane.device].index == 1
    nodes, graphs = run.rows(Kind.KERNEL), run.rows(*CALLS, name="hipGraphLaunch")
    assert [x.attrs["graph"] for x in nodes] == [1, 1, 1, 2, 1]
    assert [x.corr for x in nodes] == [graphs[at].corr for at in (0, 0, 0, 1, 2)]
    (wait,), (record,) = run.rows(Kind.WAIT), run.rows(Kind.CALL, name="hipEventRecord")
    assert (wait.lane.ident, wait.value, wait.aux) == (3, record.corr, 77)
    assert (record.attrs, record.aux) == ({"stream": 2}, 77)
    copies = run.rows(Kind.COPY)
    assert [(Direction(x.flags).name, x.value, x.lane.ident) for x in copies] == [
        ("HtoD", 1, 3),
        ("DtoH", 2, 0),
        ("DtoD", 3, 0),
        ("PtoP", 4, "DMA"),
        ("HtoH", 5, 0),
    ]
    assert copies[3].attrs == {"src_device": 0, "dst_device": 1}


def test_every_hip_function_has_the_kind_that_an_import_gives_it(machine):
    names = building.hip_functions()
    run = machine.play(*(f"call api={name}" for name in names))
    found = {row.name: (row.kind, row.flags & Flag.BLOCKING) for row in run.rows(*CALLS)}
    imported = {name: call_kind(name) for name in names if "Prefetch" not in name}
    expected = {name: kind for name, kind in imported.items() if kind[0] != Kind.CALL}
    assert {name: kind for name, kind in found.items() if kind[0] != Kind.CALL} == expected
    assert {"hipMalloc", "hipExtMallocWithFlags", "hipHostFree", "hipMemMap"} < set(found)
    assert not {"hipGetDevice", "hipEventQuery", "hipGetLastError"} & set(found)


def test_what_cannot_be_recorded_is_counted(machine):
    run = machine.play(
        "kernel untimed=1",
        "copy untimed=1",
        "kernel ns=-5",
        "kernel start=99000000000",
        "kernel size=120",
        "drop count=3",
        "kernel count=2000",  # more than a buffer holds, so the total comes twice
        "kernel fails=1 name=refused",
    )
    assert run.counts(Kind.KERNEL) == {"kernel": 2000}
    assert run.rows(Kind.LAUNCH)[-1].attrs == {"error": 1}
    quality = analyze(run.path)["quality"]
    assert (quality["untimed"], quality["skipped"], quality["dropped"]) == (5, 1, 3)


def test_a_fatal_error_names_the_kernels_that_may_have_caused_it(machine):
    run = machine.play(
        "kernel name=innocent",
        "call api=hipStreamSynchronize",
        "kernel untimed=1 name=_Z6gatherPf",
        "call api=hipDeviceSynchronize stream=-1 fails=700",
    )
    first = analyze(run.path)["findings"][0]
    assert first["summary"].startswith("hipDeviceSynchronize returned hipErrorIllegalAddress")
    assert "The one launch that was not known to have finished is gather" in first["evidence"]


@pytest.mark.parametrize(
    ("metrics", "kinds"),
    [("memory", {Kind.MEMORY, Kind.CALL}), ("kernel_time", {*CALLS, Kind.KERNEL, Kind.COPY})],
)
def test_only_the_chosen_metrics_are_traced(machine, metrics, kinds):
    script = "allocate address=8 bytes=8", "kernel", "copy", "call api=hipStreamSynchronize", "mark"
    run = machine.play(*script, options=[f"--metrics={metrics}"])
    assert set(run.store.events().kind.tolist()) - {Kind.GAUGE} == kinds
