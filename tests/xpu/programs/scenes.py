"""Programs for the stand-in driver. The argument names one."""

import ctypes
import json
import os
import select
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from level_zero import Gpu, call, is_intercepted, start_sycl


def simple(name="simple", count=3):
    gpu = Gpu()
    stream, kernel = gpu.immediate_list(), gpu.kernel(name)
    for _ in range(count):
        stream.launch(kernel, 5000)
    stream.wait()


def nothing():
    print("ran")


def everything():
    first, second = Gpu(0), Gpu(1)
    one, two, three = first.immediate_list(), first.immediate_list(), second.immediate_list()
    plain = ctypes.create_string_buffer(1 << 16)
    device, host, shared = (first.memory(kind, 1 << 16) for kind in ("Device", "Host", "Shared"))
    remote = second.memory("Device", 1 << 16)
    began_ns = time.monotonic_ns()
    one.copy(plain, device, 10_001)
    one.launch(first.kernel("_ZTSN6shapes6AddOneIfEE"), 20_002)
    two.fill(device, 30_003)
    two.copy(device, host, 40_004)
    three.launch(second.kernel("gemm"), 50_005)
    one.copy(device, device, 6006)
    one.copy(device, remote, 7007)
    one.copy(shared, device, 8008)
    three.copy(plain, host, 9009)
    for stream in (one, two, three):
        stream.wait()
    print(json.dumps([began_ns, time.monotonic_ns(), threading.get_native_id()]))


def no_wait():
    """Launches the kernel that each line names, and never synchronises."""
    gpu = Gpu()
    stream = gpu.immediate_list()
    for line in sys.stdin:
        name, length_ns = line.split()
        stream.launch(gpu.kernel(name), int(length_ns))


def trouble():
    gpu = Gpu()
    stream = gpu.immediate_list()
    for name in ("fine", "untimed", "refused", "lost", "stuck"):
        stream.launch(gpu.kernel(name), 5000)
    stream.wait(patience_ns=1000)


def replays():
    gpu = Gpu()
    graph, queue = gpu.regular_list(), gpu.queue()
    for name in ("first", "second"):
        graph.launch(gpu.kernel(name), 5000)
    call("zeCommandListClose", graph.handle)
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(graph.run_on, queue).result()
    for _ in range(2):
        graph.run_on(queue)


def crowd():
    def work(number):
        gpu = Gpu()
        stream, kernel = gpu.immediate_list(), gpu.kernel(f"kernel{number}")
        for turn in range(10_000):
            stream.launch(kernel, 1 + turn % 100)
            if turn % 50 == 49:
                stream.wait()

    Gpu()
    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def endless():
    """Launches until it is told to stop."""
    while not select.select([sys.stdin], [], [], 0)[0]:
        simple(count=100)


def fork():
    simple()
    if not (child := os.fork()):
        ctypes.CDLL(None).printf(b"buffered by the child\n")
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    simple()


def environment():
    simple()
    os.execvp("env", ["env"])


class OtherProfiler:
    """A client of PTI that, like Kineto, cannot cope with a buffer that is not its own."""

    def __init__(self):
        self.pti = ctypes.CDLL("libpti_view.so.1")
        self.buffers, self.kernel_starts_ns, self.foreign = {}, [], 0
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        request = ctypes.CFUNCTYPE(None, ctypes.POINTER(pointer), ctypes.POINTER(size))
        self.callbacks = request(self.lend), ctypes.CFUNCTYPE(None, pointer, size, size)(self.take)

    def lend(self, data, size):
        buffer = ctypes.create_string_buffer(1 << 16)
        data[0], size[0] = ctypes.addressof(buffer), len(buffer)
        self.buffers[data[0]] = buffer

    def take(self, data, size, length):
        if data not in self.buffers:
            self.foreign += 1
            return
        record, arguments = ctypes.c_void_p(), (ctypes.c_void_p(data), ctypes.c_size_t(length))
        while not self.pti.ptiViewGetNextRecord(*arguments, ctypes.byref(record)):
            if ctypes.c_uint32.from_address(record.value).value == 1:
                self.kernel_starts_ns.append(ctypes.c_uint64.from_address(record.value + 104).value)

    def start(self):
        assert not self.pti.ptiViewSetCallbacks(*self.callbacks)
        assert not self.pti.ptiViewEnable(1)

    def stop(self):
        self.pti.ptiViewDisable(1)
        self.pti.ptiFlushAllViews()
        ages_s = [time.time() - start_ns / 1e9 for start_ns in self.kernel_starts_ns]
        print(json.dumps({"ages_s": ages_s, "foreign": self.foreign}))


def other_profile():
    other = OtherProfiler()
    other.start()
    simple("theirs")
    other.stop()


def displaced():
    """Python cannot be called back as it exits, so this waits for the adapter's thread to call."""
    other = OtherProfiler()
    other.start()
    while len(other.buffers) < 2:
        time.sleep(0.01)
    simple("theirs")
    other.stop()


def second():
    other = OtherProfiler()
    other.start()
    start_sycl()
    simple("theirs")
    other.stop()


def pytorch():
    """The CPU build's profiler does not use PTI, so the other client does what Kineto would."""
    import torch

    simple("before")
    other = OtherProfiler()
    with torch.autograd.profiler.profile(use_kineto=True):
        other.start()
        simple("theirs")
        other.stop()
    simple("after")


def profiles():
    import janusmon

    simple("outside")
    for name in ("first", "second"):
        with janusmon.profile(activities=["xpu"], output=f"{name}.janus") as profile:
            assert not profile.unavailable
            simple(name)
        assert not is_intercepted()
        simple("outside")
    other_profile()


def abandoned():
    """A profile ends before its work does, and the work's event is gone before the next."""
    import janusmon

    gpu = Gpu()
    stream, event = gpu.immediate_list(), gpu.event()
    with janusmon.profile(activities=["xpu"], output="first.janus"):
        stream.launch(gpu.kernel("long"), 3_000_000_000, event)
    stream.wait()
    call("zeEventDestroy", event)
    with janusmon.profile(activities=["xpu"], output="second.janus"):
        simple()


def train(step):
    """Runs until the third pause ends. Prints whether each step was traced, and PTI was on."""
    import janusmon

    core = ctypes.CDLL(os.environ["JANUS_CORE_LIBRARY"])
    core.janus_tracing.restype = ctypes.c_bool
    states = []
    while sum(a < b for (a, _), (b, _) in pairwise(states)) < 3:
        states.append([core.janus_tracing(), is_intercepted()])
        step(len(states) - 1, states[-1][0])
        janusmon.step()
    print(json.dumps(states))


def steps():
    """Each step leaves its work running, and the next destroys that work's event."""
    gpu = Gpu()
    stream, events = gpu.immediate_list(), []

    def step(number, _):
        stream.wait()
        while events:
            call("zeEventDestroy", events.pop())
        events.append(gpu.event())
        stream.launch(gpu.kernel(f"step{number}"), 5_000_000, events[0])

    train(step)


def graph_steps(when_traced=True):
    gpu = Gpu()
    stream, queue, graphs = gpu.immediate_list(), gpu.queue(), []

    def step(number, traced):
        if not graphs and traced == when_traced:
            graphs.append(gpu.regular_list())
            graphs[0].launch(gpu.kernel("node"), 5_000_000)
            call("zeCommandListClose", graphs[0].handle)
        for graph in graphs:
            graph.run_on(queue)
        stream.launch(gpu.kernel(f"step{number}"), 5_000_000)
        stream.wait()

    train(step)


def late_graph_steps():
    graph_steps(when_traced=False)


def ends_in_a_pause():
    def step(number, traced):
        if not traced:
            simple()
            sys.exit()
        simple(f"step{number}", 1)
        time.sleep(0.005)

    train(step)


def displaced_in_a_pause():
    other = []

    def step(number, traced):
        if not traced and not other:
            other.append(OtherProfiler())
            other[0].start()
            simple("theirs")
            other[0].stop()
        simple(f"step{number}", 1)
        time.sleep(0.005)

    train(step)
    assert not is_intercepted()
    sys.stdout.flush()
    os._exit(0)  # PTI would call Python back as it exits.


def delegated_steps():
    def step(number, _):
        worker = threading.Thread(target=simple, args=[f"step{number}", 1])
        worker.start()
        worker.join()
        time.sleep(0.005)

    train(step)


def reader_ns():
    """The CPU time of every thread but this one: the adapter's, and PTI's that calls it."""
    return time.process_time_ns() - time.thread_time_ns()


def measure():
    """For benchmarks/bench_adapters.py. What the adapter does, it does on other threads."""
    gpu = Gpu()
    stream = gpu.immediate_list()
    for line in sys.stdin:
        settings = dict(word.split("=") for word in line.split()[1:])
        kernel, before_ns = gpu.kernel(settings["name"]), reader_ns()
        for turn in range(int(settings["count"])):
            stream.launch(kernel, 1)
            if turn % 16 == 15:
                stream.wait()
        time.sleep(0.15)
        print(0, reader_ns() - before_ns, 0, flush=True)


if sys.argv[1] not in ("second", "profiles", "abandoned"):
    start_sycl()
globals()[sys.argv[1]]()
