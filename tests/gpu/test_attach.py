"""CUPTI started in a program that is running, stopped and started again. Times are reported."""

from functools import partial

import pytest

from janusmon.model.events import Kind
from tests.gpu.attaching import Endless, counts_between, report_visits
from tests.gpu.comparing import ROUNDS

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(200)]


@pytest.fixture
def endless(cuda_python):
    return partial(Endless, cuda_python, "cuda", kind=Kind.KERNEL, phase_s=2)


@pytest.mark.parametrize(("workload", "kernels"), [("launches", 1000), ("graph", 20)])
def test_every_step_has_its_kernels_each_time(endless, tmp_path, report, workload, kernels):
    """The graph was made before CUPTI came. Each step ends in a copy."""
    with endless(workload) as program:
        for visit in ("first", "second"):
            store, figures = program.visit(tmp_path / f"{visit}.janus")
            report_visits(report, f"{visit} attach", [figures])
            events = store.events(kinds=[Kind.KERNEL, Kind.COPY])
            counts = counts_between(events.only(Kind.KERNEL), events.only(Kind.COPY))
            assert len(counts) > 10
            assert set(counts) == {kernels}, store.quality()
            assert all(each.name for each in store.catalog.devices)
        program.finish()


@pytest.mark.parametrize("workload", ["launches", "transformer"])
def test_the_pause_and_the_speed_after_detaching(endless, tmp_path, report, workload):
    visits = []
    for _ in range(ROUNDS):
        with endless(workload) as program:
            visits.append(program.visit(tmp_path / "run.janus")[1])
            program.finish()
    report_visits(report, workload, visits)
