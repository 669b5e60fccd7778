"""--max-overhead on a loop that is bound by its launches. The cost is only reported."""

import subprocess
from functools import partial

import pytest

from janusmon.analysis.diagnose import diagnose
from janusmon.backends.installed import agent_path
from janusmon.model.events import Kind
from tests.gpu.comparing import report_overhead
from tests.gpu.workloads import PROGRAMS
from tests.support.commands import record

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(240)]

LIMIT = "--max-overhead=1%"
LAUNCHES, WARM_UP, STEPS = 100, 200, 12_000


@pytest.fixture
def loop(nvcc):
    built = nvcc(PROGRAMS / "stepping.cu", f"-I{agent_path('include')}", "-ldl")
    return [built, str(LAUNCHES), str(WARM_UP), str(STEPS)]


def test_the_traced_steps_have_all_their_kernels_and_the_others_none(loop, tmp_path, report):
    store, _ = record(tmp_path, *loop, options=[LIMIT])
    found, totals = diagnose(store), store.totals()
    report(f"{found.steps.traced} of {len(found.steps)} steps were traced")
    assert len(found.steps) == WARM_UP + STEPS - 1
    assert found.steps.traced < STEPS / 2
    for kind in (Kind.KERNEL, Kind.LAUNCH):
        assert totals.where(kind).count == LAUNCHES * (found.steps.traced + 1)
    assert not store.quality().untimed
    assert not {"hang", "regression"} & {each.rule for each in found.findings}


def test_the_cost_on_a_launch_bound_loop(loop, tmp_path, report):
    def watched_ns(*options):
        store, result = record(tmp_path, *loop, options=options)
        assert store.is_sampled == bool(options)
        return int(result.stdout)

    others = {"janus": watched_ns, f"janus {LIMIT}": partial(watched_ns, LIMIT)}
    report_overhead(report, lambda: int(subprocess.check_output(loop)), others)
