"""Whether the examples' planted causes are still found when only some of their steps are traced."""

import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.bench_findings import EXAMPLES, TOLERANCES, output, predicted_saving
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.running import JANUS
from janusmon.demo.choice import choose

_PAIRS = 11
_STEPS = 200


def _saving_ms(rule: str, recording: Path, *options: str) -> tuple[float, bool]:
    program = [sys.executable, str(EXAMPLES / f"{rule.replace('-', '_')}.py"), f"--steps={_STEPS}"]
    command = [*JANUS, "run", "--force", "-o", str(recording), *options, "--", *program]
    output(command, os.environ | choose().environment)
    return predicted_saving(rule, recording)


def run() -> Iterator[Figure]:
    if not find_spec("pyopencl"):
        raise Unavailable("pyopencl is not installed")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.janus"
        for rule in TOLERANCES:
            pairs = [
                (*_saving_ms(rule, path, "--max-overhead=1%"), _saving_ms(rule, path)[0])
                for _ in range(_PAIRS)
            ]
            sampled_ms, firsts, whole_ms = zip(*pairs, strict=True)
            sampled, whole = map(statistics.median, (sampled_ms, whole_ms))
            detail = f"{sampled:.2f} ms a step, against {whole:.2f} with every step traced"
            off = 100 * abs(sampled / whole - 1)
            yield Figure(f"{rule}: change in the saving", off, "%", ("<=", 25), detail)
            detail = f"{sum(firsts)} of {_PAIRS} runs"
            yield Figure(
                f"{rule}: ranks first", 100 * sum(firsts) / _PAIRS, "%", (">=", 80), detail
            )
