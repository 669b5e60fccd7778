"""SYCL programs on an Intel GPU."""

import json
import os
import subprocess
import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest

from janusmon.backends import known_work
from janusmon.backends.xpu import checks
from janusmon.backends.xpu.pti import has_gpu
from janusmon.model.events import WORK, Direction, Flag, Kind
from tests.gpu.comparing import (
    against_profiler,
    check_nothing_lost,
    report_overhead_on,
    tally_of_trace,
)
from tests.gpu.conftest import python_for
from tests.gpu.workloads import Workload
from tests.support.commands import analyze, janus, record
from tests.support.stores import names, notices
from tests.support.watched import Recording

pytestmark = pytest.mark.gpu

LAUNCHES = 1000  # as in the program


@pytest.fixture(scope="session", autouse=True)
def driver():
    if not has_gpu(os.environ):
        pytest.skip("there is no Intel GPU")


@pytest.fixture
def gpu_title():
    return checks.check_xpu().found


@pytest.fixture
def python():
    return python_for("import torch; assert torch.xpu.is_available()")


@pytest.fixture
def pytorch(python, tmp_path):
    return partial(Workload, python, "torch_work.py", "xpu", tmp_path)


def test_the_self_test_passes():
    found = json.loads(janus("doctor", "--self-test", "--format=json").stdout)["checks"]
    ours = [each for each in found if each["topic"] == "xpu" or "(xpu)" in each["found"]]
    assert len(ours) > 1
    assert {each["status"] for each in ours} == {"ok"}, ours


def test_every_launch_has_its_kernel_after_it_and_the_cards_gauges(pytorch, tmp_path, report):
    """It runs for long enough to show the clocks drift, and the collecting under load."""
    workload = pytorch("launches", 1000)
    store, [phase] = workload.watched()
    events = store.events(phase.window)
    work, launches = events.only(*WORK), events.only(Kind.LAUNCH)
    assert max(Counter(work.name.tolist()).values()) == workload.steps * LAUNCHES
    launches = launches[launches.corr.argsort()]
    own = launches[np.searchsorted(launches.corr, work.corr)]
    assert (own.corr == work.corr).all()
    soonest_ns = (work.start_ns - own.start_ns).min()
    report(f"work began {soonest_ns} ns after its launch at the soonest")
    assert soonest_ns > 0
    check_nothing_lost(store)
    found = analyze(tmp_path / "run.janus")
    [device] = (each["device"] for each in found["devices"])
    assert device in {each["device"] for each in found["gauges"]}


def test_training_has_torch_profilers_kernels_and_times(pytorch, report):
    store, _ = against_profiler(pytorch("transformer", 20), report, [Kind.KERNEL])
    check_nothing_lost(store)


STREAMS = """
import os, sys, torch
numbers = torch.ones(1 << 24).xpu()
torch.xpu.synchronize()
with torch.xpu.stream(torch.xpu.Stream()):
    numbers.add_(1).cpu()
if not (child := os.fork()):
    sys.exit(7)
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
"""


def test_copies_have_their_directions_and_streams_and_a_forked_child_ends(python, tmp_path):
    store, _ = record(tmp_path, python, "-c", STREAMS)
    there, back = (each for each in store.events(kinds=[Kind.COPY]).rows() if each.value == 4 << 24)
    directions = [each.flags & Flag.DIRECTION for each in (there, back)]
    assert directions == [Direction.HtoD, Direction.DtoH]
    assert there.lane != back.lane


@pytest.mark.parametrize("switch", [False, True])
def test_the_programs_own_profile_has_its_kernels_and_janus_has_the_rest(pytorch, switch):
    workload = pytorch("launches", 3)
    arguments = "plain", "profiled", "plain", "--trace", workload.trace
    store, phases = workload.watched(*arguments, options=["--no-pti"] * switch)
    each = workload.steps * LAUNCHES
    assert tally_of_trace(workload.trace).of(Kind.KERNEL).total() == each
    ours = [len(store.events(phase.window, [Kind.KERNEL])) for phase in phases]
    assert ours == ([0, 0, 0] if switch else [each, 0, each])


def test_pausing_changes_no_result_and_loses_no_traced_work(pytorch, report):
    workload = pytorch("transformer", 100)
    [alone] = workload.alone()
    store, [phase] = workload.watched(options=["--max-overhead=0.01%"])
    report(notices(store))
    assert store.is_sampled
    assert phase.result == pytest.approx(alone.result, rel=0.05)
    assert names(store, Kind.KERNEL)
    check_nothing_lost(store)


LATE = """
import janusmon, numpy
from janusmon.backends.known_work import ELEMENTS
from janusmon.backends.xpu import workload
workload._count_up(0, numpy.zeros(ELEMENTS, numpy.uint32))
with janusmon.profile(activities=["xpu"], output="run.janus") as profile:
    workload._count_up(0, numpy.zeros(ELEMENTS, numpy.uint32))
assert not profile.unavailable, profile.unavailable
"""


def test_a_profile_that_starts_after_the_driver_has_its_own_kernels(tmp_path):
    environment = os.environ | checks._selection()
    subprocess.run([sys.executable, "-c", LATE], cwd=tmp_path, env=environment, check=True)
    kernels = Recording(tmp_path / "run.janus").counts(Kind.KERNEL)
    assert kernels[known_work.KERNEL] == known_work.LAUNCHES


def test_the_cost_on_tiny_operators(pytorch, report):
    report_overhead_on(pytorch("launches", 50), report, Kind.KERNEL)
