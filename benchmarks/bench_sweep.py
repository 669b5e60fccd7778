"""Whether a planted fault ranks first and is costed well, over a seeded sweep of programs."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.support.building import ROOT
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.running import JANUS
from janusmon.analysis.diagnose import diagnose
from janusmon.demo.choice import choose
from janusmon.session.files import open_files

_SEED = 2
_EACH = 12  # programs for each fault
_RUN_S = 0.15
_PLANTED = [sys.executable, "-m", "benchmarks.programs.planted"]


class _Least(NamedTuple):
    """Each time varies from this to ten times this, as does the run's."""

    host_s: float
    kernel_s: float
    copy_s: float = 0
    turns: tuple[int, ...] = (1,)


# Host work of more than twice the kernel would be a larger fault than the planted one, so the
# ranges make that rare.
_FAULTS = {
    "over-sync": _Least(100e-6, 300e-6, turns=(1, 8)),
    "host-starved": _Least(1e-3, 1e-3),
    "launch-bound": _Least(10e-6, 2e-6, turns=(50, 200)),
    "exposed-copy": _Least(200e-6, 500e-6, 500e-6),
}


class Pair(NamedTuple):
    fault: str
    recording: Path  # of the slow program
    saved: float  # the share of its time that the fix took off, by the programs' own timers


def _programs(seed: int, rounds_per_s: float, bytes_per_s: float) -> Iterator[dict[str, object]]:
    """Each time takes every one of its values once, from end to end, in an order of its own."""
    random = np.random.default_rng(seed)
    for fault, least in _FAULTS.items():
        factors = random.permuted(np.tile(np.geomspace(1, 10, _EACH), (4, 1)), axis=1)
        times_s = factors.T * [least.host_s, least.kernel_s, least.copy_s, _RUN_S]
        for at, (host_s, kernel_s, copy_s, run_s) in enumerate(times_s.tolist()):
            turns = int(random.choice(least.turns))
            yield {
                "fault": fault,
                "host_s": host_s,
                "rounds": round(kernel_s * rounds_per_s),
                "size_bytes": round(copy_s * bytes_per_s),
                "turns": turns,
                "steps": round(run_s / (turns * (host_s + kernel_s + copy_s))),
                "annotated": at % 3 > 0,
            }


def record(seed: int, folder: Path) -> Iterator[Pair]:
    """Both programs of a pair run under janus, so that its cost is not counted as saved."""
    # One thread for a CPU device, which leaves a core to the host.
    threads = {"POCL_MAX_PTHREAD_COUNT": "1", "POCL_CPU_MAX_CU_COUNT": "1"}
    environment = os.environ | choose().environment | threads
    environment["PYTHONPATH"] = str(ROOT / "examples")

    def output(*command: str) -> str:
        return subprocess.run(
            command, env=environment, cwd=ROOT, capture_output=True, text=True, check=True
        ).stdout

    def seconds(program: dict[str, object], path: Path) -> float:
        return float(output(*JANUS, "run", "-o", str(path), "--", *_PLANTED, json.dumps(program)))

    for at, program in enumerate(_programs(seed, *json.loads(output(*_PLANTED)))):
        slow_s = seconds(program | {"fixed": False}, path := folder / f"{at}.janus")
        fixed_s = seconds(program | {"fixed": True}, folder / f"{at}-fixed.janus")
        yield Pair(str(program["fault"]), path, 1 - fixed_s / slow_s)


def judge(pair: Pair) -> tuple[bool, float]:
    """Whether the fault is first, and its saving's error. One that is not found is 100% out."""
    found = diagnose(open_files([pair.recording]).store, detail=False)
    own = [each for each in found.findings if each.rule == pair.fault]
    predicted = (own[0].saving_ns or 0) / found.window.duration_ns if own else 0
    return bool(own) and own[0] is found.findings[0], abs(predicted / pair.saved - 1)


def run() -> Iterator[Figure]:
    if not find_spec("pyopencl"):
        raise Unavailable("pyopencl is not installed")
    with tempfile.TemporaryDirectory() as folder:
        judged = [(pair.fault, *judge(pair)) for pair in record(_SEED, Path(folder))]
    for fault in (None, *_FAULTS):
        firsts, errors = zip(
            *(each[1:] for each in judged if fault in (None, each[0])), strict=True
        )
        yield Figure(
            f"{fault or 'the planted fault'} ranks first",
            100 * statistics.mean(firsts),
            "%",
            None if fault else (">=", 90),
            f"{sum(firsts)} of {len(firsts)} programs",
        )
        yield Figure(
            "  median error of its saving",
            100 * statistics.median(errors),
            "%",
            None if fault else ("<=", 15),
            f"the worst is {max(errors):.0%}",
        )
