"""A random run with no bottleneck, as records to damage and to write in several formats."""

import itertools
import json
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from tests.support.programs import MS, US, S
from tests.support.traces import read, span

PID = 4100
_NAMES = "embed", "project", "gate", "mix", "norm", "loss", "scale", "update"


@dataclass(eq=False)
class Record:
    category: str  # as Kineto has it
    name: str
    start_ns: int
    end_ns: int
    corr: int = 0
    device: int = 0  # for a call, the device whose thread made it
    stream: int = 7
    size_bytes: int | None = None
    step: int = -1
    cause: int | None = None  # of a migration, as Nsight Systems numbers them

    @property
    def duration_ns(self):
        return self.end_ns - self.start_ns


class HealthyRun:
    """Each device has a thread that keeps it busy. The seed chooses what else the loop does."""

    def __init__(self, seed, **chosen):
        self.random = rng = random.Random(seed)
        self.steps = rng.randint(16, 30)
        self.devices = rng.choice([1, 1, 2])
        self.queue = rng.choice([None, None, 8])  # with a length, only a full queue holds the host
        self.graphs = rng.random() < 0.25
        self.side = rng.random() < 0.5  # a kernel and a copy on other streams, beside the rest
        self.beside = "beside" if seed % 3 else "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
        self.marked = rng.random() < 0.75
        self.format = rng.choice(["kineto", "nsys"])
        self.pause = lambda step, place: 0  # what a launch call takes beyond the usual
        self.kernel_ns = [rng.randint(500, 1500) * US for _ in range(rng.randint(4, 8))]
        vars(self).update(chosen)
        self.records, self._corr = [], itertools.count(101)
        self._origin_ns = rng.choice([S // 2, 5000 * S])
        loops = [self._loop(device) for device in range(self.devices)]
        for _ in itertools.zip_longest(*loops):
            pass

    def _loop(self, device):
        now, free, queued, step = self._origin_ns, {}, [], -1
        jitter = random.Random(self.steps)  # the same on every device, so they stay in step

        def call(name, duration_ns=4 * US):
            nonlocal now
            made = Record("cuda_runtime", name, now, now + duration_ns, next(self._corr), device)
            made.step, now = step, made.end_ns + US
            self.records.append(made)
            return made

        def run(launch, name, duration_ns, stream=7, category="kernel", size_bytes=None):
            start_ns = max(launch.end_ns + 2 * US, free.get(stream, 0))
            if stream != 7:  # it waits for the main stream to get this far
                start_ns = max(start_ns, free.get(7, 0))
            free[stream] = start_ns + round(duration_ns * jitter.uniform(1, 1.01))
            times = start_ns, free[stream], launch.corr
            self.records.append(Record(category, name, *times, device, stream, size_bytes, step))
            queued.append(start_ns)

        def launch(name, place):
            room_ns = queued[-self.queue] if self.queue and len(queued) >= self.queue else 0
            return call(name, max(room_ns - now, 0) + 4 * US + self.pause(step, place))

        kernels = list(zip(_NAMES, self.kernel_ns, strict=False))
        if self.graphs:
            call("cudaStreamBeginCapture")
            for _ in kernels[1:]:
                call("cudaLaunchKernel")
            call("cudaStreamEndCapture")
        for step in range(self.steps):
            began_ns = now
            run(launch("cudaLaunchKernel", 0), *kernels[0])
            if self.side:
                run(call("cudaMemcpyAsync"), "Memcpy HtoD", MS // 2, 20, "gpu_memcpy", 10**7)
                run(launch("cudaLaunchKernel", None), self.beside, MS, 21)
            graph = launch("cudaGraphLaunch", 1) if self.graphs else None
            for place, kernel in enumerate(kernels[1:], 1):
                run(graph or launch("cudaLaunchKernel", place), *kernel)
            call("cudaMemsetAsync")  # of no bytes, so it has no record
            if not self.queue or step == self.steps - 1:
                call("cudaStreamSynchronize", max(free[7] - now, 0) + 2 * US)
            if self.marked and device == 0:
                self.records.append(
                    Record("user_annotation", f"ProfilerStep#{step}", began_ns, now)
                )
            yield

    def of(self, category):
        return [each for each in self.records if each.category == category]

    def launch_of(self, work):
        return next(each for each in self.of("cuda_runtime") if each.corr == work.corr)

    def read(self, folder, **header):
        """The store, from a file that has the records in a random order."""
        records = self.random.sample(self.records, len(self.records))
        if self.format == "kineto":
            trace = header | {"traceEvents": list(map(_event, records))}
            return read(folder / "run.json", json.dumps(trace).encode())
        (path := folder / "run.sqlite").unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as database, database:
            _fill(database, records, header)
        return read(path)


def _event(record):
    times, args = (record.start_ns / 1000, record.duration_ns / 1000), {"correlation": record.corr}
    place = PID, PID + record.device
    if record.category in ("kernel", "gpu_memcpy"):
        place = record.device, record.stream
        args |= {"device": record.device, "stream": record.stream, "bytes": record.size_bytes}
    return span(record.name, *times, *place, record.category, **args)


def _fill(database, records, more):
    ids, tables = {}, dict(more)
    for each in records:
        name, thread = ids.setdefault(each.name, len(ids)), PID << 24 | PID + each.device
        row = {"start": each.start_ns, "end": each.end_ns, "correlationId": each.corr}
        place = {"globalPid": PID << 24, "deviceId": each.device, "streamId": each.stream}
        copy = {"bytes": each.size_bytes, "copyKind": 11 if each.cause else 1}
        table, own = {
            "kernel": ("KERNEL", place | {"demangledName": name}),
            "gpu_memcpy": ("MEMCPY", place | copy | {"migrationCause": each.cause}),
            "cuda_runtime": ("RUNTIME", {"globalTid": thread, "nameId": name}),
            "overhead": ("OVERHEAD", {"globalTid": thread, "nameId": name}),
            "user_annotation": ("", {"globalTid": thread, "textId": name, "eventType": 59}),
        }[each.category]
        table = f"CUPTI_ACTIVITY_KIND_{table}" if table else "NVTX_EVENTS"
        tables.setdefault(table, []).append(row | own)
    tables["StringIds"] = [{"id": at, "value": name} for name, at in ids.items()]
    for table, rows in tables.items():
        database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
        values = ", ".join(f":{column}" for column in rows[0])
        database.executemany(f"INSERT INTO {table} VALUES ({values})", rows)
