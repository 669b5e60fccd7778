"""Exports, read back by janusmon and by other people's readers."""

import csv
import gzip
import json
import os
import subprocess
from decimal import Decimal

import pytest

from janusmon.exporters.formats import export
from janusmon.model.entities import Lane, LaneKind
from janusmon.model.events import Direction, Event, Flag, Kind, sample_bits
from janusmon.model.facts import Clock, End, Loss, Notice, Progress
from tests.support.commands import dependency, janus
from tests.support.device_totals import device_totals
from tests.support.runs import RunBuilder
from tests.support.traces import read, spelled_out

EPOCH_NS = 1_712_195_495_505_582_988
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
table = TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)
busy_ns = (table["kernel_time(us)"] - table["idle_time(us)"]) * 1000
print(dict(zip(map(str, table["rank"]), map(round, busy_ns))))
"""


def every_kind(at_ns=EPOCH_NS):
    run = RunBuilder(rank=2, sm_count=108)
    stream, thread = run.stream(), run.thread()
    sm = run.catalog.lane(Lane(run.source, LaneKind.SM, 5, run.device))
    samples = run.catalog.lane(Lane(run.source, LaneKind.SAMPLES, None, run.device))
    events = [
        (Kind.LAUNCH, thread, "clEnqueueNDRangeKernel", 0, 7, {"corr": 1}),
        (Kind.KERNEL, stream, '=gemm "é"\n', 10, 1011, {"corr": 1, "attrs": {"grid": [2, 1, 1]}}),
        (
            Kind.COPY,
            stream,
            "write",
            2000,
            4000,
            {"flags": Direction.HtoD | Flag.PINNED, "value": 8000},
        ),
        (Kind.MEMSET, stream, "fill", 5000, 5001, {}),
        (Kind.WAIT, stream, "wait", 6000, 9000, {"value": 1, "attrs": {"stream": 3}}),
        (Kind.ANNOTATION, stream, "phase", 0, 9000, {}),
        (Kind.WARP, sm, "load", 20, 52, {"aux": 3 << 8 | 1, "value": 60}),
        (Kind.WARP, sm, "load", 30, 70, {"aux": 3 << 8 | 2, "value": 60}),
        (Kind.MEMORY, samples, "", 5, 5, {"value": -64, "aux": 4096}),
        (Kind.GAUGE, samples, "power_watts", 5, 5, {"value": int(sample_bits(71.5))}),
        (Kind.UNTRACED, samples, "untraced", 9100, 9200, {}),
        (Kind.COUNTER, thread, "loss", 5, 5, {"value": int(sample_bits(float("nan")))}),
        *((kind, thread, "host", 1, 3, {}) for kind in (Kind.SYNC, Kind.CALL, Kind.RANGE, Kind.OP)),
        *((kind, thread, "host", 1, 2, {}) for kind in (Kind.FRAME, Kind.OVERHEAD)),
        (Kind.COLLECTIVE, thread, "send", 1, 3, {"value": 64, "attrs": {"group": "0", "peer": 1}}),
        *((kind, thread, "point", 4, 4, {}) for kind in (Kind.MARK, Kind.STEP, Kind.TENSOR)),
        (Kind.STACK, thread, "main", 4, 4, {"value": 9, "attrs": {"frames": ["a.py(1): f"]}}),
    ]
    assert {kind for kind, *_ in events} == set(Kind)
    for kind, lane, name, start_ns, end_ns, columns in events:
        run.add(kind, lane, name, at_ns + start_ns, at_ns + end_ns, **columns)
    stuck = Event(at_ns + 9500, at_ns + 9500, Kind.KERNEL, stream, run.catalog.name("stuck"))
    run.writer.progress(run.source, Progress((stuck,), at_ns + 9600, at_ns + 9900, clean=False))
    run.writer.lose(Loss("dropped", 3, run.source, at_ns + 100, at_ns + 200))
    run.writer.notify(Notice("NVML is missing."))
    run.writer.pair_clocks(Clock(at_ns, EPOCH_NS))
    return run.finish(End(signal=9))


def exported(store, format_name, path):
    export(store, format_name, path)
    return path


@pytest.mark.parametrize("at_ns", [EPOCH_NS, 5000, -5000])
@pytest.mark.parametrize("format_name", ["chrome-trace", "pytorch-profiler"])
def test_reading_an_export_back_loses_nothing(tmp_path, format_name, at_ns):
    store = every_kind(at_ns)
    again = read(exported(store, format_name, tmp_path / "run.json.gz"))
    assert spelled_out(again) == spelled_out(store)
    assert spelled_out(again, again.open_events()) == spelled_out(store, store.open_events())
    for fact in ("losses", "notices", "end"):
        assert getattr(again, fact) == getattr(store, fact)
    assert again.quality() == store.quality()
    assert again.undelivered().start_ns.tolist() == [at_ns + 9600]


def test_a_chrome_trace_is_strict_json_with_flows_counters_and_sms(tmp_path):
    text = exported(every_kind(), "chrome-trace", tmp_path / "run.json").read_text()
    trace = json.loads(text, parse_float=Decimal, parse_constant=pytest.fail)
    events = trace["traceEvents"]

    def find(**wanted):
        return [event for event in events if wanted.items() <= event.items()]

    (kernel,), (launch,) = find(cat="kernel", ph="X"), find(name="clEnqueueNDRangeKernel")
    assert kernel["ts"] * 1000 + trace["baseTimeNanoseconds"] == EPOCH_NS + 10
    assert kernel["dur"] == Decimal("1.001")
    (start,), (finish,) = find(ph="s"), find(ph="f")
    assert start["id"] == finish["id"]
    for end, event in ((start, launch), (finish, kernel)):
        assert [end[key] for key in ("pid", "tid", "ts")] == [
            event[key] for key in ("pid", "tid", "ts")
        ]
    assert find(ph="C", name="power_watts")[0]["args"] == {"value": Decimal("71.5")}
    one, other = find(cat="warp")
    assert one["pid"] == other["pid"]
    assert one["tid"] != other["tid"]
    assert find(name="process_name", pid=one["pid"])[0]["args"]["name"].startswith("SM 5 ")
    assert trace["kernels"]['=gemm "é"\n']["execution_time_us"] == Decimal("1.001")
    assert trace["transfers"] == {
        "HtoD": {"count": 1, "bytes": 8000, "time_us": 2, "bandwidth_gbps": 4}
    }


def test_an_export_stripped_of_its_own_keys_is_still_a_kineto_trace(tmp_path):
    store = every_kind(5000)
    events = json.loads(exported(store, "chrome-trace", tmp_path / "a.json").read_text())[
        "traceEvents"
    ]
    plain = [{key: event[key] for key in event.keys() - {"janus"}} for event in events]
    assert device_totals(read(tmp_path / "b.json", plain)) == device_totals(store)


def test_an_export_whose_facts_were_damaged_still_gives_its_work(tmp_path):
    store = every_kind(5000)
    text = exported(store, "chrome-trace", tmp_path / "a.json").read_bytes()
    again = read(tmp_path / "b.json", text.replace(b'"rank":2', b'"rank":' + b"9" * 30))
    assert device_totals(again) == device_totals(store)
    assert again.quality().skipped


def test_csv_has_a_row_for_each_event_and_no_formula(tmp_path):
    store = every_kind()
    with gzip.open(exported(store, "csv", tmp_path / "run.csv.gz"), "rt", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == store.estimate()
    by_kind = {row["kind"]: row for row in rows}
    assert by_kind["kernel"]["name"] == '\'=gemm "é"\\n'
    assert by_kind["kernel"]["start_ns"] == str(EPOCH_NS + 10)
    copy = by_kind["copy"]
    assert (copy["direction"], copy["bytes"], copy["stream"], copy["rank"]) == (
        "HtoD",
        "8000",
        "7",
        "2",
    )
    assert (by_kind["memset"]["bytes"], by_kind["gauge"]["value"]) == ("", "71.5")


def test_parquet_keeps_exact_times_and_names(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    store = every_kind()
    rows = parquet.read_table(exported(store, "parquet", tmp_path / "run.parquet")).to_pylist()
    assert sorted((row["start_ns"], row["end_ns"], row["name"]) for row in rows) == sorted(
        (row[0], row[1], row[4]) for row in spelled_out(store)
    )
    warps = [(row["sm"], row["block"], row["warp"]) for row in rows if row["kind"] == "warp"]
    assert warps == [("5", 3, 1), ("5", 3, 2)]


def hta_busy_ns(folder):
    command = [dependency("hta/bin/python"), "-c", HTA, folder]
    environment = os.environ | {"HTA_DISABLE_NS_ROUNDING": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1].replace("'", '"'))


def test_hta_finds_the_same_busy_time_in_each_rank(traces, tmp_path):
    expected = json.loads((traces / "expected.json").read_text())
    ranks = traces / "kineto/dlrm-8rank"
    janus("profile", "export", ranks, "--format=pytorch-profiler", "-o", tmp_path / "ranks")
    assert hta_busy_ns(tmp_path / "ranks") == {
        str(rank): expected[f"kineto/dlrm-8rank/rank-{rank}.json.gz"]["busy_ns"]
        for rank in range(8)
    }
    assert device_totals(read(tmp_path / "ranks")) == device_totals(read(ranks))


@pytest.mark.parametrize(
    "name", ["kineto/a100-alexnet-sync.json.gz", "nsys/h100-2gpu.sqlite", "xla/tf1-timeline.json"]
)
def test_hta_finds_the_same_busy_time_in_other_profilers_traces(traces, tmp_path, name):
    expected = json.loads((traces / "expected.json").read_text())[name]
    export(read(traces / name), "pytorch-profiler", tmp_path / "run.json")
    assert hta_busy_ns(tmp_path) == {"0": expected["busy_ns"]}
