"""Runs the producer under janus, and looks at the processes involved."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from janusmon.model.events import Kind
from janusmon.session.files import open_files

JANUS = [sys.executable, "-m", "janusmon"]
PRODUCED = (Kind.OP, Kind.LAUNCH, Kind.KERNEL)


class Produced(NamedTuple):
    seconds: float
    cpu_ns_each: float
    peak_kb: float


def parse(output: bytes) -> Produced:
    return Produced(*map(float, output.split()[-3:]))


def start(producer: Path, count: int, rate: int, path: Path) -> subprocess.Popen[bytes]:
    command = [*JANUS, "run", "--force", "-o", str(path), str(producer), str(count), str(rate)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def collector_of(pid: int) -> psutil.Process:
    while True:
        for child in psutil.Process(pid).children():
            if "janusmon.capture.collector" in child.cmdline():
                return child
        time.sleep(0.05)


def recorded_and_dropped(path: Path) -> tuple[int, int]:
    store = open_files([path]).store
    totals = store.totals()
    return int(totals.rows["count"][totals.is_kind(*PRODUCED)].sum()), store.quality().dropped
