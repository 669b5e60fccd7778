"""A stand-in for CuPy that builds kernels with g++ and runs them on the CPU. Arrays are NumPy's."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

asarray, asnumpy, empty_like = np.array, np.array, np.empty_like

# Every kernel in the tests takes only pointers, and at most four.
_ENTRY_POINTS = """
extern "C" void launch(void (*kernel)(void *, void *, void *, void *), unsigned *shape, void **at) {
    dim3 grid(shape[0], shape[1]), block(shape[2], shape[3]);
    machine::launcher(kernel, grid, block)(at[0], at[1], at[2], at[3]);
}
#ifdef JANUS_WARP_CUH
extern "C" void *address_of_janus_warp_v1() { return &janus_warp_v1; }
#endif
"""


class CUDADriverError(RuntimeError):
    pass


ctypes.CDLL("libcuda.so.1")
cuda = SimpleNamespace(
    driver=SimpleNamespace(ctxGetCurrent=lambda: 1, CUDADriverError=CUDADriverError)
)


@cache
class _Module:
    def __init__(self, code, options):
        with tempfile.TemporaryDirectory() as folder:
            runtime, library = Path(__file__).with_name("runtime.h"), f"{folder}/module.so"
            flags = ["-std=c++17", "-O2", "-shared", "-fPIC", "-include", runtime, *options]
            command = ["g++", *flags, "-x", "c++", "-", "-o", library]
            subprocess.run(command, input=code + _ENTRY_POINTS, text=True, check=True)
            self.library = ctypes.CDLL(library)

    def get_global_var(self, name):
        function = getattr(self.library, f"address_of_{name}", None)
        if function is None:
            raise CUDADriverError("CUDA_ERROR_NOT_FOUND")
        function.restype = ctypes.c_void_p
        return function()


class RawKernel:
    def __init__(self, code, name, options=()):
        self._state = {"code": code, "name": name, "options": options}

    def __getstate__(self):
        return self._state

    def __setstate__(self, state):
        self._state = state

    @property
    def kernel(self):
        return SimpleNamespace(module=_Module(self._state["code"], self._state["options"]))

    def __call__(self, grid, block, args):
        library = self.kernel.module.library
        shape = (ctypes.c_uint * 4)(*(*grid, 1)[:2], *(*block, 1)[:2])
        pointers = (ctypes.c_void_p * 4)(*(array.ctypes.data for array in args))
        library.launch(getattr(library, self._state["name"]), shape, pointers)


class RawModule:
    def __init__(self, *, code, options=()):
        self._code, self._options = code, options

    def get_function(self, name):
        return RawKernel(self._code, name, self._options)
