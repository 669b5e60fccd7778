"""Healthy runs, written as each profiler writes Chrome's format."""

import json
import random

import pytest

from janusmon.model.events import WORK, Direction, Flag, Kind
from tests.support.healthy import assert_read_right, healthy_work
from tests.support.traces import label, only, read, span, timeline

WAYS = {"HtoD": "HostToDevice", "DtoH": "DeviceToHost"}
GPU = 2**32 - 1


def rocprof_v1(work, rng):
    gpu, origin_us = rng.randrange(4), rng.choice([0, 7 * 10**9])
    events = [{}, label("CPU HIP API", 2), label("COPY", 1)]
    events += [label(f"GPU{at}", 6 + at) for at in range(gpu + 1)]
    events.append(label(f"GPU Barriers{gpu}", 518 + gpu))

    def add(name, start, duration, section, lane, **more):
        times = {"BeginNs": (origin_us + start) * 1000}
        times["EndNs"] = times["BeginNs"] + duration * 1000
        args = {key: str(value) for key, value in (times | more | {"pid": 4100}).items()}
        events.append(span(name, str(start), str(duration), section, lane) | {"args": args})

    for each in work:
        add(f"hip{each.call}", each.launched, each.call_duration, 2, 4100)
        if not each.recorded:
            continue
        name, section = (f"Copy{WAYS[each.name]}", 1) if each.size else (each.name, 6 + gpu)
        add(name, each.start, each.duration, section, each.stream, **{"dev-id": gpu})
        add("<barrier packet>", each.end, 1, 518 + gpu, each.stream)
        if each.size:
            add("async-copy", each.start, each.duration, 1, 4100)
        flow = {"cat": "DataFlow", "name": "dep", "id": each.corr}
        events.append(flow | {"ph": "s", "ts": each.launched, "pid": 2, "tid": 4100})
    return events


def onnxruntime(work, rng):
    events, is_rocm = [], rng.random() < 0.5
    for each in work:
        name, args = each.name, {"stream": hex(each.stream) if is_rocm else str(each.stream)}
        if each.size and is_rocm:
            name, args["kind"] = "hipMemcpyAsync", each.name.replace("to", "2")
        else:
            name = f"Memcpy{WAYS[name]}" if each.size else name
            args |= {
                f"{x}_{y}": "-1" if each.size else "8" for x in ("grid", "block") for y in "xyz"
            }
        events.append(span(name, each.start, each.duration, -1, -1, "Kernel", **args))
        events.append(span("MatMul_0_kernel_time", each.launched, 4, 4100, 4100, "Node"))
    return events


def unitrace(work, rng):
    rank = rng.choice(["", "RANK 3 "])
    events = [label(f"{rank}HOST<node0>", 4100)]
    events.append(label(f"{rank}DEVICE<node0>{rng.choice(['', '[Max] '])}0:3a:0:0 #0", GPU))
    for each in work:
        call = "zeCommandListAppend" + ("MemoryCopy" if each.size else "LaunchKernel")
        call = call if each.name else "zeCommandListHostSynchronize"
        name = f"{each.name}[SIMD32 {{8; 1; 1}} {{256; 1; 1}}]"
        if each.size:
            name = f"{call}({each.name.replace('to', '2')})[{each.size}]"
        flow = {"name": "dep", "cat": f"Flow_H2D_{each.corr}_0", "id": each.corr}
        events += [
            span(call, each.launched, each.call_duration, 4100, 4100, "cpu_op"),
            flow | {"ph": "s", "ts": each.launched, "pid": 4100, "tid": 4100},
        ]
        events += each.recorded * [
            span(
                name, each.start, each.duration, GPU, GPU - each.stream, "gpu_op", id=str(each.corr)
            ),
            flow | {"ph": "t", "ts": each.start, "pid": GPU, "tid": GPU - each.stream},
        ]
    return events


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("write", [rocprof_v1, onnxruntime, unitrace])
def test_a_healthy_run_is_read_right_in_any_order(tmp_path, write, seed):
    rng = random.Random(seed)
    work = healthy_work(rng)
    events = write(work, rng)
    rng.shuffle(events)
    store = read(tmp_path / "t", rng.choice([events, {"traceEvents": events}]))
    assert_read_right(store, work, sizes=write is unitrace, links=write is unitrace)
    assert len(store.catalog.sources) == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_proton_s_line_for_each_stream_is_one_trace(tmp_path, seed):
    rng = random.Random(seed)
    work = [x._replace(stream=rng.randrange(5)) for x in healthy_work(rng) if not x.size]
    streams = {}
    for each in work:
        event = {"cat": "kernel", "ph": "X", "name": each.name, "args": {"call_stack": ["ROOT"]}}
        event |= {"tid": each.stream, "ts": float(each.start), "dur": float(each.duration)}
        streams.setdefault(each.stream, []).append(event)
    lines = [json.dumps({"displayTimeUnit": "us", "traceEvents": x}) for x in streams.values()]
    store = read(tmp_path / "t", rng.choice(["\n", "\r\n"]).join([*lines, ""]).encode())
    assert_read_right(store, work, links=False)
    assert [device.index for device in store.catalog.devices] == [0]


def test_unitrace_s_ranks_are_told_apart_by_their_names(tmp_path):
    work, events = healthy_work(random.Random(0)), []
    for rank in (2, 5):
        for event in unitrace(work, random.Random(1)):
            if event["ph"] == "M":
                event["args"]["name"] = f"RANK {rank} " + event["args"]["name"].replace(
                    "RANK 3 ", ""
                )
            events.append(event | {"pid": event["pid"] - 8192 * rank})
    store = read(tmp_path / "t", events)
    assert_read_right(store, 2 * work, devices=2)
    assert [source.rank for source in store.catalog.sources] == [2, 5]


def test_rocprof_s_nanoseconds_are_kept(tmp_path):
    events = [label("COPY", 1), label("GPU0", 6)]
    events.append(span("k", "5", "0", 6, 0, BeginNs="9005250", EndNs="9005900"))
    events.append(span("FillBuffer", "6", "1", 1, 0, BeginNs="9006100", EndNs="9007101"))
    store = read(tmp_path / "t", events)
    assert timeline(store, Kind.KERNEL) == [("k", 5250, 5900)]
    assert timeline(store, Kind.MEMSET) == [("FillBuffer", 6100, 7101)]


@pytest.mark.parametrize(
    ("name", "kind", "flags", "size"),
    [
        ("zeCommandListAppendMemoryCopy(M2D)[64]", Kind.COPY, Direction.HtoD | Flag.PAGEABLE, 64),
        ("zeCommandListAppendMemoryCopy(D2H)[64]", Kind.COPY, Direction.DtoH | Flag.PINNED, 64),
        ("zeCommandListAppendMemoryCopy(S2D)", Kind.COPY, Direction.unknown, -1),
        ("zeCommandListAppendMemoryFill(D)[8]", Kind.MEMSET, 0, 8),
        ("clEnqueueReadBuffer[32 bytes]", Kind.COPY, Direction.DtoH, 32),
        ("zeCommandListAppendBarrier", Kind.ANNOTATION, 0, 0),
        ("zeCommandListAppendWriteGlobalTimestamp", Kind.ANNOTATION, 0, 0),
    ],
)
def test_unitrace_s_names_say_what_a_command_does(tmp_path, name, kind, flags, size):
    row = only(read(tmp_path / "t", [span(name, 1, 1, GPU, GPU, "gpu_op")]), kind)
    assert (row.flags, row.value) == (flags, size)


@pytest.mark.parametrize(("engine", "blocks"), [("L0 Engine<0,0>", 512), ("CL Queue<0x1>", 2)])
def test_unitrace_counts_opencl_s_grid_in_work_items(tmp_path, engine, blocks):
    kernel = span("k[SIMD16 {512; 1; 1} {256; 1; 1}]", 1, 1, GPU, GPU, "gpu_op")
    store = read(tmp_path / "t", [kernel, label(f"Thread 1 {engine}", GPU, GPU)])
    assert list(store.catalog.attrs[only(store, Kind.KERNEL).attrs]["grid"]) == [blocks, 1, 1]


def test_a_trace_with_no_known_device_work_names_its_categories(tmp_path):
    events = [span("k", at, 1, cat=f"npu_{at:02}") for at in range(14)]
    store = read(tmp_path / "t", events)
    (notice,) = store.notices
    assert not len(store.events(kinds=WORK))
    assert "No device work was recognised in t." in notice.text
    assert '"npu_00", "npu_01"' in notice.text
    assert '"npu_11" and 2 more' in notice.text
    assert read(tmp_path / "t", [*events, span("k", 1, 1, cat="kernel")]).notices == []
