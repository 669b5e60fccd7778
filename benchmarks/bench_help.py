"""How soon `janus --help` answers."""

import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.support.calibration import paced
from benchmarks.support.harness import Figure
from benchmarks.support.running import JANUS


def _milliseconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - began) * 1000


def run() -> Iterator[Figure]:
    commands = [*JANUS, "--help"], [sys.executable, "-c", "pass"]
    pairs = [list(map(_milliseconds, commands)) for _ in range(15)]
    ours, bare = map(median, zip(*pairs, strict=True))
    yield Figure("janus --help", ours, "ms", paced(150), f"{ours / bare:.1f}x an empty Python")
