"""What SYCL does as it starts and submits work. It finds no device on the stand-in driver."""

import struct
from ctypes import CDLL, byref, c_bool, c_char_p, c_size_t, c_uint, c_uint64, c_void_p, cast

FOREVER = 2**64 - 1
ze = CDLL("libze_loader.so.1")


def start_sycl():
    """The real dispatcher loads the subscribers that the environment names."""
    xpti = CDLL("libxptifw.so")
    xpti.xptiFrameworkInitialize()
    for stream in (b"ur.call", b"sycl", b"sycl.debug"):
        xpti.xptiInitialize(stream, 1, 0, b"1.0")


def is_intercepted():
    """Whether calls pass through the loader's tracing layer, and so through PTI."""
    enabled = c_bool()
    call("zelGetTracingLayerState", byref(enabled))
    return enabled.value


def call(name, *arguments):
    result = getattr(ze, name)(*arguments)
    assert not result, f"{name} returned {result:#x}"


def create(name, *arguments):
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def description(kind, fields=b""):
    return struct.pack("IP", kind, 0) + fields.ljust(48, b"\0")


class Gpu:
    def __init__(self, number=0):
        count, driver, devices = c_uint(1), c_void_p(), (c_void_p * 2)()
        call("zeInit", 1)
        call("zeDriverGet", byref(count), byref(driver))
        call("zeDeviceGet", driver, byref(c_uint(2)), devices)
        self.device = c_void_p(devices[number])
        self.context = create("zeContextCreate", driver, description(0xD))
        self.both = self.context, self.device
        self.module = c_void_p()
        call("zeModuleCreate", *self.both, description(0x1B), byref(self.module), None)
        self.names = []

    def kernel(self, name):
        self.names.append(c_char_p(name.encode()))
        fields = struct.pack("IP", 0, cast(self.names[-1], c_void_p).value)
        return create("zeKernelCreate", self.module, description(0x1D, fields))

    def memory(self, kind, size):
        device, host, sizes = description(0x15), description(0x16), (c_size_t(size), c_size_t(8))
        arguments = {
            "Device": (device, *sizes, self.device),
            "Host": (host, *sizes),
            "Shared": (device, host, *sizes, self.device),
        }
        return create(f"zeMemAlloc{kind}", self.context, *arguments[kind])

    def immediate_list(self):
        return List(create("zeCommandListCreateImmediate", *self.both, description(0xE)))

    def regular_list(self):
        return List(create("zeCommandListCreate", *self.both, description(0xF)))

    def event(self):
        visible_to_host = description(0x10, struct.pack("II", 1, 1))
        pool = create("zeEventPoolCreate", self.context, visible_to_host, 1, byref(self.device))
        return create("zeEventCreate", pool, description(0x11))

    def queue(self):
        return create("zeCommandQueueCreate", *self.both, description(0xE))


class List:
    def __init__(self, handle):
        self.handle = handle

    def launch(self, kernel, length_ns, event=None):
        groups = struct.pack("III", length_ns, 1, 1)
        return ze.zeCommandListAppendLaunchKernel(self.handle, kernel, groups, event, 0, None)

    def copy(self, source, target, size):
        arguments = target, source, c_size_t(size), None, 0, None
        call("zeCommandListAppendMemoryCopy", self.handle, *arguments)

    def fill(self, target, size):
        arguments = target, b"\7", c_size_t(1), c_size_t(size), None, 0, None
        call("zeCommandListAppendMemoryFill", self.handle, *arguments)

    def wait(self, patience_ns=FOREVER):
        return ze.zeCommandListHostSynchronize(self.handle, c_uint64(patience_ns))

    def run_on(self, queue):
        call("zeCommandQueueExecuteCommandLists", queue, 1, byref(self.handle), None)
        call("zeCommandQueueSynchronize", queue, c_uint64(FOREVER))
