"""Programs built by nvcc, whose work is known."""

import os
import signal
import statistics

import numpy as np
import pytest

from janusmon.analysis.diagnose import diagnose
from janusmon.model.events import WORK, Direction, Flag, Kind
from tests.cuda.machine import names_of, warnings
from tests.gpu.comparing import check_nothing_lost
from tests.gpu.workloads import PROGRAMS, watching
from tests.support.commands import analyze, janus, record, wait_for

pytestmark = pytest.mark.gpu

BYTES = 1 << 22
CLOCK_SLACK_NS = 100_000


def test_the_self_test_passes():
    assert "(cuda): 20 kernels" in janus("doctor", "--self-test").stdout


@pytest.mark.parametrize(
    ("flags", "workload"),
    [((), "streams"), ((), "reset"), (("--default-stream=per-thread",), "streams")],
)
def test_all_the_work_is_captured_to_the_last_kernel(nvcc, tmp_path, flags, workload):
    store, result = record(tmp_path, nvcc(PROGRAMS / "workloads.cu", *flags), workload)
    catalog, events = store.catalog, store.events().by_start()
    kernels = events.only(Kind.KERNEL)
    assert names_of(store, kernels) == ["spin(unsigned long long)"] * 20 + ["node()"] * 20
    spins, nodes = kernels[:20], kernels[20:]
    assert np.median(spins.duration_ns) == pytest.approx(2_000_000, rel=0.02)
    began_ns, ended_ns = map(int, result.stdout.split())
    assert began_ns - CLOCK_SLACK_NS < spins.start_ns[0]
    assert spins.end_ns[-1] < ended_ns + CLOCK_SLACK_NS
    shape = catalog.attrs[spins.attrs[0]]
    assert (shape["grid"], shape["block"], shape["shared_bytes"]) == ([2, 3, 1], [64, 1, 1], 512)
    assert all("graph" in catalog.attrs[attrs] for attrs in nodes.attrs)
    assert len(set(nodes.corr)) == 4
    assert np.isin(events.only(*WORK).corr, events.only(Kind.LAUNCH).corr).all()
    copies = events.only(Kind.COPY)
    assert copies.flags.tolist() == [Direction.HtoD | Flag.PAGEABLE, Direction.DtoH | Flag.PINNED]
    assert copies.value.tolist() == [BYTES] * 2
    assert BYTES in events.only(Kind.MEMSET).value
    [wait] = events.only(Kind.WAIT).rows()
    assert wait.lane == spins.lane[-1] != spins.lane[0]
    assert names_of(store, events[events.corr == wait.value]) == ["cudaEventRecord"]
    waited = catalog.attrs[events.only(Kind.SYNC).attrs[0]]["stream"]
    assert waited == catalog.lanes[wait.lane].ident
    sizes = [
        event.value
        for event in events.only(Kind.MEMORY).rows()
        if catalog.attrs[event.attrs]["space"] == "device" and abs(event.value) == BYTES
    ]
    assert sizes == [BYTES, -BYTES]
    check_nothing_lost(store)


@pytest.mark.parametrize(
    ("mode", "name", "count", "each_ns"),
    [("nodes", "spin(unsigned long long)", 20, 2_000_000), ("whole", "CUDA graph", 4, 10_000_000)],
)
def test_a_graph_is_timed_by_node_or_whole(program, tmp_path, mode, name, count, each_ns):
    store, _ = record(tmp_path, program, "slow-graph", options=[f"--cuda-graphs={mode}"])
    kernels = store.events(kinds=[Kind.KERNEL])
    assert names_of(store, kernels) == [name] * count
    assert np.median(kernels.duration_ns) == pytest.approx(each_ns, rel=0.02)
    assert np.isin(kernels.corr, store.events(kinds=[Kind.LAUNCH]).corr).all()
    assert len(set(kernels.corr)) == 4
    check_nothing_lost(store)


def test_an_illegal_address_is_a_device_error_and_no_hang(program, tmp_path, report):
    _, result = record(tmp_path, program, "illegal", status=1)
    assert result.stdout == "cudaErrorIllegalAddress\n"
    found = analyze(tmp_path / "run.janus")
    rules = [finding["rule"] for finding in found["findings"]]
    assert rules[:1] == ["device-error"]
    evidence = found["findings"][0]["evidence"]
    report(evidence)
    assert "hang" not in rules
    assert "Synchronize returned cudaErrorIllegalAddress" in evidence
    assert evidence.endswith("finished is touch.")
    # After the error, CUPTI has no times even for the kernel that had finished.
    assert sum(each["count"] for each in found["kernels"]) + found["quality"]["untimed"] == 2


def test_data_stays_fresh_while_the_gpu_is_never_idle(program, tmp_path, report):
    lags_ns, ends_ns = [], set()
    with watching(tmp_path / "run.janus", program, "saturate") as (process, session):

        def ended():
            session.poll()
            if (extent := session.store.extent(WORK)) and session.lag_ns is not None:
                ends_ns.add(extent.end_ns)
                lags_ns.append(session.lag_ns)
            return process.poll() is not None

        wait_for(ended)
    assert len(ends_ns) > 2, "the work arrived only at the end"
    median_ms, worst_ms = statistics.median(lags_ns) / 1e6, max(lags_ns) / 1e6
    report(f"data age under saturation: median {median_ms:.0f} ms, worst {worst_ms:.0f} ms")


def test_an_endless_kernel_is_a_hang_live_and_after_sigkill(program, tmp_path):
    with watching(tmp_path / "run.janus", program, "hang") as (_, session):

        def hangs():
            session.poll()
            return [each for each in diagnose(session.store).findings if each.rule == "hang"]

        assert "spin" in wait_for(hangs, 30)[0].summary
        [pid] = [source.pid for source in session.store.catalog.sources if source.name]
        os.kill(pid, signal.SIGKILL)
    findings = analyze(tmp_path / "run.janus")["findings"]
    assert any(each["rule"] == "hang" and "spin" in each["summary"] for each in findings)


def test_managed_memory_is_said_to_be_unmeasured(program, tmp_path):
    store, _ = record(tmp_path, program, "managed")
    assert any("migrations are not measured" in notice.text for notice in store.notices)


def test_kernels_and_gauges_meet_on_the_gpu_that_was_chosen(program, tmp_path, driver):
    gpu = driver.gpus[-1]
    chosen = (gpu.slices or [gpu])[-1].device.key
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": chosen}
    store, _ = record(tmp_path, program, "saturate", options=["--gpm"], env=environment)
    catalog = store.catalog
    [lane] = set(store.events(kinds=[Kind.KERNEL]).lane)
    number = catalog.lanes[lane].device
    assert (catalog.devices[number].key, catalog.devices[number].index) == (chosen, 0)
    assert catalog.devices[number].properties["sm_count"] > 0
    gauges = store.events(kinds=[Kind.GAUGE])
    gauges = gauges[catalog.lane_devices()[gauges.lane] == number]
    assert "memory_used_bytes" in names_of(store, gauges)
    if not gpu.slices:
        assert gauges.sample[gauges.name == catalog.find_name("utilization_percent")].max() > 90
        refused = any("--gpm" in warning for warning in warnings(store))
        assert ("sm_active_percent" in names_of(store, gauges)) != refused
