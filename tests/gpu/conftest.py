"""Tests that need an NVIDIA GPU. They use no network, and skip whatever is not installed."""

import shutil
import subprocess
import sys
from functools import cache, partial

import pytest

from janusmon.backends.cuda.gpus import find_driver
from tests.gpu.workloads import PROGRAMS, Workload
from tests.support.commands import dependency

pytest.register_assert_rewrite("tests.gpu.comparing")


@pytest.fixture(scope="session", autouse=True)
def driver():
    found = find_driver()
    return found if found.gpus else pytest.skip("there is no NVIDIA GPU")


@pytest.fixture(scope="session")
def nvcc(tmp_path_factory):
    """Builds a CUDA C++ file for this machine's GPU, and returns the program."""
    compiler, libraries = shutil.which("nvcc"), []
    if compiler is None:
        toolkit = dependency("cuda/toolkit") / "nvidia/cu13"
        compiler, libraries = toolkit / "bin/nvcc", [f"-L{toolkit}/lib"]

    @cache
    def build(source, *flags):
        program = tmp_path_factory.mktemp("nvcc") / source.stem
        command = [compiler, "-arch=native", "-O2", *libraries, *flags, source, "-o", program]
        subprocess.run(command, check=True)
        return program

    return build


@pytest.fixture
def program(nvcc):
    return nvcc(PROGRAMS / "workloads.cu")


@cache
def python_for(check):
    """One in which the check passes. It need not be the one that janusmon is installed in."""
    for python in dict.fromkeys([sys.executable, shutil.which("python3") or sys.executable]):
        if not subprocess.run([python, "-c", check], capture_output=True, check=False).returncode:
            return python
    return pytest.skip(f"no Python here can run: {check}")


@pytest.fixture
def cuda_python():
    return python_for("import torch; assert torch.cuda.is_available()")


@pytest.fixture
def pytorch(cuda_python, tmp_path):
    """Makes a Workload from its name and number of steps."""
    return partial(Workload, cuda_python, "torch_work.py", "cuda", tmp_path)


@pytest.fixture
def busy(cuda_python, tmp_path):
    """Makes a Workload from the id of a rule for busy time and a number of steps."""
    return partial(Workload, cuda_python, "busy_work.py", "cuda", tmp_path)


@pytest.fixture
def jax(tmp_path):
    python = python_for("import jax; jax.devices('cuda')")
    return partial(Workload, python, "jax_work.py", "cuda", tmp_path)


@pytest.fixture
def gpu_title(driver):
    return f"{driver.gpus[0].device.name}, driver {driver.version}"


@pytest.fixture
def report(request, capsys, gpu_title):
    """Prints a measured figure with the GPU that it was measured on, and adds it to the result."""

    def show(text):
        request.node.user_properties.append(("figure", text))
        with capsys.disabled():
            print(f"\n{gpu_title}: {text}")

    return show
