"""ROCm programs on an AMD GPU. PyTorch's build for ROCm calls that device "cuda" too."""

import json
import subprocess
import sys
from collections import Counter
from functools import partial

import numpy as np
import pytest

from janusmon.backends import known_work
from janusmon.backends.rocm.injection import has_driver
from janusmon.model.events import WORK, Kind
from tests.gpu.comparing import (
    Tally,
    check_counts,
    check_nothing_lost,
    in_graphs,
    report_overhead_on,
    tally_of_store,
    tally_of_trace,
)
from tests.gpu.conftest import python_for
from tests.gpu.workloads import Workload
from tests.support.commands import analyze, janus, record
from tests.support.watched import Recording

pytestmark = pytest.mark.gpu

LAUNCHES, NODES = 1000, 20  # as in the program


@pytest.fixture(scope="session", autouse=True)
def driver():
    if not has_driver({}):
        pytest.skip("there is no AMD GPU")


@pytest.fixture
def python():
    return python_for("import torch; assert torch.version.hip and torch.cuda.is_available()")


@pytest.fixture
def pytorch(python, tmp_path):
    return partial(Workload, python, "torch_work.py", "cuda", tmp_path)


@pytest.fixture
def gpu_title():
    return "AMD GPU"


def test_the_self_test_passes(report):
    checks = json.loads(janus("doctor", "--self-test", "--format=json").stdout)["checks"]
    ours = [x for x in checks if x["topic"] == "rocm" or "(rocm)" in x["found"]]
    for check in ours:
        report(check["found"])
    assert len(ours) > 1 and {check["status"] for check in ours} == {"ok"}


def test_every_launch_has_its_kernel_its_stream_and_the_cards_gauges(pytorch, tmp_path):
    workload = pytorch("launches", 300)
    store, [phase] = workload.watched()
    events = store.events(phase.window)
    names = Counter(store.catalog.names[name] for name in events.only(Kind.KERNEL).name)
    assert names.most_common(1)[0][1] == workload.steps * LAUNCHES
    assert np.isin(events.only(*WORK).corr, events.only(Kind.LAUNCH).corr).all()
    assert {store.catalog.lanes[lane].ident for lane in set(events.only(Kind.KERNEL).lane)} == {0}
    check_nothing_lost(store)
    found = analyze(tmp_path / "run.janus")
    (device,) = (each["device"] for each in found["devices"])
    assert "power_watts" in {x["name"] for x in found["gauges"] if x["device"] == device}


def without_blits(tally):
    """The profiler may call HIP's own kernels copies and fills."""
    kept = {key: count for key, count in tally.counts.items() if "__amd_rocclr_" not in key[1]}
    return Tally(Counter(kept), tally.kernels_ns)


def test_training_has_torch_profilers_kernels(pytorch, report):
    workload = pytorch("transformer", 20)
    store, [phase] = workload.watched()
    workload.alone("profiled", "--trace", workload.trace)
    ours, theirs = tally_of_store(store, phase.window), tally_of_trace(workload.trace)
    report(f"kernels took {ours.kernels_ns} ns, and {theirs.kernels_ns:.0f} by torch.profiler")
    check_counts(without_blits(ours), without_blits(theirs), Kind.KERNEL)
    check_nothing_lost(store)


def test_a_graphs_nodes_share_its_launch(pytorch):
    workload = pytorch("graph", 10)
    store, [phase] = workload.watched()
    nodes = in_graphs(store, phase)
    assert (len(nodes), len(set(nodes.corr))) == (workload.steps * NODES, workload.steps)


RANGED = """
import torch
with torch.cuda.nvtx.range("mine"):
    torch.ones(1 << 24).pin_memory().cuda().add_(1).cpu()
"""


def test_pytorchs_ranges_copies_and_memory_arrive(python, tmp_path):
    record(tmp_path, python, "-c", RANGED)
    run = Recording(tmp_path / "run.janus")
    assert run.counts()["mine"] == 1
    assert 4 << 24 in [row.value for row in run.rows(Kind.COPY)]
    assert max(row.value for row in run.rows(Kind.MEMORY)) >= 4 << 24


def test_the_programs_own_profile_has_its_kernels_with_the_switch(pytorch, report):
    workload, counts = pytorch("launches", 3), []
    for options in [], ["--no-rocprofiler"]:
        workload.watched("profiled", "--trace", workload.trace, options=options)
        counts.append(tally_of_trace(workload.trace).of(Kind.KERNEL).total())
    report(f"torch.profiler has {counts[0]} kernels under janus, and {counts[1]} with the switch")
    assert counts[1] >= workload.steps * LAUNCHES


PROFILED = """
import janusmon, numpy
from janusmon.backends.known_work import ELEMENTS
from janusmon.backends.rocm import workload
with janusmon.profile(activities=["rocm"], output="run.janus") as profile:
    workload._count_up(0, numpy.zeros(ELEMENTS, numpy.uint32))
assert not profile.unavailable, profile.unavailable
"""


def test_a_profile_that_starts_before_hip_has_its_kernels(tmp_path):
    subprocess.run([sys.executable, "-c", PROFILED], cwd=tmp_path, check=True)
    kernels = Recording(tmp_path / "run.janus").counts(Kind.KERNEL)
    assert kernels[known_work.KERNEL] == known_work.LAUNCHES


def test_the_cost_on_tiny_operators(pytorch, report):
    report_overhead_on(pytorch("launches", 50), report, Kind.KERNEL)
