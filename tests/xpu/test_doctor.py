"""The doctor's check of XPU, and its self-test."""

import json
import subprocess
import sys

import pytest

from janusmon.backends.known_work import KERNEL
from janusmon.backends.xpu import checks
from janusmon.backends.xpu.workload import spirv
from janusmon.doctor.self_test import self_test
from tests.xpu.building import library_path


@pytest.fixture
def check(machine, monkeypatch):
    def run(**variables):
        for name, value in (machine | variables).items():
            monkeypatch.setenv(name, value)
        checks._listing.cache_clear()
        return checks.check_xpu()

    yield run
    checks._listing.cache_clear()


def test_the_self_test_passes_through_the_real_pti(check):
    found = check()
    assert (found.status, found.found) == ("ok", "Stand-in GPU, with libpti_view.so.1")
    _, second = checks.self_test_devices([found])
    result = self_test(second)
    assert result.status == "ok", result
    assert "20 kernels and 2 copies" in result.found


def test_the_check_names_what_is_missing(check, tmp_path):
    for variables, status, said in [
        ({"JANUS_SYSFS": str(tmp_path)}, "absent", "no Intel GPU"),
        ({"ZE_ENABLE_ALT_DRIVERS": "/absent.so"}, "absent", "libze-intel-gpu1"),
        ({"LD_LIBRARY_PATH": library_path(None)}, "problem", "pip install intel-pti"),
    ]:
        found = check(**variables)
        assert found.status == status
        assert said in found.found
        assert not list(checks.self_test_devices([found]))


def test_intels_compiler_takes_the_self_tests_kernel_and_it_adds_one(intel_opencl):
    script = f"""
import sys, numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
numbers = np.arange(256, dtype=np.uint32)
memory = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
program = cl.Program(context, sys.stdin.buffer.read()).build()
program.{KERNEL}(queue, (256,), (64,), memory)
cl.enqueue_copy(queue, numbers, memory)
print(numbers.tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], input=spirv())
    assert json.loads(printed) == list(range(1, 257))
