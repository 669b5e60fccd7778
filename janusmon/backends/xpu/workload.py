"""The self-test's workload for Level Zero. It has the adapter loaded in the way that SYCL does."""

import os
import struct
import sys
from collections.abc import Iterator
from ctypes import (
    CDLL,
    addressof,
    byref,
    c_char_p,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
    create_string_buffer,
    sizeof,
)
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from janusmon.backends.installed import agent_path
from janusmon.backends.known_work import ELEMENTS, KERNEL, LAUNCHES, main
from janusmon.backends.xpu.pti import ADAPTER

# The types of Level Zero's structures.
_DEVICE, _CONTEXT, _QUEUE, _MEMORY, _MODULE, _KERNEL = 0x3, 0xD, 0xE, 0x15, 0x1B, 0x1D
_NAME_OFFSET = 112  # in a device's properties
_GPU_ONLY = 1
_GROUP = 64
_MOST = 64
_NO_EVENTS = None, 0, None


def spirv() -> bytes:
    """`kernel void KERNEL(global uint *numbers) { numbers[get_global_id(0)]++; }`, assembled."""
    name = KERNEL.encode() + bytes(4 - len(KERNEL) % 4)
    void, uint, ulong, triple, to_triple, to_uint, signature, ids, one = range(1, 10)
    kernel, numbers, entry, position, index, place, before, after, bound = range(10, 19)
    instructions = [
        *[(17, capability) for capability in (4, 6, 11)],  # Addresses, Kernel, Int64
        (14, 2, 2),  # MemoryModel Physical64 OpenCL
        (15, 6, kernel, *struct.unpack(f"{len(name) // 4}I", name), ids),  # EntryPoint Kernel
        (71, ids, 11, 28),  # Decorate BuiltIn GlobalInvocationId
        (19, void),  # TypeVoid
        (21, uint, 32, 0),  # TypeInt
        (21, ulong, 64, 0),
        (23, triple, ulong, 3),  # TypeVector
        (32, to_triple, 1, triple),  # TypePointer Input
        (32, to_uint, 5, uint),  # TypePointer CrossWorkgroup
        (33, signature, void, to_uint),  # TypeFunction
        (43, uint, one, 1),  # Constant
        (59, to_triple, ids, 1),  # Variable Input
        (54, void, kernel, 0, signature),  # Function
        (55, to_uint, numbers),  # FunctionParameter
        (248, entry),  # Label
        (61, triple, position, ids),  # Load
        (81, ulong, index, position, 0),  # CompositeExtract
        (70, to_uint, place, numbers, index),  # InBoundsPtrAccessChain
        (61, uint, before, place),  # Load
        (128, uint, after, before, one),  # IAdd
        (62, place, after),  # Store
        (253,),  # Return
        (56,),  # FunctionEnd
    ]
    words = [0x07230203, 0x10000, 0, bound, 0]
    for opcode, *operands in instructions:
        words += [(1 + len(operands)) << 16 | opcode, *operands]
    return struct.pack(f"{len(words)}I", *words)


@cache
def _loader() -> CDLL:
    return CDLL("libze_loader.so.1")


def _call(name: str, *arguments: Any) -> None:
    if error := getattr(_loader(), name)(*arguments):
        sys.exit(f"{name} failed with Level Zero error {error:#x}")


def _create(name: str, *arguments: Any) -> c_void_p:
    made = c_void_p()
    _call(name, *arguments, byref(made))
    return made


def _structure(kind: int, layout: str = "", *fields: int) -> Any:
    """Its other fields are zeros, which ask for the defaults."""
    return create_string_buffer(struct.pack("IP" + layout, kind, 0, *fields), 512)


def _handles(name: str, *arguments: Any) -> list[c_void_p]:
    handles, count = (c_void_p * _MOST)(), c_uint()
    _call(name, *arguments, byref(count), None)
    count.value = min(count.value, _MOST)
    _call(name, *arguments, byref(count), handles)
    return [c_void_p(handle) for handle in handles[: count.value]]


def _devices() -> Iterator[tuple[c_void_p, c_void_p, str]]:
    try:
        if _loader().zeInit(_GPU_ONLY):
            return
    except OSError:
        return
    for driver in _handles("zeDriverGet"):
        for device in _handles("zeDeviceGet", driver):
            properties = _structure(_DEVICE)
            _call("zeDeviceGetProperties", device, properties)
            name = properties.raw[_NAME_OFFSET:].partition(b"\0")[0]
            yield driver, device, name.decode(errors="replace")


def _listing() -> dict[str, Any]:
    check, pti = CDLL(str(agent_path(ADAPTER))).janus_xpu_check, c_char_p()
    check.restype = c_char_p
    failure = os.fsdecode(check(byref(pti)) or b"")
    names = [name for _, _, name in _devices()]
    return {"devices": names, "failure": failure, "pti": os.fsdecode(pti.value or b"")}


def _count_up(number: int, numbers: NDArray[np.uint32]) -> None:
    xpti = CDLL("libxptifw.so")
    xpti.xptiFrameworkInitialize()
    xpti.xptiInitialize(b"sycl", 1, 0, b"1.0")
    driver, device, _ = list(_devices())[number]
    context = _create("zeContextCreate", driver, _structure(_CONTEXT))
    commands = _create("zeCommandListCreateImmediate", context, device, _structure(_QUEUE))
    code, name = create_string_buffer(spirv()), create_string_buffer(KERNEL.encode())
    source, module = _structure(_MODULE, "INP", 0, len(spirv()), addressof(code)), c_void_p()
    _call("zeModuleCreate", context, device, source, byref(module), None)
    kernel = _create("zeKernelCreate", module, _structure(_KERNEL, "IP", 0, addressof(name)))
    host, size = c_void_p(numbers.ctypes.data), c_size_t(numbers.nbytes)
    memory = _create("zeMemAllocDevice", context, _structure(_MEMORY), size, c_size_t(64), device)
    _call("zeKernelSetArgumentValue", kernel, 0, c_size_t(sizeof(memory)), byref(memory))
    _call("zeKernelSetGroupSize", kernel, _GROUP, 1, 1)
    launch = "LaunchKernel", (kernel, struct.pack("3I", ELEMENTS // _GROUP, 1, 1))
    upload, download = ("MemoryCopy", (memory, host, size)), ("MemoryCopy", (host, memory, size))
    for command, arguments in [upload, *[launch] * LAUNCHES, download]:
        _call(f"zeCommandListAppend{command}", commands, *arguments, *_NO_EVENTS)
        _call("zeCommandListAppendBarrier", commands, *_NO_EVENTS)  # The list keeps no order.
    _call("zeCommandListHostSynchronize", commands, c_uint64(2**64 - 1))


if __name__ == "__main__":
    main(_listing, _count_up)
