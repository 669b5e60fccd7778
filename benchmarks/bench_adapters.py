"""What each adapter costs for a record, under a stand-in for the vendor's library.

The library's own cost of tracing can only be measured on a GPU: tests/gpu does that.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure, Unavailable
from janusmon.model.events import Kind
from janusmon.session.files import open_files
from tests.cuda import building as cuda
from tests.rocm import building as rocm
from tests.xpu import building as xpu

_LAUNCHES = 256 * 400
_ROUNDS = 9
_RECORDS_A_LAUNCH = 2  # its call's, and its kernel's
_NAME = "_ZN2at6native29vectorized_elementwise_kernel" + "ILi4ENS0_15CUDAFunctor_addIfEE" * 6


class _Player(NamedTuple):
    """A program that answers a line `measure count=N name=KERNEL` by making N launches.

    It then prints, and flushes, the adapter's CPU time in nanoseconds: in its callbacks, in
    decoding buffers, and on its own thread between flushes.
    """

    command: list[str | Path]
    variables: dict[str, str]


def _cupti(folder: Path) -> _Player:
    if not (cuda.DEPS / "driver").exists():
        raise Unavailable(".deps/cuda is missing; .ci/setup/cuda.sh installs it")
    variables = {
        "LD_LIBRARY_PATH": str(cuda.driver(folder).parent),
        "JANUS_CUPTI": str(cuda.cupti(folder, "13.0")),
    }
    return _Player([cuda.player(folder)], variables)


def _rocm(folder: Path) -> _Player:
    if rocm.headers() is None:
        raise Unavailable(".deps/compilers is missing; .ci/setup/compilers.sh installs it")
    return _Player([rocm.player(folder, "-DREAL_CLOCK")], {"JANUS_ROCM": "1"})


def _xpu(folder: Path) -> _Player:
    """PTI is the real one, so whatever it does on the adapter's thread is counted too."""
    if not (xpu.DEPS / "headers").exists():
        raise Unavailable(".deps/xpu is missing; .ci/setup/xpu.sh installs it")
    return _Player([sys.executable, xpu.PROGRAMS / "scenes.py", "measure"], xpu.machine(folder))


_PEER = "CUPTI"
_ADAPTERS: dict[str, Callable[[Path], _Player]] = {
    _PEER: _cupti,
    "ROCm": _rocm,
    "XPU": _xpu,
}


def _measure(folder: Path) -> dict[str, list[list[float]]]:
    """Each round's three costs for a launch. The adapters take turns, to meet the same machine."""
    rounds: dict[str, list[list[float]]] = {name: [] for name in _ADAPTERS}
    with ExitStack() as stack:
        programs = {}
        for name, build in _ADAPTERS.items():
            player, recording = build(folder), folder / f"{name}.janus"
            program = subprocess.Popen(
                [sys.executable, "-m", "janusmon", "run", "-o", recording, "--", *player.command],
                env=os.environ | player.variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            programs[name] = stack.enter_context(program)
        for _ in range(_ROUNDS):
            for name, program in programs.items():
                assert program.stdin and program.stdout
                print(f"measure count={_LAUNCHES} name={_NAME}", file=program.stdin, flush=True)
                rounds[name].append([int(x) / _LAUNCHES for x in program.stdout.readline().split()])
    return rounds


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="janus") as folder:
        measured = _measure(Path(folder))
        for name, rounds in measured.items():
            calling, decoding, flushing = map(statistics.median, zip(*rounds, strict=True))
            yield Figure(
                f"{name} adapter, for each record",
                (calling + decoding + flushing) / _RECORDS_A_LAUNCH,
                "ns",
                paced(100) if name == _PEER else None,
                f"a launch makes two records: {calling:.0f} ns in its callbacks, "
                f"{decoding:.0f} ns decoding, {flushing:.0f} ns in the flusher",
            )
            if name != _PEER:
                pairs = zip(rounds, measured[_PEER], strict=True)
                times = statistics.median(sum(ours) / sum(peers) for ours, peers in pairs)
                yield Figure(f"{name} adapter, against CUPTI's", times, "x", ("<=", 1.5))
            totals = open_files([Path(folder, f"{name}.janus")]).store.totals()
            lost = _LAUNCHES * _ROUNDS - totals.where(Kind.KERNEL).count
            yield Figure(f"{name} adapter, kernels lost", lost, "", ("<=", 0))
