"""The Ranks screen, and the reports that show the same."""

import re

import pytest

from janusmon.analysis.ranks import history
from janusmon.tui.panels.heat_map import MARGIN
from tests.support.commands import janus
from tests.support.jobs import Job, data_parallel, two_by_two
from tests.support.programs import MS
from tests.support.screens import User, training


def logging_from_step_6(job, step):
    if step >= 6:
        job.pause(2, "log metrics", (12 if step == 9 else 10) * MS)


@pytest.fixture(scope="module")
def job():
    return data_parallel(steps=21, before=logging_from_step_6)


def test_the_late_rank_is_hot_in_the_steps_in_which_it_was_late(job):
    user = User(job.store())
    assert "Rank 2 is late to collectives: its host is slow (log metrics)" in user.press("K")
    assert user.row("rank 2 ")[MARGIN:].startswith(
        "··" * 5 + "██" * 3 + "◆█" + "██" * 11 + " rank 2"
    )
    assert user.row("   1 ")[MARGIN:] == "··" * 20
    assert "late in step 9." in user.text
    assert user.row("all_reduce").split()[2:6] == ["4", "63", "66.1", "MB"]


@pytest.mark.parametrize("keys", [["enter"], ["tab", "enter"]])
def test_enter_goes_to_the_late_ranks_timeline_at_that_moment(job, keys):
    user = User(job.store(), (120, 40))
    text = user.press("K", *keys)
    selection = user.viewer.screen.selection
    start_ns, end_ns, *_ = [each for each in job.events[2] if each[3] == "log metrics"][9 - 6]
    assert (
        abs(selection.window.start_ns - start_ns - 5 * MS) < MS < selection.window.end_ns - end_ns
    )
    assert user.state.run.catalog.lanes[selection.lane].source == 2
    assert "Rank 2 came 1" in text
    assert "How late" in user.press("escape")


def test_one_late_rank_among_many_is_named_and_can_be_zoomed_to(monkeypatch):
    monkeypatch.setattr(history, "_MAX_CELLS", 300)
    job = Job(100)
    for step in range(7):
        job.pause(77, "save", 4 * MS * (1 + (step == 4)))
        job.work()
        job.meet()
        job.step()
    user = User(job.store())
    assert "latest of 16 ranks, mean of 2 steps" in user.press("K")
    assert "rank 77 4." in user.row("64-79")
    user.press("w", "w")
    assert "◆" in user.row("   77 ")
    user.press("enter")
    assert user.state.scope == "rank 77"
    assert user.viewer.screen.selection.window.duration_ns == pytest.approx(8.3 * MS, rel=0.05)


def test_an_even_job_is_cold_and_has_no_straggler():
    user = User(two_by_two(12).store())
    text = user.press("K")
    assert "too little or too unsteady for a straggler" in " ".join(text.split())
    assert not set("▂▄▆█") & set(text.partition("step |")[0])


@pytest.mark.parametrize("size", [(40, 10), (200, 60)])
def test_every_key_works_at_any_size_with_or_without_ranks(job, size):
    keys = "K", *"lljjjjjwGg0shke", "pagedown", "tab", ">", "j", "enter", "escape", "tab", "enter"
    for store, words in (
        (job.store(), "Rank"),
        (data_parallel(1).store(), "one"),
        (training(), "No"),
    ):
        user = User(store, size)
        assert words in user.press("K")
        user.press(*keys)


def test_reports_name_the_slowest_rank_and_draw_the_map(job, tmp_path):
    (run := tmp_path / "run").mkdir()
    for rank in job.ranks:
        job.record(rank, run / f"{rank}.janus")
    text = janus("profile", "analyze", run, "--focus=communication").stdout
    assert "Rank 2 is late to collectives" in text
    assert re.search(r"2 (·+)\1{4}(█+)\2{14}  rank 2: 7\.\d\d ms", text), text
    janus("profile", "analyze", run, "--format=html", f"--output={tmp_path / 'a.html'}")
    page = (tmp_path / "a.html").read_text()
    assert len(set(re.findall(r"ms late in step (\d+)", page))) == 15
    assert "Rank 2 is late to collectives" in page
