"""Kernels, copies and fills through dpctl. Prints each with the bytes and time of its own event."""

import ctypes
import json
import sys
from pathlib import Path

import dpctl
import numpy as np
from dpctl import memory, program

COUNT = 1 << 16
# As a SYCL compiler names the kernel of `class shapes::AddOne<float>`.
KERNEL = "_ZTSN6shapes6AddOneIfEE"
SOURCE = f"kernel void {KERNEL}(global float *x) {{ x[get_global_id(0)] += 1; }}"

queue = dpctl.SyclQueue("opencl:cpu", property=["in_order", "enable_profiling"])
kernel = program.create_program_from_source(queue, SOURCE).get_sycl_kernel(KERNEL)
plain = np.arange(COUNT, dtype=np.float32)
device, other = (memory.MemoryUSMDevice(4 * COUNT, queue=queue) for _ in range(2))
host = memory.MemoryUSMHost(2 * COUNT, queue=queue)
shared = memory.MemoryUSMShared(COUNT, queue=queue)
addresses = [each._pointer for each in (device, other, host, shared)]

# dpctl's Python keeps a fill's event to itself, but its C library returns it.
library = ctypes.CDLL(str(Path(dpctl.__file__).with_name("libDPCTLSyclInterface.so")))
library.DPCTLQueue_Memset.restype = library.DPCTLQueue_Fill32.restype = ctypes.c_void_p
library.DPCTLEvent_GetProfilingInfoStart.restype = ctypes.c_uint64
library.DPCTLEvent_GetProfilingInfoEnd.restype = ctypes.c_uint64
work = []


def note(label, size, event):
    event.wait()
    work.append([label, size, event.profiling_info_end - event.profiling_info_start])


def copy(label, source, target, size):
    note(label, size, queue.memcpy_async(target, source, size))


def fill(function, count, size):
    arguments = map(ctypes.c_void_p, (queue.addressof_ref(), addresses[1], 7, count))
    event = ctypes.c_void_p(function(*arguments))
    library.DPCTLEvent_Wait(event)
    start_ns = library.DPCTLEvent_GetProfilingInfoStart(event)
    work.append(["fill", size, library.DPCTLEvent_GetProfilingInfoEnd(event) - start_ns])


copy("HtoD pageable", plain, device, 4 * COUNT)
for _ in range(3):
    note("kernel", -1, queue.submit_async(kernel, [device], [COUNT]))
fill(library.DPCTLQueue_Memset, 1000, 1000)
fill(library.DPCTLQueue_Fill32, 500, 2000)
copy("DtoD", device, other, 3 * COUNT)
copy("DtoH pinned", device, host, 2 * COUNT)
copy("HtoD pinned", host, other, 100)
copy("HtoH pageable", plain, host, 200)
copy("unknown", device, shared, COUNT)
copy("DtoH pageable", device, plain, 4 * COUNT)
del device, other, host, shared
if (plain != np.arange(COUNT) + 3).any():
    sys.exit("the answer is wrong")
print(json.dumps({"work": work, "addresses": addresses}))
