"""What --max-overhead=1% costs three programs, and what tracing every step does.

Two processes of one program differ by more than 1%, and so do two seconds of one process. So each
program takes every step twice, with janus on and off, and the agent chooses which to trace.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bench_opencl import POCL
from benchmarks.support import transformer
from benchmarks.support.building import ROOT, compile_with_core
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.ratios import Ratio, ratio
from benchmarks.support.running import JANUS
from janusmon.model.events import Floats, Ints, Kind
from janusmon.session.files import open_files

_TORCH = transformer.command("taking_turns.py")
_MEASURING_STEPS = 200  # the agent traces more of these, to learn what that costs
_FEW_STEPS = 24
_MAX_PAIRS = 3000


class _Case(NamedTuple):
    label: str
    command: list[str]
    kind: Kind  # of what it does many of
    warm_up: int
    seconds: int
    most: float


def _pairs(case: _Case, path: Path, warm_up: int, seconds: float, *options: str) -> Ints:
    """Three rows: whether each step was traced, its time, and its time with janus off."""
    command = [*JANUS, "run", "--force", "-o", str(path), *options, "--", *case.command]
    output = subprocess.check_output(
        [*command, str(warm_up), str(seconds)],
        env=os.environ | {"OCL_ICD_VENDORS": POCL},
        stderr=subprocess.DEVNULL,
    )
    return np.array(output.split(), dtype=np.int64).reshape(-1, 3).T


def _in_twos(times_ns: Ints, rows: int = 1) -> Floats:
    """Each side goes first in one of two steps. The twos are thinned, and dealt into rows."""
    twos_ns = times_ns[: len(times_ns) // 2 * 2].reshape(-1, 2).mean(axis=1)
    twos_ns = twos_ns[:: len(twos_ns) // _MAX_PAIRS + 1]
    found: Floats = twos_ns[: len(twos_ns) // rows * rows].reshape(-1, rows).T
    return found


def _by_period(traced: Ints, ours_ns: Ints, theirs_ns: Ints) -> Ratio:
    """A median of single steps would leave the traced ones out.

    So there is a row for each burst, with an equal share of the untraced steps. All that the burst
    and the step after it cost is spread over that row's pairs.
    """
    before = np.append(0, traced[:-1])
    bursts, paying = np.cumsum(traced > before), (traced | before) > 0
    if bursts[-1] < 2:
        raise Unavailable("too few steps were traced, as happens on a busy machine")
    cost_ns = np.bincount(bursts[paying] - 1, (ours_ns - theirs_ns)[paying])
    ours, theirs = (_in_twos(each_ns[~paying], len(cost_ns)) for each_ns in (ours_ns, theirs_ns))
    ours = ours + cost_ns[:, None] * len(cost_ns) / len(traced)
    return ratio(ours.tolist(), theirs.tolist())


def _figures(case: _Case, path: Path) -> Iterator[Figure]:
    traced, *times_ns = _pairs(case, path, case.warm_up, case.seconds, "--max-overhead=1%")
    found = _by_period(traced, *times_ns)
    detail = f"{found}; {traced.sum():,} of {len(traced):,} steps were traced"
    yield Figure(f"{case.label}: at 1% / off", found.value, "x", ("<=", case.most), detail)
    _, ours_ns, theirs_ns = _pairs(case, path, _FEW_STEPS, case.seconds / 4)
    found, step_ns = (
        ratio(_in_twos(ours_ns).tolist(), _in_twos(theirs_ns).tolist()),
        float(np.median(theirs_ns)),
    )
    yield Figure(f"{case.label}: by default / off", found.value, "x", None, str(found))
    count = open_files([path]).store.totals().where(case.kind).count / (len(ours_ns) + _FEW_STEPS)
    low_ns, each_ns, high_ns = ((x - 1) * step_ns / count for x in sorted(found))
    detail = f"{low_ns:.0f} to {high_ns:.0f}; {count:,.0f} in a step of {step_ns / 1e6:.2f} ms"
    yield Figure(f"{case.label}: by default, each {case.kind.noun}", each_ns, "ns", None, detail)


def run() -> Iterator[Figure]:
    if not all(map(os.path.exists, (str(transformer.PYTHON), POCL, "/usr/include/CL/cl.h"))):
        raise Unavailable("it needs .ci/setup/torch.sh, pocl-opencl-icd and ocl-icd-opencl-dev")
    with tempfile.TemporaryDirectory() as folder:
        source = ROOT / "benchmarks/programs/taking_turns.c"
        launches = [str(compile_with_core(source, Path(folder), "-lOpenCL"))]
        for case in (
            _Case("1,000 tiny operators", [*_TORCH, "tiny"], Kind.OP, _MEASURING_STEPS, 24, 1.01),
            _Case("OpenCL launches", launches, Kind.LAUNCH, _MEASURING_STEPS, 20, 1.02),
            _Case("training step", [*_TORCH, "transformer"], Kind.OP, _FEW_STEPS, 240, 1.01),
        ):
            yield from _figures(case, Path(folder, "run.janus"))
