"""How well each finding predicts what fixing it saves, on the slow-and-fixed examples."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.support.harness import Figure, Unavailable
from janusmon.demo.choice import choose

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
_JANUS = [sys.executable, "-m", "janusmon"]
_PAIRS = 5
TOLERANCES = {"host-starved": 25, "launch-bound": 40, "over-sync": 25, "exposed-copy": 25}


def output(command: list[str], environment: dict[str, str] | None = None) -> str:
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def _step_ms(rule: str, recording: Path, environment: dict[str, str], *flags: str) -> float:
    """The time of a step, by the example's own timer."""
    program = [sys.executable, str(EXAMPLES / f"{rule.replace('-', '_')}.py"), *flags]
    command = [*_JANUS, "run", "--force", "-o", str(recording), "--", *program]
    return float(output(command, environment).split()[0])


def predicted_saving(rule: str, recording: Path) -> tuple[float, bool]:
    """The saving in a step, and whether the rule's finding ranks first."""
    found = json.loads(output([*_JANUS, "profile", "analyze", str(recording), "--format=json"]))
    saving_ns = sum(each["saving_ns"] for each in found["findings"] if each["rule"] == rule)
    is_first = any(each["rule"] == rule for each in found["findings"][:1])
    return float(saving_ns / found["in_window"]["steps"]["count"] / 1e6), is_first


def run() -> Iterator[Figure]:
    if not find_spec("pyopencl"):
        raise Unavailable("pyopencl is not installed")
    environment = os.environ | choose().environment
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder) / "run.janus"
        for rule, tolerance in TOLERANCES.items():
            pairs, ranked = [], 0
            for _ in range(_PAIRS):
                slow_ms = _step_ms(rule, recording, environment)
                predicted_ms, is_first = predicted_saving(rule, recording)
                fixed_ms = _step_ms(rule, recording, environment, "--fixed")
                pairs.append((predicted_ms, slow_ms - fixed_ms))
                ranked += is_first and not predicted_saving(rule, recording)[0]
            ratio = statistics.median(predicted / measured for predicted, measured in pairs)
            predicted_ms, measured_ms = map(statistics.median, zip(*pairs, strict=True))
            yield Figure(
                f"{rule}: error of the predicted saving",
                100 * abs(ratio - 1),
                "%",
                ("<=", tolerance),
                f"{predicted_ms:.2f} ms a step predicted, {measured_ms:.2f} measured",
            )
            yield Figure(
                f"{rule}: ranks first, and goes once fixed",
                100 * ranked / _PAIRS,
                "%",
                (">=", 80),
                f"{ranked} of {_PAIRS} pairs",
            )
