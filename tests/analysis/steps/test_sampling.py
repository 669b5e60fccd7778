"""Made-up runs of which only some steps were traced, and in which those steps are slower."""

import io
import json
from dataclasses import dataclass

import numpy as np
import pytest

from janusmon.analysis.analyze import analyze
from janusmon.analysis.compare.comparison import compare
from janusmon.analysis.compare.gate import judge
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.ranks.sums import communication
from janusmon.exporters.steps import write_steps
from janusmon.model.entities import Lane, LaneKind
from janusmon.model.errors import JanusError
from janusmon.model.events import Events, Flag, Kind
from janusmon.model.intervals import Window
from janusmon.recording.files import FileMedium
from janusmon.report.contents.profile_data import data
from janusmon.store.store import Store
from tests.support.programs import MS, US, Program, S, rules
from tests.support.runs import RunBuilder
from tests.support.stores import table
from tests.support.training import Training

STEPS = np.arange(400)
TRACED = STEPS % 48 < 6


@dataclass
class Sampled(Training):
    """Each rank traces the steps of its own mask, and loses the events of the others."""

    masks: tuple = (TRACED,)

    def costing(self, factor):
        for rank, mask in enumerate(self.masks):
            self.slow(STEPS[mask], factor, rank)
        return self

    def events(self, run, rank=0):
        events, edges_ns, mask = super().events(run, rank), self.edges_ns, self.masks[rank]
        step = np.searchsorted(edges_ns, events.start_ns, side="right").clip(max=self.steps) - 1
        lane = run.catalog.lane(Lane(run.source, LaneKind.SAMPLES))
        pauses = Events.of(
            edges_ns[:-1][~mask], end_ns=edges_ns[1:][~mask], kind=Kind.UNTRACED, lane=lane
        )
        kept = events[mask[step] | events.is_kind(Kind.RANGE, Kind.STEP)]
        return Events.concat([kept, pauses]).by_start()


def rows_of(store):
    file = io.BytesIO()
    write_steps(store, "json", file, lambda share: None)
    return json.loads(file.getvalue())["steps"]


def test_untraced_time_is_missing_and_totals_are_of_the_traced_steps():
    job = Sampled(400)
    store = job.store()
    rows, report = rows_of(store), data(analyze(store))
    assert [row["traced"] for row in rows] == TRACED.tolist()
    assert [row["duration_ns"] for row in rows[1:]] == np.diff(job.edges_ns)[1:].tolist()
    assert all(row["missing_ns"] == row["duration_ns"] * (not row["traced"]) for row in rows)
    assert (report["steps"]["count"], report["steps"]["traced"]) == (399, TRACED[1:].sum())
    assert report["kernels"][0]["count"] == 4 * TRACED.sum()
    for device in (*report["devices"], *report["in_window"]["devices"]):
        assert device["idle_ns"] <= 15 * US * TRACED.sum()
    estimated = report["in_window"]["devices"][0]["estimated"]
    assert estimated["compute_ns"] == pytest.approx(399 * 20 * MS, rel=1e-3)
    assert "estimated" in report["in_window"]["scope"]


def test_steps_keep_their_numbers_when_a_long_start_up_has_paused_the_first():
    job = Sampled(400, masks=(TRACED & (STEPS > 0),))
    ends_ns = [row["start_ns"] + row["duration_ns"] for row in rows_of(job.store())]
    assert ends_ns == job.edges_ns[1:].tolist()


@pytest.mark.parametrize("factor", [1.04, 1.4, 3])
@pytest.mark.parametrize("mask", [TRACED, (STEPS < 6) | (STEPS >= 388), STEPS % 12 < 6])
def test_the_cost_of_tracing_is_no_finding(mask, factor):
    job = Sampled(400, noise=0.03, masks=(mask,)).costing(factor)
    job.slow(STEPS[mask != np.roll(mask, 1)], 2)  # switching it on and off
    assert not rules(diagnose(job.store()))


@pytest.mark.parametrize("step", [104, 98], ids=["untraced", "traced"])
@pytest.mark.parametrize("cause", ["checkpoint", "host-code"])
def test_a_stall_is_found_and_named_in_any_step(step, cause):
    attrs = {"cause": cause} if cause == "checkpoint" else {}
    job = Sampled(400, noise=0.02).costing(1.4).pause("write", [step], 300 * MS, **attrs)
    [stall] = diagnose(job.store()).findings
    assert (stall.rule, stall.cause, stall.name) == ("stall", cause, "write")
    assert stall.steps.numbers.tolist() == [step]
    assert stall.saving_ns == pytest.approx(300 * MS, rel=0.02)


def test_two_kinds_of_stall_in_untraced_steps_are_told_apart():
    job = Sampled(400).costing(1.4).pause("upload", STEPS[10::48], 100 * MS)
    found = diagnose(job.pause("plot", [30], 200 * MS).store()).findings
    assert [(each.name, each.steps.period) for each in found] == [("upload", 48), ("plot", None)]


def test_a_regression_is_found_and_explained_by_the_traced_steps():
    [found] = diagnose(Sampled(400).costing(1.2).slow(STEPS[270:], 1.5).store()).findings
    assert (found.rule, found.name) == ("regression", "gemm")
    assert found.saving_ns == pytest.approx(130 * 10 * MS, rel=0.1)


def test_a_steady_loss_is_scaled_to_all_steps():
    first = diagnose(Sampled(400).pause("load batch", STEPS, 10 * MS).store()).findings[0]
    assert (first.rule, first.cause) == ("host-starved", "data-loading")
    assert first.saving_ns == pytest.approx(399 * 10 * MS, rel=0.02)


def test_a_rank_that_traces_more_steps_is_no_straggler_and_a_late_one_is():
    masks = TRACED, STEPS % 12 < 6, TRACED
    job = Sampled(400, ranks=3, masks=masks).costing(1.4)
    assert rules(diagnose(job.store())) == ["exposed-comm"]
    first = diagnose(job.pause("load batch", STEPS, 10 * MS, rank=2).store()).findings[0]
    assert (first.rule, first.rank) == ("straggler", 2)


def test_collectives_are_matched_in_the_steps_that_all_ranks_traced():
    job = Sampled(400, ranks=3, masks=(STEPS % 12 < 6, TRACED, STEPS % 24 < 6))
    found = communication(job.pause("load batch", STEPS, 10 * MS, rank=2).store(), None)
    assert [each.wait_ns for each in found.ranks] == [TRACED.sum() * 10 * MS] * 2 + [0]


def test_a_live_run_has_the_rows_of_its_file_and_says_when_steps_have_stopped():
    job, run, live = Sampled(400, noise=0.03).pause("upload", [70], 2 * S), RunBuilder(), Store()
    events, before_ns = job.events(run), 0
    events = events[events.start_ns < job.edges_ns[-1]]
    run.file.flush()
    live.live = True
    live.add(FileMedium(run.file))
    for now_ns in (S + 110 * MS, 3 * S, 5 * S, 9 * S, 20 * S, 60 * S):
        run.writer.add(events[(events.end_ns > before_ns) & (events.end_ns <= now_ns)])
        run.writer.reach(before_ns := now_ns)
        run.writer.flush()
        run.file.flush()
        live.advance()
        assert any("Steps stopped" in x for x in diagnose(live).left_out) == (now_ns == 60 * S)
    assert table(live) == table(run.finish())


def test_the_gate_compares_like_with_like():
    def run(mask, layer_ns=5 * MS):
        return Sampled(400, layer_ns=layer_ns, noise=0.01, masks=(mask,)).costing(1.4).store()

    rare, often, always = run(TRACED), run(STEPS % 12 < 6), run(STEPS >= 0)
    for old, new in ((rare, often), (rare, always), (always, rare)):
        found = compare(old, new)
        assert abs(found.step.share) < 0.02
        assert [(each.old_count, each.new_count) for each in found.kernels] == [(4, 4)]
        assert not judge(found, 0.05, None).failures
    assert "gemm" in judge(compare(rare, run(TRACED, 6 * MS)), 0.05, None).failures[0]


def pause(program, start_ns, end_ns, flags=0):
    lane = program.catalog.lane(Lane(program.source, LaneKind.SAMPLES))
    program.add(Kind.UNTRACED, lane, "untraced", start_ns, end_ns, flags=flags)


def test_a_host_that_runs_ahead_keeps_its_step_lengths_and_has_no_idle_device():
    program = Program()
    for step in range(120):
        start_ns, due_ns = program.now, program.now + 25 * MS
        if step % 30 >= 6:
            pause(program, start_ns, start_ns + 10 * MS)
        else:
            program.launch("gemm", 10 * MS, not_before=due_ns)
        if step and step % 30 == 0:
            pause(program, start_ns, due_ns, Flag.UNFINISHED)
        program.now = start_ns + 10 * MS
        program.step()
    store = program.finish()
    assert {(row["duration_ns"], row["idle_ns"]) for row in rows_of(store)[6:]} == {(10 * MS, 0)}
    assert "stall" not in rules(diagnose(store))


def test_stretches_of_time_speak_for_a_run_with_no_steps():
    program = Program()
    for _ in range(4):
        for _ in range(30):
            program.host("load batch", 10 * MS)
            program.launch("gemm", 10 * MS)
            program.sync()
        pause(program, program.now, program.now + 2500 * MS)
        program.now += 2500 * MS
    store = program.finish()
    found = diagnose(store)
    assert found.steps is None
    assert found.findings[0].rule == "host-starved"
    assert found.findings[0].saving_ns == pytest.approx(found.window.duration_ns / 2, rel=0.05)
    with pytest.raises(JanusError, match="only be compared by its steps"):
        compare(store, store)


def test_a_run_that_is_not_sampled_is_not_searched_for_untraced_time(monkeypatch):
    """Each of a thousand ranks asks, so a search of every recording would be quadratic."""
    store = Program().finish()
    assert not store.is_sampled
    monkeypatch.delattr(type(store), "blocks")
    monkeypatch.delattr(type(store), "estimate")
    assert not len(store.untraced(Window(0, S)))
