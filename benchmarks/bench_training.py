"""How much a small transformer's training step slows under janus, and under torch.profiler.

One process for each setting is kept waiting, and they are timed in turn. Two processes of one
program differ by as much as janus costs, so there are many short sets, and a second unwatched
process shows what is left of that noise.
"""

import random
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.building import ROOT
from benchmarks.harness import Figure, Unavailable
from benchmarks.ratios import ratio
from benchmarks.running import JANUS
from janusmon.model.events import Kind
from janusmon.session.files import open_files

PYTHON = ROOT / ".deps/torch/bin/python"
# Otherwise glibc returns the tensors' pages on some steps and not others, which adds up to a tenth.
STEADY_HEAP = f"MALLOC_TRIM_THRESHOLD_={1 << 30}", f"MALLOC_MMAP_THRESHOLD_={1 << 25}"
PROGRAM = ["env", *STEADY_HEAP, str(PYTHON), str(ROOT / "benchmarks/programs/transformer.py")]
OPTIONS = "--with-stack", "--record-shapes", "--profile-memory"
WARM_UP = 2


def _step_ns(process: subprocess.Popen[bytes]) -> int:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    return int(process.stdout.readline())


def _compare(commands: dict[str, list[str]], sets: int, steps: int) -> dict[str, list[list[int]]]:
    """Each command's step times, in a row for each fresh set of processes."""
    times_ns: dict[str, list[list[int]]] = {name: [] for name in commands}
    pipe, order = subprocess.PIPE, random.Random(0)
    for _ in range(sets):
        with ExitStack() as stack:
            processes = {
                name: stack.enter_context(
                    subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
                )
                for name, command in commands.items()
            }
            rounds = [
                {
                    name: _step_ns(processes[name])
                    for name in order.sample([*commands], len(commands))
                }
                for _ in range(WARM_UP + steps)
            ]
        for name in commands:
            times_ns[name].append([each[name] for each in rounds[WARM_UP:]])
    return times_ns


def run() -> Iterator[Figure]:
    if not PYTHON.exists():
        raise Unavailable("it needs .ci/setup/torch.sh")
    with tempfile.TemporaryDirectory() as folder:

        def watched(*options: str) -> list[str]:
            path = f"{folder}/run{''.join(options)}.janus"
            return [*JANUS, "run", "--force", "-o", path, *options, "--", *PROGRAM]

        commands = {"alone": PROGRAM, "again": PROGRAM, "janus": watched()}
        times_ns = _compare(commands | {"annotated": [*PROGRAM, "annotated"]}, sets=32, steps=20)
        store = open_files([Path(folder, "run.janus")]).store
        operators, steps = (len(store.events(kinds=[kind])) for kind in (Kind.OP, Kind.STEP))
        step = (
            f"{median(times_ns['alone'][0]) / 1e6:.0f} ms and {operators // steps} operators a step"
        )
        found = ratio(times_ns["janus"], times_ns["alone"])
        yield Figure("step with janus / alone", found.value, "x", ("<=", 1.02), f"{found}; {step}")
        for name, label in (
            ("annotated", "with annotations that nobody hears"),
            ("again", "alone"),
        ):
            found = ratio(times_ns[name], times_ns["alone"])
            yield Figure(f"step {label} / alone", found.value, "x", None, str(found))

        commands = {"alone": PROGRAM, "janus": watched(), "profiler": [*PROGRAM, "profiler"]}
        times_ns = _compare(commands | {each: watched(each) for each in OPTIONS}, sets=3, steps=20)
        found = ratio(times_ns["janus"], times_ns["profiler"])
        yield Figure("step with janus / torch.profiler", found.value, "x", ("<=", 1), str(found))
        for option in OPTIONS:
            found = ratio(times_ns[option], times_ns["alone"])
            yield Figure(f"step with {option} / alone", found.value, "x", None, str(found))
