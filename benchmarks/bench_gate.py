"""How often `profile compare --fail-above=5%` is wrong, on a quiet machine and on a crowded one."""

import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.running import JANUS
from janusmon.analysis.compare.comparison import compare
from janusmon.analysis.compare.gate import judge
from janusmon.session.files import open_files
from janusmon.store.store import Store

_PROGRAM = Path(__file__).parents[1] / "tests/cli/commands/programs/pipeline.py"
_RUNS = 6


def _record(folder: Path, number: int, crowded: bool, *options: str) -> Store:
    path = folder / f"{number}{''.join(options)}.janus"
    command = [*JANUS, "run", "-o", path, sys.executable, _PROGRAM]
    with ExitStack() as cleanup:
        for _ in range(len(os.sched_getaffinity(0)) * crowded):
            spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            cleanup.enter_context(spinner)
            cleanup.callback(spinner.kill)
        if subprocess.run([*map(str, command), *options], capture_output=True).returncode:
            raise Unavailable("no OpenCL runtime works here")
    return open_files([path]).store


def _failures(old: Store, new: Store) -> str:
    return " ".join(judge(compare(old, new), 0.05, None).failures)


def run() -> Iterator[Figure]:
    if importlib.util.find_spec("pyopencl") is None:
        raise Unavailable("pyopencl is not installed")
    with tempfile.TemporaryDirectory() as folder:
        same = [_record(Path(folder), at, at % 2 == 1) for at in range(_RUNS)]
        slow = [_record(Path(folder), at, at % 2 == 1, "--slow") for at in range(_RUNS)]
    detail = "pairs; every second run beside a busy loop on each core"
    alarms = [
        bool(_failures(*pair)) for runs in (same, slow) for pair in itertools.permutations(runs, 2)
    ]
    share = 100 * sum(alarms) / len(alarms)
    yield Figure("two runs of one program fail", share, "%", ("<=", 2), f"{len(alarms)} {detail}")
    named = ["blur" in _failures(old, new) for old in same for new in slow]
    share = 100 * sum(named) / len(named)
    yield Figure("a 20% slowdown fails and is named", share, "%", (">=", 95), f"{len(named)} pairs")
