"""What naming the causes of pauses adds to the calls that it times, in the same process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from statistics import median

from benchmarks.support.building import ROOT
from benchmarks.support.harness import Figure, Unavailable
from benchmarks.support.ratios import ratio
from benchmarks.support.running import JANUS


def run() -> Iterator[Figure]:
    packages = next(ROOT.glob(".deps/torch/lib/python*/site-packages"), None)
    if packages is None:
        raise Unavailable("it needs .ci/setup/torch.sh")
    with tempfile.TemporaryDirectory() as folder:
        program = [sys.executable, str(ROOT / "benchmarks/programs/hooks.py"), str(packages)]
        output = subprocess.check_output(
            [*JANUS, "run", "-o", f"{folder}/run.janus", "--", *program],
            stderr=subprocess.DEVNULL,
            # An installed hook has its bytecode cached.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},
        )
    for name, pairs in json.loads(output).items():
        alone_ns, hooked_ns = zip(*pairs, strict=True)
        added_ns = median(hooked - alone for alone, hooked in pairs)
        detail = f"to {median(alone_ns) / 1e3:,.2f} µs; {ratio([hooked_ns], [alone_ns])}"
        yield Figure(f"added to {name}", added_ns / 1e3, "µs", None, detail)
