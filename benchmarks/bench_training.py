"""How much a small transformer's training step slows under janus, and under torch.profiler.

The parts of that cost are measured in twins that take turns at the settings. The whole is measured
between processes that are kept waiting and timed in turn. Each has a control, to show the noise.
"""

import random
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.support.building import ROOT, compile_c
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.ratios import ratio
from benchmarks.support.running import JANUS
from benchmarks.support.transformer import PYTHON, WARM_UP, Twins, command
from janusmon.model.events import Kind
from janusmon.session.files import open_files

PROGRAM = command("transformer.py")
SETS = 4  # of fresh processes
SETS_OF_TWINS = 16

_Times = dict[str, list[list[int]]]  # for each setting, a row for each set
_CHANCE = random.Random(0)
# The settings that run at once, and the steps of a turn. The tighter a target, the more it needs.
_SERIES = {
    ("default", "operators", "empty", "again"): 14,
    ("shapes", "off"): 24,
    ("memory", "default", "empty", "off"): 2,
}


def _step_ns(process: subprocess.Popen[bytes]) -> int:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    return int(process.stdout.readline())


def _start(arguments: list[str]) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(arguments, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def _add_rows(times_ns: _Times, processes: dict[str, subprocess.Popen[bytes]], rounds: int) -> None:
    """Time each in turn, forwards or backwards by chance, so that neighbours stay neighbours."""
    for name in processes:
        times_ns.setdefault(name, []).append([])
    for number in range(-WARM_UP, rounds):
        for name in [*processes][:: _CHANCE.choice((1, -1))]:
            step_ns = _step_ns(processes[name])
            if number >= 0:
                times_ns[name][-1].append(step_ns)


def _watched(path: Path, *options: str, program: list[str] = PROGRAM) -> list[str]:
    return [*JANUS, "run", "--force", "-o", str(path), *options, "--", *program]


def _one_set(twins: Twins, settings: tuple[str, ...], steps: int) -> dict[str, list[int]]:
    """Each twin has a turn at each setting, so that what sets it apart touches all alike."""
    times_ns: dict[str, list[int]] = {name: [] for name in settings}
    order = _CHANCE.sample(settings, len(settings))
    twins.ask(f"fork {len(order)}")
    for shift in range(len(order)):
        now = order[shift:] + order[:shift]
        twins.ask(" ".join(["switch", *now]))
        for name, each_ns in zip(now, twins.steps(steps), strict=True):
            times_ns[name] += each_ns
    return times_ns


def _series(twins: Twins, settings: tuple[str, ...], steps: int) -> _Times:
    sets = [_one_set(twins, settings, steps) for _ in range(SETS_OF_TWINS)]
    return {name: [each[name] for each in sets] for name in settings}


def _parts(folder: Path) -> Iterator[Figure]:
    source = ROOT / "benchmarks/programs/empty_callback.c"
    empty = compile_c(folder / "empty.so", "-shared", "-fPIC", source, "-ldl")
    program = [*command("twins.py"), str(empty)]
    with Twins(_watched(folder / "parts.janus", program=program), subprocess.DEVNULL) as twins:
        series = [_series(twins, *each) for each in _SERIES.items()]
    for label, ours, theirs, most in (
        ("with the default metrics / with an empty callback", "default", "empty", 1.007),
        ("with modules / without", "default", "operators", 1.003),
        ("with --record-shapes / with nothing on", "shapes", "off", 1.03),
        ("with --profile-memory / with nothing on", "memory", "off", None),
        ("with the default metrics / with nothing on", "default", "off", None),
        ("with an empty callback / with nothing on", "empty", "off", None),
        ("with an empty callback / the same", "again", "empty", None),
    ):
        times_ns = next(each for each in series if ours in each and theirs in each)
        found = ratio(times_ns[ours], times_ns[theirs])
        yield Figure(f"step {label}", found.value, "x", ("<=", most) if most else None, str(found))


def _whole(folder: Path) -> Iterator[Figure]:
    commands = {
        "stacks": _watched(folder / "stacks.janus", "--with-stack"),
        "again": PROGRAM,
        "alone": PROGRAM,
        "janus": _watched(folder / "run.janus"),
        "profiler": [*PROGRAM, "profiler"],
    }
    times_ns: _Times = {}
    for _ in range(SETS):
        with ExitStack() as stack:
            processes = {name: stack.enter_context(_start(each)) for name, each in commands.items()}
            _add_rows(times_ns, processes, rounds=10)
    store = open_files([folder / "run.janus"]).store
    operators, steps = (len(store.events(kinds=[kind])) for kind in (Kind.OP, Kind.STEP))
    step = f"{median(times_ns['alone'][0]) / 1e6:.0f} ms and {operators // steps} operators a step"
    found = ratio(times_ns["janus"], times_ns["profiler"])
    yield Figure("step with janus / torch.profiler", found.value, "x", ("<=", 1), str(found))
    for name, label in ("janus", "with janus"), ("stacks", "with --with-stack"), ("again", "alone"):
        found = ratio(times_ns[name], times_ns["alone"])
        yield Figure(f"step {label} / alone", found.value, "x", None, f"{found}; {step}")


def run() -> Iterator[Figure]:
    if not PYTHON.exists():
        raise Unavailable("it needs .ci/setup/torch.sh")
    with tempfile.TemporaryDirectory() as folder:
        yield from _parts(Path(folder))
        yield from _whole(Path(folder))
