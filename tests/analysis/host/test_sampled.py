"""Sampled frames as whole calls, and beside the ranges that they ran with."""

import pytest

from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.host.sampled import shown_name, whole_calls
from janusmon.analysis.host.stacks import Host
from janusmon.model.events import Kind
from janusmon.model.intervals import Intervals
from tests.support.programs import MS, US, Program, S
from tests.support.sampling import FORWARD, LOAD, WAIT, sample, sampled_training


def calls_in(store, events=None):
    calls = whole_calls(store.events() if events is None else events, store.catalog).by_start()
    return [(shown_name(x, store.catalog), round(x.duration_ns / MS)) for x in calls.rows()]


def test_a_call_is_whole_whatever_lines_it_went_through_and_however_long_it_took():
    run = Program()
    stacks = [
        ["a.py(1): main", "a.py(5): read", "a.py(20): parse"],
        ["a.py(1): main", "a.py(6): read", "a.py(21): parse"],
        ["a.py(2): main", "a.py(9): write", "a.py(20): parse"],
    ]
    sample(run, [(S + at * 700 * MS, S + (at + 1) * 700 * MS, x) for at, x in enumerate(stacks)])
    assert calls_in(run.finish()) == [
        ("a.py: main", 2100),
        ("a.py: read", 1400),
        ("a.py: parse", 1400),
        ("a.py: write", 700),
        ("a.py: parse", 700),
    ]


def test_traced_calls_that_touch_stay_apart():
    run = Program()
    for _ in range(2):
        run.host("a.py(1): f", MS, Kind.FRAME)
    assert calls_in(run.finish()) == [("a.py(1): f", 1)] * 2


def test_a_piece_whose_callers_are_yet_to_be_recorded_is_not_shown_as_outermost():
    run = Program()
    sample(run, [(S, S + 600 * MS, LOAD), (S + 600 * MS, S + 700 * MS, WAIT)])
    store = run.finish()
    so_far = store.events()[store.events().end_ns <= S + 600 * MS]
    assert [length for _, length in calls_in(store, so_far)] == [500] * 3


@pytest.mark.parametrize(("load_ns", "gemm_ns"), [(1300 * US, 20 * MS), (31 * MS, 1300 * US)])
def test_no_stack_has_a_frame_that_had_returned_before_its_range_began(load_ns, gemm_ns):
    run = sampled_training(Program(), 60, load_ns, gemm_ns)
    store = run.finish()
    host, stacks = Host(store.events(), store.catalog), set()
    for event in store.events(kinds=[Kind.RANGE, Kind.LAUNCH, Kind.SYNC]).rows():
        stacks |= {host.stack_at(event.lane, at) for at in (event.start_ns, event.end_ns - 1)}
    true = {(*LOAD, "load batch"), (*FORWARD, "launch"), (*WAIT, "synchronize")}
    assert stacks <= true | {each[-1:] for each in true}
    assert {(*LOAD, "load batch"), (*WAIT, "synchronize")} <= stacks


def test_short_gaps_are_not_blamed_on_the_line_that_was_sampled_before_them():
    diagnosis = diagnose(sampled_training(Program(), 60, 1300 * US, 8 * MS).finish())
    assert diagnosis.devices[0].host.line == LOAD[-1]
    assert {gap.host.line for gap in diagnosis.gaps} == {LOAD[-1], None}
    assert not any(WAIT[-1] in each.instance.stack for each in diagnosis.findings)


def test_the_line_is_one_that_ran_inside_the_range_that_is_named():
    run, thread = Program(), 0
    for kind, name, start, end in [
        (Kind.RANGE, "load", 0, 60),
        (Kind.RANGE, "decode", 0, 35),
        (Kind.FRAME, "a.py(1): decode", 0, 35),
        (Kind.FRAME, "a.py(9): log", 35, 100),
    ]:
        run.add(kind, run.thread(), name, start * MS, end * MS)
    store = run.finish()
    code = Host(store.events(), store.catalog).code(thread, Intervals.merge([0], [100 * MS]))
    assert (code.stack, code.line) == (("load",), "a.py(1): decode")
