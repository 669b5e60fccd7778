"""Real traces, against HolisticTraceAnalysis's figures and Kineto's own estimates."""

import functools
import gzip
import json

import pytest

from janusmon.analysis.analyze import analyze
from janusmon.analysis.common.results import Cause
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.kernels.occupancy import occupancy
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.model.events import Kind
from janusmon.session.files import open_files
from tests.support.programs import MS, rules

# Where the two count differently: the raw events that only HolisticTraceAnalysis calls compute.
ONLY_THEIRS = {
    # A stream's wait for an event has a stream id, and no "Sync" in its name.
    "kineto/a100-alexnet-sync.json.gz": lambda event: event["name"] == "Stream Wait Event",
    # Triton's host operator has a stream among its arguments.
    "kineto/a100-triton.json.gz": lambda event: event["cat"] == "cpu_op",
    # It knows only NCCL's collectives, and this trace has Triton's operators too.
    "kineto/b200-eager.json.gz": lambda event: (
        "multimem_all_reduce" in event["name"] or event["cat"] == "cpu_op"
    ),
    # MTIA's waits and event records share the kernels' category.
    "kineto/mtia-inference.json.gz": lambda event: event["name"].startswith("event_"),
}


@functools.cache
def opened(path):
    store = open_files([path]).store
    return store, analyze(store)


@pytest.fixture
def unfiltered(traces):
    listed = json.loads((traces / "hta.json").read_text())["traces"]
    return {name: found["unfiltered"] for name, found in listed.items() if "unfiltered" in found}


def test_the_budget_adds_up_on_every_file(traces):
    folders = ("ascend", "kineto", "nsys", "nvprof", "rocm", "xla")
    paths = [path for folder in folders for path in sorted((traces / folder).iterdir())]
    assert len(paths) > 15
    for path in paths:
        _, analysis = opened(path)
        devices = analysis.diagnosis.devices
        budgets = [each.budget for each in (*analysis.devices, *devices)]
        for budget in budgets + [step for each in devices for step in each.step_budgets]:
            parts = (
                "compute",
                "exposed_comm",
                "exposed_copy",
                "missing",
                "nothing_queued",
                "queued",
            )
            sizes_ns = [getattr(budget, f"{part}_ns") for part in parts]
            assert min(sizes_ns) >= 0, path
            assert sum(sizes_ns) <= budget.span_ns, path
        store = opened(path)[0]
        work = store.events(kinds=[Kind.KERNEL, Kind.COPY, Kind.MEMSET])
        for each in analysis.devices:
            own = work[store.catalog.lane_devices()[work.lane] == each.device]
            spans = sorted(zip(own.start_ns.tolist(), own.end_ns.tolist(), strict=True))
            span_ns = max(end for _, end in spans) - spans[0][0]
            not_busy_ns = each.budget.idle_ns + each.budget.missing_ns
            assert (each.budget.span_ns, not_busy_ns) == (span_ns, span_ns - union(spans))


def union(spans):
    total, reached = 0, 0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def test_compute_and_overlap_equal_the_peers_where_the_definitions_agree(traces, unfiltered):
    agreeing = unfiltered.keys() - ONLY_THEIRS.keys()
    assert len(agreeing) >= 15
    for name in agreeing:
        budget, theirs = opened(traces / name)[1].devices[0].budget, unfiltered[name]
        compute_ns = theirs["temporal_breakdown"]["compute_time(us)"] * 1000
        assert budget.compute_ns == pytest.approx(compute_ns, abs=1), name
        overlap = theirs["comm_comp_overlap"]["comp_comm_overlap_pctg"]
        assert budget.comm_overlap == (overlap and pytest.approx(overlap / 100, abs=5e-5)), name


@pytest.mark.parametrize("name", ONLY_THEIRS)
def test_each_difference_from_the_peer_is_explained(name, traces, unfiltered):
    def compute_ns(events):
        first = min(event["ts"] for event in events)
        return 1000 * union((e["ts"] - first, e["ts"] - first + e["dur"]) for e in events)

    raw = json.loads(gzip.decompress((traces / name).read_bytes()))["traceEvents"]
    theirs = [
        event
        for event in raw
        if event.get("ph") == "X"
        and event.get("args", {}).get("stream", -1) != -1
        and not event["name"].startswith(("nccl", "Memcpy", "Memset", "dma"))
        and not event["name"].endswith("Sync")
    ]
    reported_ns = unfiltered[name]["temporal_breakdown"]["compute_time(us)"] * 1000
    assert compute_ns(theirs) == pytest.approx(reported_ns, rel=1e-5, abs=2)
    ours_ns = compute_ns([event for event in theirs if not ONLY_THEIRS[name](event)])
    assert opened(traces / name)[1].devices[0].budget.compute_ns == pytest.approx(
        ours_ns, rel=1e-5, abs=2
    )


def test_estimated_occupancy_is_within_a_point_of_kinetos(traces):
    compared = large = 0
    for path in sorted((traces / "kineto").iterdir()):
        store, _ = opened(path)
        catalog, kernels = store.catalog, store.events(kinds=[Kind.KERNEL])
        for attrs, lane in set(zip(kernels.attrs.tolist(), kernels.lane.tolist(), strict=True)):
            shape = catalog.attrs[attrs]
            if "reported_occupancy" not in shape:
                continue
            ours = occupancy(shape, catalog.devices[catalog.lanes[lane].device].properties)
            if shape.get("shared_bytes", 0) > 48 * 1024 and not shape["reported_occupancy"]:
                large += 1
                assert 0 < ours.estimated <= ours.theoretical <= 1
            else:
                compared += 1
                assert 100 * ours.estimated == pytest.approx(shape["reported_occupancy"], abs=1)
    assert compared > 1000
    assert large > 10


def real_traces(traces):
    return [*sorted((traces / "kineto").iterdir()), *sorted((traces / "nsys").iterdir())]


def test_a_replay_with_nothing_removed_takes_the_measured_time(traces):
    loaded = [LoadedWindow.load(opened(path)[0]) for path in real_traces(traces)]
    savings = [view.replay.saving_ns() for each in loaded for view in each.devices]
    assert len(savings) > 20
    assert set(savings) == {0}


def test_no_other_trace_is_idle_with_work_queued(traces):
    found = [x.name for x in real_traces(traces) if "queued-idle" in rules(opened(x)[1].diagnosis)]
    assert found == ["a100-cuda-graphs.json.gz"]


def test_a_servers_pause_is_not_put_down_to_another_threads_read_back(traces):
    found = rules(opened(traces / "kineto/mtia-inference.json.gz")[1].diagnosis)
    assert ("host-starved" in found, "over-sync" in found) == (True, False)


def test_bert_is_launch_bound(traces):
    assert rules(opened(traces / "kineto/h100-bert.json.gz")[1].diagnosis)[0] == "launch-bound"


def test_the_host_is_not_blamed_for_gaps_with_work_queued(traces):
    diagnosis = opened(traces / "kineto/a100-cuda-graphs.json.gz")[1].diagnosis
    assert rules(diagnosis)[0] == "queued-idle"
    assert not {"host-starved", "over-sync", "launch-bound"} & set(rules(diagnosis))
    assert 0.5 < diagnosis.findings[0].saving_ns / diagnosis.window.duration_ns < 0.64
    assert {gap.cause for gap in diagnosis.gaps if gap.window.duration_ns > 60 * MS} == {
        Cause.QUEUED
    }


def test_the_eight_ranks_show_their_exposed_communication(traces):
    analysis = opened(traces / "kineto/dlrm-8rank")[1]
    assert len(analysis.devices) == 8
    assert all(each.budget.exposed_comm_ns > each.budget.compute_ns for each in analysis.devices)
    assert "exposed-comm" in rules(analysis.diagnosis)


@pytest.mark.parametrize(
    ("name", "count", "guessed"),
    [
        ("kineto/b200-eager.json.gz", None, None),  # one pass through a model's layers
        ("reported/prefetch.json", 40, False),  # a copy that lasts nearly four steps
        ("nsys/h100-2gpu.sqlite", 23, True),  # the first launches precede the trace
    ],
)
def test_steps_that_are_easy_to_miscount(traces, name, count, guessed):
    steps = diagnose(open_files([traces / name]).store, detail=False).steps
    assert (steps and len(steps), steps and steps.guessed) == (count, guessed)
