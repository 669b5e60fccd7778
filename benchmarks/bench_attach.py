"""How soon `janus attach --trace` shows operators, and what it leaves of its cost when it is gone.

A process cannot be made never to have been attached, so it is compared with its twins.
Each set of twins is new.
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

from benchmarks.support.building import ROOT
from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.ratios import ratio
from benchmarks.support.running import JANUS
from benchmarks.support.terminal import on_terminal
from benchmarks.support.transformer import PYTHON, Twins, command
from janusmon.model.events import Kind
from janusmon.session.files import open_files

_ROLES = "attached", "never", "again"
_DURING, _AFTER = 3, 17  # steps
_SCREENS, _SETS_S = 7, 180
_MOST = 1.005


def _first_operators(twins: Twins, path: Path) -> tuple[float, float]:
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


def _one_set(twins: Twins, path: Path, turn: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    roles = [_ROLES[(turn + at) % len(_ROLES)] for at in range(len(_ROLES))]
    pid = twins.ask(f"fork {len(roles)}")[roles.index("attached")]
    attaching = [*JANUS, "attach", str(pid), "--force", "-o", str(path)]
    with subprocess.Popen(attaching, stderr=subprocess.PIPE) as attach:
        assert attach.stderr
        attach.stderr.readline()  # its first line comes once the agent is in
        during = twins.steps(_DURING)
        attach.terminate()
        said = attach.communicate()[1]
    if open_files([path]).store.totals().where(Kind.STEP).count < _DURING:
        raise RuntimeError(f"the steps were not traced: {said.decode()}")
    yield from zip((f"{role} during" for role in roles), during, strict=True)
    yield from zip(roles, twins.steps(_AFTER), strict=True)


def _on_screen(twins: Twins, path: Path) -> Iterator[Figure]:
    waits_s, pauses_s = zip(*(_first_operators(twins, path) for _ in range(_SCREENS)), strict=True)
    detail = f"median {median(waits_s):.2f} s"
    yield Figure(f"first operators, slowest of {_SCREENS}", max(waits_s), "s", paced(2), detail)
    detail = f"at most {max(pauses_s) * 1e3:.0f} ms"
    yield Figure("added to the longest step meanwhile", median(pauses_s) * 1e3, "ms", None, detail)


def _afterwards(twins: Twins, path: Path) -> Iterator[Figure]:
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
    with tempfile.TemporaryDirectory() as folder, Twins(command("twins.py")) as twins:
        yield from _on_screen(twins, Path(folder, "run.janus"))
        yield from _afterwards(twins, Path(folder, "run.janus"))
