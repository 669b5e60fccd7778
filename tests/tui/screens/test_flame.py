"""The Flame screen."""

import pytest

from tests.support.programs import MS, Program, S
from tests.support.sampling import LOAD, WAIT, dump, sample, sampled_training, stalling
from tests.support.screens import User


@pytest.fixture(scope="module")
def store():
    run = sampled_training(Program(), 21, 30 * MS, 70 * MS)
    sample(run, [(S, run.now, [f"a.py(1): 日本{at}" for at in range(60)])], run.thread(7, "deep"))
    return run.finish()


def test_boxes_are_as_wide_as_their_time_and_tab_keeps_only_the_starved_time(store):
    user = User(store)
    user.press("F")
    wait, load = user.row("synchronize").split("▏")[1:]
    assert (wait.strip(), load.strip()) == ("torch/cuda.py: synchronize 70%", "data.py: load 30%")
    assert len(wait) + 1 == round(0.7 * 78)
    text = user.press("tab")
    assert "600 ms while device 0 had nothing queued" in text
    assert "synchronize" not in text
    assert "▏load batch" in user.press("t")


def test_the_cursor_zooms_and_leads_to_the_timeline(store):
    user = User(store)
    assert "line 23 70%, line 21 30%" in user.press("F")
    assert "─ data.py: load" in user.press("j", "l")
    user.press("enter")
    assert user.row("▏data.py: load").count("▏") == 1
    assert "▏torch/cuda.py" in user.press("escape")
    assert "python frame" in user.press("c")
    assert user.viewer.screen.name == "Timeline"


@pytest.mark.parametrize("size", [(40, 10), (80, 24), (160, 45)])
def test_a_deep_stack_of_another_thread_scrolls_at_any_size(store, size):
    user = User(store, size)
    assert "▏a.py: 日本59 " in user.press("F", "]")
    assert "▏a.py: 日本0 " in user.press("g", "j")
    assert "▏a.py: 日本41 " in user.type("/本41")
    user.press(*"wsk0Gh", "pageup", "enter", "enter", "escape", "tab", "tab", "j", "tab", "[")


def test_f_on_a_stall_opens_its_stacks():
    def read(run, start_ns):
        dump(run, LOAD, S, start_ns + S)
        dump(run, WAIT, S, start_ns + S, 7, "prefetch")

    user = User(stalling(read))
    assert "F stacks" in user.text
    lines = [line.strip() for line in user.press("F").splitlines()]
    assert lines[5:13] == ["main thread", *LOAD, "prefetch", *WAIT]


def test_a_run_with_nothing_of_the_host_says_how_to_get_it():
    user = User(Program().finish())
    assert "--with-stack" in user.press("F", "j", "enter")
    assert "stood still" in user.press("tab", "tab")
