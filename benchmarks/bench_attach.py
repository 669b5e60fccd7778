"""How soon `janus attach --trace` shows operators, and what it leaves of its cost when it is gone.

A process cannot be made never to have been attached, and two seconds of one process differ by more
than 0.5%. So forked twins share a core, where the kernel switches between them every few
milliseconds and the machine's moods touch them alike. Each set of twins is new.
"""

import compileall
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.bench_training import PYTHON, STEADY_HEAP
from benchmarks.support.building import ROOT
from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.ratios import ratio
from benchmarks.support.running import JANUS
from benchmarks.support.terminal import on_terminal
from janusmon.model.events import Kind
from janusmon.session.files import open_files

_PROGRAM = ["env", *STEADY_HEAP, str(PYTHON), str(ROOT / "benchmarks/programs/twins.py")]
_ROLES = "attached", "never", "again"
_WARM_UP, _DURING, _AFTER = 2, 3, 17  # steps
_SCREENS, _SETS_S = 7, 180
_MOST = 1.005


class _Twins(subprocess.Popen[bytes]):
    def __init__(self) -> None:
        super().__init__(_PROGRAM, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, line: str) -> list[int]:
        assert self.stdin and self.stdout
        self.stdin.write(f"{line}\n".encode())
        return [*map(int, self.stdout.readline().split())]

    def steps(self, count: int) -> list[tuple[int, ...]]:
        """Each twin's times, after some steps that are not timed."""
        return [*zip(*[self.ask("step") for _ in range(_WARM_UP + count)][_WARM_UP:], strict=True)]


def _first_operators(twins: _Twins, path: Path) -> tuple[float, float]:
    """Seconds from the command until they are drawn, and the most that a step was held up."""
    [pid] = twins.ask("fork 1")
    usual_s = median(twins.steps(3)[0]) / 1e9
    with (
        on_terminal("attach", pid, "--force", "-o", path) as screen,
        ThreadPoolExecutor() as pool,
    ):
        drawn, longest_s = pool.submit(screen.wait_for, "aten::"), usual_s
        while not drawn.done():
            began_s = time.monotonic()
            twins.ask("step")
            longest_s = max(longest_s, time.monotonic() - began_s)
    return drawn.result(), longest_s - usual_s


def _one_set(twins: _Twins, path: Path, turn: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    roles = [_ROLES[(turn + at) % len(_ROLES)] for at in range(len(_ROLES))]
    pid = twins.ask(f"fork {len(roles)}")[roles.index("attached")]
    command = [*JANUS, "attach", str(pid), "--force", "-o", str(path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as attach:
        assert attach.stderr
        attach.stderr.readline()  # its first line comes once the agent is in
        during = twins.steps(_DURING)
        attach.terminate()
        said = attach.communicate()[1]
    if open_files([path]).store.totals().where(Kind.STEP).count < _DURING:
        raise RuntimeError(f"the steps were not traced: {said.decode()}")
    yield from zip((f"{role} during" for role in roles), during, strict=True)
    yield from zip(roles, twins.steps(_AFTER), strict=True)


def _on_screen(twins: _Twins, path: Path) -> Iterator[Figure]:
    waits_s, pauses_s = zip(*(_first_operators(twins, path) for _ in range(_SCREENS)), strict=True)
    detail = f"median {median(waits_s):.2f} s"
    yield Figure(f"first operators, slowest of {_SCREENS}", max(waits_s), "s", paced(2), detail)
    detail = f"at most {max(pauses_s) * 1e3:.0f} ms"
    yield Figure("added to the longest step meanwhile", median(pauses_s) * 1e3, "ms", None, detail)


def _afterwards(twins: _Twins, path: Path) -> Iterator[Figure]:
    times_ns = defaultdict(list)
    turn, deadline_s = 0, time.monotonic() + _SETS_S
    while turn % len(_ROLES) or time.monotonic() < deadline_s:
        for name, each_ns in _one_set(twins, path, turn):
            times_ns[name].append(each_ns)
        turn += 1
    both_ns = np.mean([times_ns["never"], times_ns["again"]], axis=0)
    found = ratio(times_ns["attached"], both_ns.tolist())
    detail = f"{found}; {turn} sets, and {np.median(both_ns) / 1e6:.0f} ms a step"
    yield Figure("step after a detach / never attached", found.value, "x", ("<=", _MOST), detail)
    yield Figure("the top of that interval", found.high, "x", ("<=", _MOST), f"{found.high:.4f}")
    for label, ours, theirs in (
        ("never attached / the same", "again", "never"),
        ("just after attaching / never attached", "attached during", "never during"),
    ):
        found = ratio(times_ns[ours], times_ns[theirs])
        yield Figure(f"step {label}", found.value, "x", None, str(found))


def run() -> Iterator[Figure]:
    if not PYTHON.exists():
        raise Unavailable("it needs .ci/setup/torch.sh")
    compileall.compile_dir(ROOT / "janusmon", quiet=1)  # as pip leaves it
    with tempfile.TemporaryDirectory() as folder, _Twins() as twins:
        yield from _on_screen(twins, Path(folder, "run.janus"))
        yield from _afterwards(twins, Path(folder, "run.janus"))
