"""What `janus top` draws of a machine that is written down, and what its keys do."""

from pathlib import Path

import psutil
import pytest

from janusmon.backends.protocol import GpuState, GpuUse
from janusmon.capture.attach import loading
from janusmon.model.entities import Device
from janusmon.session.machine import MachineState
from janusmon.session.programs import KnownRun, ListedProgram
from janusmon.tui.draw.text import length, plain
from janusmon.tui.top.screen import TopScreen, WatchChoice
from janusmon.tui.top.tables import as_text

GB = 10**9
ME = psutil.Process()
RUN = KnownRun(Path("/run.sock"), ME.pid, "python train.py", "/data/train.janus")


def program(pid, command, **facts):
    usual = {"started_s": ME.create_time(), "user": "me", "is_mine": True, "cpu_percent": 50}
    return ListedProgram(pid, facts.pop("pids", (pid,)), command, **usual | facts)


def machine(*programs, gpus=2):
    gauges = {
        "utilization_percent": 87,
        "memory_used_bytes": 60 * GB,
        "memory_total_bytes": 80 * GB,
    }
    users = [{ME.pid: GpuUse(20 * GB, 30), 7: GpuUse(5 * GB, 45)}, {7: GpuUse(GB, 10)}]
    states = [
        GpuState(
            Device(f"g{at}", at, "H100", "cuda"), gauges | {"throttle_bits": 4 * at}, users[at % 2]
        )
        for at in range(gpus)
    ]
    states += [GpuState(Device("c", "card1", "Radeon", "rocm"), {}, {}, True)] * bool(gpus)
    host = GpuState(Device("host", "CPU", "8 cores", "cpu"), {"utilization_percent": 12}, {})
    return MachineState(states, host, list(programs), [], 2)


def shown(screen, *keys, size=(120, 30)):
    for key in keys:
        screen.press(key)
    return plain(screen.draw(*size))


def row(text, part):
    return next(line for line in text.splitlines() if part in line).split()


def test_a_run_adds_up_its_processes_and_comes_first():
    run = program(ME.pid, RUN.title, kind="janus run", run=RUN, pids=(ME.pid, 7))
    text = shown(TopScreen(machine(program(3, "python idle.py"), run)))
    assert " ".join(row(text, "> python train.py")[6:12]) == "2 GPUs 75% 26.0 GB 50%"
    assert row(text, "Radeon") == ["card1", "Radeon", "asleep"]
    assert "GPU1: throttled by its power cap" in text
    assert "on GPU0, GPU1 · recording to /data/train.janus" in text


def test_enter_on_a_run_chooses_it_without_asking():
    run = program(ME.pid, RUN.title, run=RUN)
    screen = TopScreen(machine(run))
    screen.press("enter")
    assert (screen.choice, screen.finished) == (WatchChoice(run), True)


@pytest.mark.parametrize(
    ("answer", "trace"), [("y", True), ("g", False), ("enter", None), ("escape", None), ("n", None)]
)
def test_a_process_is_traced_only_after_a_yes_and_it_is_the_one_asked_about(answer, trace):
    mine = program(ME.pid, "python mine.py")
    screen = TopScreen(machine(mine, gpus=0))
    assert f"Trace process {ME.pid}?" in shown(screen, "enter")
    screen.take(machine(program(1, "python newer.py"), mine, gpus=0))
    screen.press(answer)
    assert screen.choice == (None if trace is None else WatchChoice(mine, trace))


def test_what_cannot_be_traced_says_why_and_is_offered_only_gauges(monkeypatch):
    monkeypatch.setattr(loading, "why_not_loadable", lambda pid: f"Process {pid} belongs to ada.")
    theirs = program(ME.pid, "theirs", user="ada", is_mine=False)
    screen = TopScreen(machine(theirs))
    text = shown(screen, "enter")
    assert f"It cannot be traced. Process {ME.pid} belongs to ada." in text
    assert "trace it" not in text
    screen.press("y")
    assert screen.choice is None
    shown(screen, "enter", "g")
    assert screen.choice == WatchChoice(theirs, trace=False)


def test_the_columns_of_gpus_take_room_only_while_a_program_is_on_one():
    assert "GPU mem" not in shown(TopScreen(machine(program(3, "python idle.py"))))
    assert "GPU mem" in shown(TopScreen(machine(program(7, "server"))))


def test_a_pid_that_has_passed_to_another_process_is_left_alone():
    screen = TopScreen(machine(program(ME.pid, "python old.py", started_s=1.0)))
    assert "has ended" in shown(screen, "enter", "y")
    assert screen.choice is None


def test_the_list_narrows_by_text_and_by_gpu():
    screen = TopScreen(machine(program(7, "server"), program(ME.pid, "trainer")))
    for keys, expected in [
        (["/", *"TRAIN", "enter"], "trainer"),
        (["tab", "j", "enter"], "server"),
    ]:
        text = shown(screen, *keys)
        assert [name for name in ("server", "trainer") if name in text] == [expected]
    assert "trainer" in shown(screen, "escape")


@pytest.mark.parametrize("size", [(1, 2), (40, 10), (80, 24), (160, 45), (400, 100)])
@pytest.mark.parametrize("gpus", [0, 60])
def test_every_state_fills_the_terminal_exactly(size, gpus):
    programs = [program(ME.pid + n, "模型 " * 90, cpu_percent=None) for n in range(gpus)]
    screen = TopScreen(machine(*programs, gpus=gpus))
    screen.remember()
    for key in ["x", "enter", "escape", ">", "tab", "G", "?", "?", "/"]:
        screen.press(key)
        assert [length(line) for line in screen.draw(*size)] == [size[0]] * size[1]


def test_the_plain_list_cuts_nothing_and_unknown_is_not_zero():
    theirs = program(3, "x" * 5000, cpu_percent=None, user="a-long-user-name", is_mine=False)
    text = as_text(machine(theirs, gpus=0))
    assert "No NVIDIA, AMD or Intel GPU" in text
    assert row(text, "x" * 5000)[:4] == ["3", "a-long-user-name", "n/a", "n/a"]
