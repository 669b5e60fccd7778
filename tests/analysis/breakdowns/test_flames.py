"""The host's time as trees of calls."""

import pytest

from janusmon.analysis.breakdowns.flames import FlameKey, host_flames
from janusmon.analysis.diagnose import diagnose
from janusmon.model.events import Kind
from tests.support.programs import MS, US, Program
from tests.support.sampling import sampled_training


def flame(store, python, starved):
    return host_flames(store, None, None, 100_000).threads[0].roots[FlameKey(python, starved)]


def tree(node):
    return {child.name: (child.total_ns, tree(child)) for child in node.children}


def test_ranges_add_up_by_their_callers_in_all_the_time_and_with_nothing_queued():
    run = Program()
    for step in range(11):
        for name, inner_ns in ((f"load {step}", 6 * MS), ("log", 2 * MS)):
            began = run.now
            run.host("read", inner_ns)
            run.now += MS
            run.add(Kind.RANGE, run.thread(), name, began, run.now)
            if name != "log":
                run.launch("gemm", 20 * MS)
        run.sync()
        run.step()
    store = run.finish()
    everything, starved = flame(store, False, False), flame(store, False, True)
    load = 70 * MS, {"read": (60 * MS, {})}
    assert (tree(everything)["load N"], tree(starved)["load N"]) == (load, load)
    assert tree(everything)["log"] == (30 * MS, {"read": (20 * MS, {})})
    assert "log" not in tree(starved)
    assert starved.total_ns == diagnose(store).devices[0].budget.nothing_queued_ns
    assert dict(everything.own_times())["read"] == 80 * MS


@pytest.mark.parametrize("load_ns", [1300 * US, 31 * MS, 203 * MS])
def test_gaps_longer_or_shorter_than_a_sample_go_to_the_code_that_ran_in_them(load_ns):
    store = sampled_training(Program(), 41, load_ns, 21 * MS).finish()
    own = dict(flame(store, True, True).own_times())
    assert own["data.py: load"] == pytest.approx(40 * load_ns, rel=0.05)
    assert own.get("torch/cuda.py: synchronize", 0) < 0.03 * own["data.py: load"]
    whole = flame(store, True, False)
    assert dict(whole.own_times())["torch/cuda.py: synchronize"] == pytest.approx(
        840 * MS, rel=0.05
    )
    (main,) = whole.children[0].children
    assert (main.name, main.total_ns) == ("train.py: main", pytest.approx(whole.total_ns))
    assert {x.name for x in main.children if x.library} == {"torch/cuda.py: synchronize"}
