"""CuPy programs: the demo, modules that come and go, and tracing that starts late."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from janusmon.model.events import Kind
from tests.cuda.machine import names_of
from tests.support.commands import analyze, janus, record
from tests.support.demo import check_demo_findings

pytestmark = pytest.mark.gpu

UNLOADING = """
import gc, cupy
from cupy.cuda import compiler, function
for number in range(20):
    source = f'extern "C" __global__ void kernel_{number}() {{}}'
    module = function.Module()
    module.load(compiler.compile_using_nvrtc(source)[0])
    module.get_function(f"kernel_{number}")((1,), (1,), ())
    cupy.cuda.Device().synchronize()
    del module
    gc.collect()
"""
KERNEL = """
import sys, cupy, janusmon
double = cupy.RawKernel('''extern "C" __global__ void twice(float *x) {
    x[blockIdx.x * blockDim.x + threadIdx.x] *= 2;
}''', "twice")
numbers = cupy.ones(1 << 24, cupy.float32)
grid, block = (numbers.size // 256,), (256,)
"""
LATE = """
double(grid, block, (numbers,))
with janusmon.profile(output=sys.argv[1]):
    for _ in range(7):
        double(grid, block, (numbers,))
    cupy.cuda.Device().synchronize()
"""
BENCH = """
result = janusmon.bench(
    lambda: double(grid, block, (numbers,)),
    bytes=2 * numbers.nbytes, flops=numbers.size, launch=(double, grid, block),
)
assert result.api == "cuda" and 0 < result.occupancy <= 1 and result.gb_per_s > 10, result
"""


@pytest.fixture(autouse=True)
def cupy():
    return find_spec("cupy") or pytest.skip("CuPy is not installed")


def test_the_demo_runs_on_three_streams_and_both_of_its_faults_are_named(tmp_path):
    assert "(CUDA)" in janus("demo", "--seconds=3", "-o", tmp_path / "demo.janus").stderr
    found = analyze(tmp_path / "demo.janus")
    assert {"gaussian_blur", "sobel_edges"} <= {kernel["name"] for kernel in found["kernels"]}
    assert len(found["streams"]) >= 3
    check_demo_findings(found)


def test_kernels_keep_their_names_after_their_modules_are_unloaded(tmp_path):
    store, _ = record(tmp_path, sys.executable, "-c", UNLOADING)
    kernels = store.events(kinds=[Kind.KERNEL]).by_start()
    names, expected = names_of(store, kernels), [f"kernel_{number}" for number in range(20)]
    assert len(names) == len(expected)
    if names != expected and "stale kernel names" in janus("doctor", status=None).stdout:
        pytest.xfail("this release of CUPTI is known to give stale names")
    assert names == expected


def test_tracing_can_start_after_cuda_has(tmp_path):
    subprocess.run([sys.executable, "-c", KERNEL + LATE, tmp_path / "late.janus"], check=True)
    [kernel] = analyze(tmp_path / "late.janus")["kernels"]
    assert (kernel["name"], kernel["count"]) == ("twice", 7)


def test_a_kernel_can_be_benchmarked():
    subprocess.run([sys.executable, "-c", KERNEL + BENCH], check=True)
