"""What the agent's cause ranges and the host's gauges make of the findings."""

import pytest

from janusmon.analysis.common.results import HostCause
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.rules.host_advice import host_advice
from janusmon.model.entities import Lane, LaneKind
from janusmon.model.events import Kind, sample_bits
from tests.support.programs import MS, Program

STEPS = 41


def _findings(body, device=None, **gauges):
    run = Program(**device or {})
    lane = run.catalog.lane(Lane(run.source, LaneKind.SAMPLES))
    for _ in range(STEPS):
        body(run)
        for name, value in gauges.items():
            run.add(Kind.GAUGE, lane, name, run.now, run.now, value=int(sample_bits(value)))
        run.step()
    return diagnose(run.finish()).findings


def _on_the_cpu(run):
    run.host("aten::mm", 20 * MS, Kind.OP)


def _on_a_device(after):
    def body(run):
        run.host(after, 10 * MS)
        run.launch("gemm", 10 * MS)
        run.sync()

    return body


@pytest.mark.parametrize(
    ("gauge", "said"),
    [("cpu_wait_percent", "Waiting for a CPU: 50%"), ("cpu_throttled_percent", "cgroup: 50%")],
)
@pytest.mark.parametrize("body", [_on_the_cpu, _on_a_device("prepare")])
def test_a_want_of_cpus_is_named_with_a_device_and_without(body, gauge, said):
    (finding,) = _findings(body, **{gauge: 50})
    assert finding.cause == "cpu-contention"
    assert finding.saving_ns == pytest.approx((STEPS - 1) * 10 * MS, rel=0.05)
    assert said in finding.evidence
    assert "cpu-contention" not in [each.cause for each in _findings(body, **{gauge: 10})]


def test_a_cpu_that_is_the_device_does_not_hide_the_hosts_own_work():
    device = {"api": "opencl", "unified_memory": True}
    (finding,) = _findings(_on_a_device("prepare"), device, cpu_wait_percent=50)
    assert (finding.cause, finding.name) == ("host-code", "prepare")
    assert "Waiting for a CPU: 50%" in finding.evidence


@pytest.mark.parametrize(("percent", "advice"), [(5, "raise num_workers"), (60, "more cores")])
def test_more_workers_are_advised_only_if_they_would_have_cpus(percent, advice):
    (finding,) = _findings(_on_a_device("next batch"), cpu_wait_percent=percent)
    assert finding.cause == "data-loading"
    assert advice in finding.advice


def test_a_pause_that_repeats_is_not_taken_for_the_step():
    run = Program()
    for step in range(60):
        if step % 10 == 0:
            attrs = {"cause": "data-loading"}
            run.add(Kind.RANGE, run.thread(), "start workers", run.now, run.now + MS, attrs)
            run.now += MS
        _on_a_device("prepare")(run)
    assert len(diagnose(run.finish()).steps) == 59


def test_each_cause_and_each_compiler_has_its_own_advice():
    advice = [host_advice(cause, None) for cause in HostCause]
    advice += [host_advice(HostCause.COMPILATION, f"{x}.compile: f") for x in ("jax", "triton")]
    advice.append(host_advice(HostCause.CHECKPOINT, "Trainer.save_checkpoint"))
    advice.append(host_advice(HostCause.DATA_LOADING, "DataLoader: start workers"))
    assert len(set(advice)) == len(advice)
