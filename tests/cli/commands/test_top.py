"""`janus top`, on processes and runs that these tests start."""

import os
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from janusmon.capture import sockets
from tests.support.attaching import admit_parent, is_recording, wait_until_left
from tests.support.cards import Kernel
from tests.support.commands import JANUS, janus, wait_for
from tests.support.terminal import Terminal

WAITS = "import os, sys; os.fork(); print(flush=True); sys.stdin.read()"


@pytest.fixture
def start(tmp_path):
    """Starts a program of two processes, which end with the test."""
    (tmp_path / "waits.py").write_text(WAITS)
    with ExitStack() as stack:

        def started(*arguments, under=()):
            command = [*under, sys.executable, "waits.py", *arguments]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(command, cwd=tmp_path, preexec_fn=admit_parent, **pipes)
            stack.enter_context(process)
            assert process.stdout.read(2) == b"\n\n"
            return process

        yield started


def test_with_no_terminal_it_prints_each_program_once_as_harmless_text(
    start, tmp_path, monkeypatch
):
    mark = f"mark{os.getpid()}"
    kernel = Kernel(tmp_path, monkeypatch)
    kernel.card(1, "amdgpu", {"gpu_busy_percent": 73, "product_name": "Card\x1b[2J"})
    kernel.card(2, "xe", {"power/runtime_status": "suspended"})
    alone = start(mark, "--token=hunter2", "\x1b]0;[red]\n")
    start(mark, under=[*JANUS, "run", "-o", "r.janus"])
    kernel.compute(alone.pid, 1, 3 * 10**9)
    text = janus("top").stdout
    assert "hunter2" not in text and "\x1b" not in text
    run, process = [line.split() for line in text.splitlines() if mark in line]
    assert run[:2] == ["janus", "run"]
    assert process[:2] == ["Python", str(alone.pid)]
    assert "card1 n/a 3.00 GB" in " ".join(process)
    assert process[-2:] == ["--token=***", r"'\x1b]0;[red]\n'"]
    cards = [line.split() for line in text.splitlines() if line.startswith("card")]
    assert (cards[0][:3], cards[1][-1]) == (["card1", r"Card\x1b[2J", "73%"], "asleep")


def pick(terminal, mark, kind):
    """Leaves only the test's own program in the list."""
    terminal.wait_for("Programs")
    terminal.press(f"/{mark}\r")
    terminal.wait_for(f"filter {mark}")
    wait_for(lambda: any(x[0] == ">" and kind in x for x in terminal.text.splitlines()))
    terminal.press("\r")


def test_enter_watches_a_run_and_leaving_returns_to_the_list(start):
    mark = f"mark{os.getpid()}"
    run = start(mark, under=[*JANUS, "run", "-o", "r.janus"])
    with Terminal("top") as terminal:
        pick(terminal, mark, "janus run")
        terminal.wait_for("LIVE")
        terminal.press("ql")
        terminal.wait_for("janus top")
        terminal.press("q")
        assert terminal.process.wait() == 0
        assert terminal.is_restored()
    assert run.poll() is None


def has_agent(process):
    return any("libjanus" in each.path for each in process.memory_maps())


def test_a_process_gets_the_agent_only_after_a_yes(start, tmp_path, monkeypatch):
    mark = f"mark{os.getpid()}"
    process = psutil.Process(start(mark).pid)
    monkeypatch.chdir(tmp_path)
    with Terminal("top") as terminal:

        def answer(key, expected):
            terminal.wait_for(f"Trace process {process.pid}?")
            terminal.press(key)
            terminal.wait_for(expected)

        pick(terminal, mark, "Python")
        answer("n", f"Process {process.pid}")
        terminal.press("\r")
        answer("g", "LIVE")
        assert "janus run" not in next(x for x in janus("top").stdout.splitlines() if mark in x)
        terminal.press("q")
        terminal.wait_for("janus top")
        assert not has_agent(process) and not list(tmp_path.glob("*.janus"))

        terminal.press("\r")
        answer("y", "LIVE")
        assert is_recording(process.pid)
        assert "janus run" in next(x for x in janus("top").stdout.splitlines() if mark in x)
        terminal.press("q")
        terminal.wait_for("janus top")
        (recording,) = tmp_path.glob(f"janus-python*_{process.pid}-*.janus")
        terminal.wait_for(recording.name)
        wait_until_left(process.pid)
    wait_for(lambda: not sockets.live_runs())
    assert process.status() == psutil.STATUS_SLEEPING
