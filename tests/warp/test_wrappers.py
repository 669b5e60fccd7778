"""janusmon.warp over the real CuPy, as far as that goes with no GPU."""

import os
import subprocess
import sys

from tests.support.commands import dependency


def python(code, with_cupy=True):
    paths = {}
    if with_cupy:
        toolkit = dependency("cuda/toolkit")
        paths = {"PYTHONPATH": str(toolkit), "LD_LIBRARY_PATH": f"{toolkit}/nvidia/cu13/lib"}
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    return result.stdout + result.stderr


def test_the_wrappers_are_cupys_classes_and_keep_its_arguments():
    code = """
import pickle, cupy, janusmon.warp as warp
kernel = warp.RawKernel("code", "name", ("-O1",), "nvcc", enable_cooperative_groups=True, budget=9)
module = warp.RawModule(code="code", name_expressions=["f<int>"])
assert isinstance(kernel, cupy.RawKernel) and isinstance(module, cupy.RawModule)
assert module.name_expressions == ("f<int>",) and warp.RawModule(path="a.ptx").file_path == "a.ptx"
copy = pickle.loads(pickle.dumps(kernel))
assert copy.__getstate__() == kernel.__getstate__()
print(type(copy).__module__, copy.backend, copy.options[0], copy.enable_cooperative_groups)
"""
    assert python(code) == "janusmon.warp nvcc -O1 True\n"


def test_the_options_let_cupys_nvrtc_find_the_header():
    code = """
from cupy_backends.cuda.libs import nvrtc
from janusmon.warp import RawKernel
kernel = RawKernel('#include <janus_warp.cuh>\\n__global__ void k() { JANUS_SECTION("a"); }', "k")
program = nvrtc.createProgram(kernel.code, "k.cu", [], [])
nvrtc.compileProgram(program, kernel.options)
print(b"%globaltimer" in nvrtc.getPTX(program))
"""
    assert python(code) == "True\n"


def test_cupy_has_what_attaching_uses():
    code = """
from cupy.cuda import driver, function, runtime
driver.ctxGetCurrent, driver.CUDADriverError, runtime.setDevice, runtime.getDevice
print(callable(function.Module.get_global_var), hasattr(function.Function, "module"))
print(function.Module.__hash__ is object.__hash__)
"""
    assert python(code) == "True True\nTrue\n"


def test_a_limit_that_would_wrap_around_is_refused():
    code = "from janusmon.warp import RawKernel; RawKernel('', 'k', capacity=-1)"
    assert "ValueError: capacity is a number of sections" in python(code)


def test_importing_janusmon_imports_neither_the_wrappers_nor_cupy():
    assert (
        python("import sys, janusmon; print({'cupy', 'janusmon.warp'} & set(sys.modules))")
        == "set()\n"
    )


def test_without_cupy_the_error_says_how_to_get_it():
    code = "import sys; sys.modules['cupy'] = None; import janusmon.warp"
    assert "pip install 'janusmon[cuda13]'" in python(code, with_cupy=False)
