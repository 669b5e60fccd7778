"""The GPU tests' programs and comparisons, as far as a CPU and real traces can take them."""

from collections import Counter

import numpy as np
import pytest

from janusmon.model.events import WORK, Kind
from janusmon.session.files import open_files
from tests.gpu.attaching import Endless, counts_between, report_visits
from tests.gpu.comparing import (
    Tally,
    against_profiler,
    check_counts,
    check_times,
    report_overhead,
    tally_of_store,
    tally_of_trace,
)
from tests.gpu.test_busy_time import RULES
from tests.gpu.workloads import Workload
from tests.support.watched import torch_python

NAMES = "aten::add_", "aten::item"


def test_the_transformer_has_torch_profilers_operators_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # The profiler does not see the pool's threads.
    workload = Workload(torch_python(), "torch_work.py", "cpu", tmp_path, "transformer", 3)
    store, phase = against_profiler(workload, print, [Kind.OP])
    assert len(store.events(phase.window, [Kind.STEP])) == 3


def test_every_step_has_its_operators_after_an_attach_on_the_cpu(tmp_path):
    with Endless(torch_python(), "cpu", "graph", Kind.OP, phase_s=0.2) as program:
        store, figures = program.visit(tmp_path / "run.janus")
        program.finish()
    report_visits(print, "graph", [figures])
    events = store.events(kinds=[Kind.OP])
    adds, ends = (events[events.name == store.catalog.find_name(x)] for x in NAMES)
    assert np.median(counts_between(adds, ends)) == 20  # a full ring may have dropped some


@pytest.mark.parametrize("name", ["a100-cuda-graphs", "h100-bert"])
def test_a_real_trace_agrees_with_its_recording_and_not_with_a_part_of_it(traces, name):
    path = traces / f"kineto/{name}.json.gz"
    store, theirs = open_files([path]).store, tally_of_trace(path)
    check_counts(tally_of_store(store), theirs, *WORK)
    check_times(tally_of_store(store), [theirs])
    last = store.events(kinds=WORK).row(-1)
    earlier = store.extent()._replace(end_ns=last.start_ns - 1)
    with pytest.raises(AssertionError, match="janus has"):
        check_counts(tally_of_store(store, earlier), theirs, *WORK)


def test_two_empty_tallies_do_not_agree():
    with pytest.raises(AssertionError, match="nothing to compare"):
        check_counts(Tally(Counter(), 0), Tally(Counter(), 0), *WORK)


@pytest.mark.parametrize(("agrees", "does_not"), [(981, 979), (1121, 1123)])
def test_times_may_be_two_percent_beyond_the_profilers_own_runs(agrees, does_not):
    theirs = [Tally(Counter(), 1100), Tally(Counter(), 1000)]
    check_times(Tally(Counter(), agrees), theirs)
    with pytest.raises(AssertionError, match="1000 to 1100"):
        check_times(Tally(Counter(), does_not), theirs)


def test_overhead_is_the_median_of_the_ratios_within_each_round():
    lines, alone_ns, slowed_ns = [], iter([1000, 2000, 4000]), iter([3000, 2200, 4800])
    report_overhead(lines.append, alone_ns.__next__, {"slowed": slowed_ns.__next__})
    assert lines == ["alone: 2.000 (1.000 to 4.000) µs", "slowed / alone: 1.200 (1.100 to 3.000)"]


def test_each_slow_program_and_its_fix_compute_the_same(tmp_path):
    workload = Workload(torch_python(), "busy_work.py", "cpu", tmp_path, ",".join(RULES), 1)
    results = [phase.result for phase in workload.alone("slow", "fixed")]
    assert len(results) == 2 * len(RULES) == 12
    assert results[1::2] == pytest.approx(results[::2], rel=0.05)
