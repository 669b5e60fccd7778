"""The examples' own kernels and host code, run on the CPU under `janus run`."""

import re
import sys

import pytest

from janusmon.model.events import Kind
from tests.support.commands import ROOT, analyze, janus, record
from tests.support.stores import names
from tests.warp.programs import EXAMPLES, on_cpu

# The sections of one launch, by name: warps in the grid, times how often each passes it.
COUNTS = {
    "gemm.cu": {"tile": 1, "load": 16, "sync": 32, "mma": 16, "store": 1, "warps": 256 * 8},
    "unequal_warps.cu": {"work": 4, "sync": 4, "reduce": 1, "warps": 64},
    "nested.py": {"row": 1, "mean": 1, "variance": 1, "reduce": 2, "sync": 14}
    | {"read": 1, "write": 1, "warps": 256 * 4},
    "attention.py": {"queries": 1, "load": 17, "sync": 34, "scores": 17, "softmax": 17}
    | {"store": 1, "warps": 8 * 16 * 2},
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_computes_the_right_result_and_records_every_section(
    example, stand_in, tmp_path
):
    program, environment = on_cpu(example, stand_in, tmp_path)
    command = [sys.executable, program] if example.suffix == ".py" else [program]
    path = tmp_path / "run.janus"
    assert janus("run", "-o", path, *command, 1, env=environment).stdout == "the result is right\n"
    each = dict(COUNTS[example.name])
    warps = each.pop("warps")
    found = {row["name"]: row["count"] for row in analyze(path)["warps"]}
    assert found == {name: count * warps for name, count in each.items()}


def test_cupy_code_without_the_header_runs_and_the_user_is_told(stand_in, tmp_path):
    _, environment = on_cpu(ROOT / "examples/warp/nested.py", stand_in, tmp_path)
    code = (
        "import numpy, janusmon.warp; x = numpy.zeros(1, 'i4');"
        """k = janusmon.warp.RawKernel('extern "C" __global__ void k(int *x) { *x = 7; }', 'k');"""
        "k((1,), (1,), (x,)); print(x[0])"
    )
    result = janus("run", "-o", tmp_path / "run.janus", sys.executable, "-c", code, env=environment)
    assert result.stdout == "7\n"
    assert "built without janus_warp.cuh" in " ".join(result.stderr.split())


def test_the_manuals_python_records_its_section(stand_in, tmp_path):
    _, environment = on_cpu(ROOT / "examples/warp/nested.py", stand_in, tmp_path)
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/warp-events.md").read_text(), re.DOTALL
    )
    store, _ = record(tmp_path, sys.executable, "-c", code, env=environment)
    assert names(store, Kind.WARP) == {"twice": 2}
