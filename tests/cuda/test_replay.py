"""Real runs, played through the stand-in CUPTI into the real agent, collector and recording."""

import gzip
import json
from decimal import Decimal

import pytest

from tests.support.commands import analyze

COPY_KINDS = {"HtoD": 1, "DtoH": 2, "DtoD": 8, "HtoH": 9}
LAUNCHES = {
    "cudaLaunchKernel": "cudaLaunchKernel_v7000",
    "cudaLaunchKernelExC": "cudaLaunchKernelExC_v11060",
    "cudaMemcpyAsync": "cudaMemcpyAsync_v3020",
    "cudaMemsetAsync": "cudaMemsetAsync_v3020",
    "cuLaunchKernel": "cuLaunchKernel",
    "cuLaunchKernelEx": "cuLaunchKernelEx",
    "cudaGraphLaunch": "graph",
}
VERBS = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "memset"}


def script_of(path):
    """The trace's device work in the order it was launched, each from its own call and thread."""
    events = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]
    calls = {
        event["args"]["correlation"]: event
        for event in events
        if event.get("cat") in ("cuda_runtime", "cuda_driver")
    }
    work = [event for event in events if event.get("cat") in VERBS]
    origin = min(event["ts"] for event in work)
    threads, graphs = {}, set()
    for event in sorted(work, key=lambda each: each["args"]["correlation"]):
        args = event["args"]
        call = calls.get(args["correlation"], {})
        api = LAUNCHES.get(call.get("name"), "none")
        thread = threads.setdefault(call.get("tid"), len(threads))
        where = f"thread={thread} device={args['device']} stream={args['stream']}"
        if api == "graph" and args["correlation"] not in graphs:
            graphs.add(args["correlation"])
            yield f"graph {where}"
        times = f"start={round((event['ts'] - origin) * 1000)} ns={round(event['dur'] * 1000)}"
        detail = f"name={event['name']}"
        if event["cat"] != "kernel":
            detail = f"bytes={args['bytes']} kind={COPY_KINDS.get(event['name'].split()[1], 0)}"
        yield f"{VERBS[event['cat']]} api={api} {where} {times} {detail}"


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("a100-nccl", "12.4"),
        ("a100-cuda-graphs", "12.0"),
        ("b200-eager", "12.8"),
        ("h100-bert", "13.0"),
    ],
)
def test_totals_equal_the_reference(machine, traces, name, release):
    file = f"kineto/{name}.json.gz"
    expected = json.loads((traces / "expected.json").read_text())[file]
    machine.variables["JANUS_CUPTI"] = machine.cupti(release)
    machine.run(*script_of(traces / file))
    found = analyze(machine.recording)

    def totals(row, *more):
        return {key: row[key] for key in (*more, "count", "total_ns")}

    assert sum(row["count"] for row in found["kernels"]) == expected["kernels"]["count"]
    assert sum(row["total_ns"] for row in found["kernels"]) == expected["kernels"]["total_ns"]
    assert [totals(row, "name") for row in found["kernels"][:3]] == expected["top_kernels"]
    copies = {row["direction"]: totals(row, "bytes") for row in found["transfers"]}
    assert copies == expected["memcpy"]
    assert totals(found["memsets"]) == expected["memsets"]
    assert len(found["streams"]) == expected["streams"]
    assert (found["span_ns"], found["busy_ns"]) == (expected["span_ns"], expected["busy_ns"])
    lost = {"dropped": 0, "untimed": 0, "skipped": 0, "unfinished": 0}
    assert found["quality"].items() >= {"complete": True, **lost}.items()
