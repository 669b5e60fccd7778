"""A program behaves the same with `janus run` in front of it as without.

Each row is a bash script on a terminal, run with `$RUN` empty and again with it `janus run`. What
it prints and how it ends must agree. When it prints a line `^C` or `^Z`, that key is pressed.
"""

import fcntl
import os
import re
import subprocess
import sys
import termios
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.commands import INSTALLED, ROOT, dependency, need, wait_for
from tests.support.terminal import Terminal

KEYS = {b"^C\n": b"\x03", b"^Z\n": b"\x1a"}
PATIENCE_S = 120
SIGNALS = "grep -E '^Sig(Ign|Blk)' /proc/self/status"
DESCRIPTORS = """sh -c 'ls /proc/$$/fd >> seen; true'"""
WAITS = """
import signal, sys
number = signal.Signals["SIG" + sys.argv[1]]
signal.pthread_sigmask(signal.SIG_BLOCK, [number])
print(flush=True, file=open("ready", "w"))
print("got", signal.sigwait([number]).name)
"""
SLEEPS = "import sys, time; print(sys.argv[1], flush=True); time.sleep(200)"
ASKS = "import sys; print(sys.argv[1], flush=True); print(open('go').read(), end='')"

# The script, and something that it prints either way. Its last line is how bash ended.
ROWS = {
    "streams": ("echo in | $RUN sh -c 'cat; echo out >&2' 2>e; head -1 e", "in\nout\n"),
    "arguments": (r"$RUN printf '[%s]' '' 'a b' $'\xff' -o --help", "[][a b]"),
    "status": ("exec $RUN sh -c 'exit 42'", "ended 42"),
    **{
        f"killed by {name}": (f"ulimit -c 0; exec $RUN sh -c 'kill -{name} $$'", f"ended -{number}")
        for name, number in {"INT": 2, "KILL": 9, "SEGV": 11, "PIPE": 13, "TERM": 15}.items()
    },
    "reader leaves": ("$RUN yes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n"),
    "ctrl-c ends a loop": ("for lr in 1 2 3; do $RUN $PY sleeps.py ^C; done", "^C\nended -2"),
    "interrupt is handled": (
        "for lr in 1 2; do $RUN $PY waits.py INT & read <ready; kill -INT $!; wait $!; done",
        "got SIGINT\ngot SIGINT\nended 0",
    ),
    "usual signals": (f"$RUN {SIGNALS}", "SigBlk:\t0000000000000000"),
    "all signals ignored": (f"env --ignore-signal $RUN {SIGNALS}", "SigIgn:\tfffffff"),
    "all signals blocked": (f"env --block-signal $RUN {SIGNALS}", "7ffbfeff"),
    "children ignored": ("exec env --ignore-signal=CHLD $RUN sh -c 'exit 3'", "ended 3"),
    **{
        f"sent {name}": (
            f"$RUN $PY waits.py {name} & read <ready; kill -{name} $!; wait $!",
            f"got SIG{name}\nended 0",
        )
        for name in ("ABRT", "WINCH", "XCPU", "RTMIN")
    },
    "stops itself": (
        "set -m; $RUN sh -c 'kill -STOP $$; echo resumed; exit 5'; echo $?; fg >&2; echo $?",
        "147\nresumed\n5\n",
    ),
    "ctrl-z": (
        "set -m; $RUN $PY asks.py ^Z; echo $?; echo on >go & fg %1 >&2; echo $?",
        "^Z\n148\non\n0\n",
    ),
    "reads the terminal from the background": (
        "set -m; $RUN head -1 & wait $!; echo $?; kill %1; until ! kill -0 $!; do sleep .05; done",
        "149\n",
    ),
    "is continued by its own pid": (
        "set -m; $RUN sh -c 'echo $$ >pid; kill -STOP $$; echo resumed' & wait $!; echo $?\n"
        "kill -CONT $(<pid); until ! kill -0 $!; do sleep .05; done",
        "147\nresumed\n",
    ),
    "job is stopped and its leader continued": (
        "set -m; $RUN $PY waits.py USR1 & read <ready; kill -STOP %1; wait $!; echo $?\n"
        'sh -c "kill -USR1 $!; kill -CONT $!"; until ! kill -0 $!; do sleep .05; done',
        "147\ngot SIGUSR1\n",
    ),
    "terminal": (
        """$RUN $PY -c 'import os; print(os.isatty(0), os.tcgetpgrp(0) == os.getpgrp())'""",
        "True True",
    ),
    "extra descriptors": (f"$RUN {DESCRIPTORS} 7</dev/null 8>&1; cat seen", "7\n8\n"),
    **{
        f"closed {closed}": (f"$RUN {DESCRIPTORS} {closed}; echo $?; cat seen", "0\n")
        for closed in ("<&-", ">&-", "2>&-", "<&- >&- 2>&-")
    },
    "closes its output early": (
        "$RUN sh -c 'exec >&-; cat go >seen' | { cat; echo ended >go; }; cat seen",
        "ended\n",
    ),
    "full stderr": ("exec $RUN sh -c 'exit 3' 2>/dev/full", "ended 3"),
    "limits": ("umask 027; ulimit -Sn 200; $RUN sh -c 'umask; ulimit -Sn'", "0027\n200\n"),
    "removes its folder": ("mkdir d; cd d; exec $RUN sh -c 'rmdir ../d; exit 3'", "ended 3"),
    "starts in no folder": ("mkdir d; cd d; rmdir ../d; exec $RUN $PY -c 'exit(3)'", "ended 3"),
    "environment": (
        """env -i $KEPT LANG=C.UTF-8 EMPTY= A=$'\\xff b' $RUN env | grep -aEv "^($OURS)=" """,
        " b\n",
    ),
    **{
        f"only {given}": (
            f"""env -i $KEPT {given} $RUN env | grep -Ev "^($OURS)=" """,
            given,
        )
        for given in ("LANG=C", "LC_CTYPE=C", "LC_ALL=POSIX", "PYTHONHOME=/nowhere")
    },
    "modules with familiar names": (
        "mkdir p; for m in queue signal click numpy; do echo 'print(__name__)' | tee p/$m.py >$m.py"
        "\ndone; PYTHONPATH=p $RUN $PY -P -c 'import queue, numpy'",
        "queue\nnumpy\nended 0",
    ),
    "another python's home": (
        "PYTHONHOME=${OTHER%/bin/*} $RUN $OTHER -c 'import sys; print(sys.version, sys.path)'",
        "3.13",
    ),
    "script that names its python": (
        """printf '#!%s\\nimport sys; print(sys.version, sys.argv)' $OTHER >t.py; chmod +x t.py
        $RUN ./t.py a""",
        "3.13",
    ),
    "script with no #! line": (
        """echo 'echo "$0" "$1"; exit 4' >s; chmod +x s; $RUN ./s a; exit $?""",
        "s a\nended 4",
    ),
}


def documented_variables():
    """Those that the manual says janus sets for the program, as a pattern."""
    section = (ROOT / "docs/commands.md").read_text().split("### Set for the program")[1]
    first_cells = re.findall(r"^\|([^|]*)", section.split("\n#")[0], re.MULTILINE)
    return "|".join(re.findall(r"`(\w+)`", "".join(first_cells)))


def outcome(script, folder, variables):
    """All that the script prints, and how it ends."""
    folder.mkdir()
    for name, text in {"waits.py": WAITS, "sleeps.py": SLEEPS, "asks.py": ASKS}.items():
        (folder / name).write_text(text)
    for name in ("ready", "go"):
        os.mkfifo(folder / name)
    keyboard, terminal = os.openpty()
    with subprocess.Popen(
        [need("bash"), "-c", script],
        cwd=folder,
        env=os.environ | variables,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as shell:
        os.close(terminal)
        threading.Thread(target=discard_output, args=[keyboard], daemon=True).start()
        watchdog = threading.Timer(PATIENCE_S, end_session, [shell.pid])
        watchdog.start()
        printed = b""
        try:
            for line in shell.stdout:
                printed += line
                if line in KEYS:
                    os.write(keyboard, KEYS[line])
            shell.wait()
        finally:
            watchdog.cancel()
            end_session(shell.pid)
    os.close(keyboard)
    return f"{printed.decode(errors='replace')}ended {shell.returncode}"


def discard_output(keyboard):
    with suppress(OSError):
        while os.read(keyboard, 1 << 16):
            pass


def end_session(leader):
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, 9)


@pytest.mark.parametrize("row", ROWS)
def test_a_program_behaves_as_it_does_alone(tmp_path, runtime_folder, row):
    script, expected = ROWS[row]
    (tmp_path / "janus").symlink_to(INSTALLED)  # as pipx and uv install it
    variables = {
        "PY": sys.executable,
        "OTHER": str(dependency("python313") / "bin/python") if "OTHER" in script else "",
        "OURS": documented_variables(),
        "KEPT": f"JANUS_RUNTIME_DIR={runtime_folder}",
    }
    folder, recording = tmp_path / "work", tmp_path / "run.janus"
    alone = outcome(script, folder, variables | {"RUN": ""})
    assert expected in alone
    folder.rename(tmp_path / "alone")
    run = f"{tmp_path}/janus run --force -o {recording} --"
    assert outcome(script, folder, variables | {"RUN": run}) == alone
    assert recording.stat().st_size


def test_under_the_ui_a_program_inherits_what_it_would_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "queue.py").touch()
    start = ["env", "-u", "LANG", "--ignore-signal=PIPE,CHLD,HUP", "--block-signal=USR1"]
    start += ["PYTHONPATH=.", "PYTHONHOME=/nowhere"]
    program = ["cp", "/proc/self/status", "/proc/self/environ"]

    def seen(folder):
        signals = re.findall("Sig[IB].*", (tmp_path / folder / "status").read_text())
        entries = (tmp_path / folder / "environ").read_text(errors="replace").split("\0")
        return signals, {x for x in entries if not re.match(f"({documented_variables()})=", x)}

    for folder in ("alone", "watched"):
        (tmp_path / folder).mkdir()
    with Terminal(*program, "alone", start=start) as terminal:
        assert terminal.process.wait(60) == 0
    with Terminal("monitor", *program, "watched", start=[*start, INSTALLED]) as terminal:
        terminal.wait_for("exit 0")
    wait_for((tmp_path / "watched/environ").exists)
    assert seen("watched") == seen("alone")
