"""The self-test's workload for ROCm. It needs HIP, and the hipRTC compiler that comes with it."""

import os
import sys
from contextlib import suppress
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p, create_string_buffer, memmove, pointer
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from janusmon.backends.known_work import ELEMENTS, KERNEL, LAUNCHES, main
from janusmon.backends.rocm.injection import mapped

_BLOCK = 256
_NO_DEVICE = 100  # hipErrorNoDevice
_IN_WHEELS = "_rocm_sdk_core/lib", "torch/lib"
SOURCE = f"""
extern "C" __global__ void {KERNEL}(unsigned *numbers) {{
    numbers[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}}
"""


def _load(stem: str, folders: list[Path]) -> CDLL | None:
    """`Path()` stands for the linker's own search."""
    for folder in folders:
        for end in (".so.7", ".so", ".so.6"):
            with suppress(OSError):
                return CDLL(str(folder / (stem + end)))
    return None


@cache
def _hip() -> CDLL | None:
    chosen = [Path(root, "lib")] if (root := os.environ.get("ROCM_PATH")) else []
    wheels = [Path(packages, folder) for packages in sys.path for folder in _IN_WHEELS]
    return _load("libamdhip64", [*chosen, Path(), Path("/opt/rocm/lib"), *wheels])


def _call(name: str, *arguments: Any, library: CDLL | None = None) -> None:
    if (library := library or _hip()) is None:
        sys.exit("HIP was not found")
    if error := library[name](*arguments):
        sys.exit(f"{name} failed with HIP error {error}")


def _listing() -> dict[str, Any]:
    count, name, names = c_int(), create_string_buffer(256), []
    if (hip := _hip()) and (error := hip.hipGetDeviceCount(byref(count))) not in (0, _NO_DEVICE):
        sys.exit(f"hipGetDeviceCount failed with HIP error {error}")
    for ordinal in range(count.value):
        _call("hipDeviceGetName", name, len(name), ordinal)
        names.append(name.value.decode(errors="replace"))
    files = {"hip": mapped("libamdhip64"), "register": mapped("librocprofiler-register")}
    return {"devices": names} | {key: path and str(path) for key, path in files.items()}


def _compile() -> Any:
    """For the current device."""
    hip = mapped("libamdhip64")
    if hip is None or (compiler := _load("libhiprtc", [hip.parent])) is None:
        sys.exit("hipRTC was not found beside HIP")
    program, size = c_void_p(), c_size_t()
    arguments = byref(program), SOURCE.encode(), b"self_test.hip", 0, None, None
    _call("hiprtcCreateProgram", *arguments, library=compiler)
    _call("hiprtcCompileProgram", program, 0, None, library=compiler)
    _call("hiprtcGetCodeSize", program, byref(size), library=compiler)
    code = create_string_buffer(size.value)
    _call("hiprtcGetCode", program, code, library=compiler)
    return code


def _count_up(ordinal: int, numbers: NDArray[np.uint32]) -> None:
    module, kernel, memory, host = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    size = c_size_t(numbers.nbytes)
    _call("hipSetDevice", ordinal)
    code = _compile()
    _call("hipModuleLoadData", byref(module), code)
    _call("hipModuleGetFunction", byref(kernel), module, KERNEL.encode())
    _call("hipMalloc", byref(memory), size)
    _call("hipHostMalloc", byref(host), size, 0)  # A copy of other memory may go in pieces.
    memmove(host, numbers.ctypes.data, numbers.nbytes)
    _call("hipMemcpyHtoD", memory, host, size)
    shape = (ELEMENTS // _BLOCK, 1, 1, _BLOCK, 1, 1)
    for _ in range(LAUNCHES):
        _call("hipModuleLaunchKernel", kernel, *shape, 0, None, pointer(pointer(memory)), None)
    _call("hipMemcpyDtoH", host, memory, size)
    _call("hipDeviceSynchronize")
    memmove(numbers.ctypes.data, host, numbers.nbytes)


if __name__ == "__main__":
    main(_listing, _count_up)
