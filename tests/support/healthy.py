"""A random run with nothing wrong in it, for tests that write it as some profiler would."""

import random
from typing import NamedTuple

from janusmon.analysis.analyze import analyze
from janusmon.model.events import WORK, Kind, direction_name

NAMES = "embed_rows", "mix<float, 4>(float*, int)", 'say "hi"; then', "norm_rows", "größe", "loss"


class Work(NamedTuple):
    """Times are whole microseconds, which every format can hold."""

    name: str  # of a copy, its direction
    start: int
    duration: int
    stream: int
    launched: int
    corr: int
    size: int = 0  # of a copy
    recorded: bool = True  # if not, a file has only the call
    call_duration: int = 4

    @property
    def end(self):
        return self.start + self.duration

    @property
    def call(self):
        return "MemcpyAsync" if self.size else "LaunchKernel" if self.name else "StreamSynchronize"


class Step(NamedTuple):
    start: int
    end: int
    work: list

    def wait(self, corr):
        """The call in which the host waits for the step's work."""
        return Work("", 0, 0, 0, self.start + 50, corr, 0, False, self.end - self.start - 51)


def healthy_steps(rng: random.Random, start=None, corr=1, count=None, like=None):
    """The device is always busy, and copies hide behind kernels. `like` seeds their lengths."""
    lengths = random.Random(rng.random() if like is None else like)
    kernels = [(name, lengths.randrange(400, 900)) for name in NAMES[: lengths.randrange(3, 7)]]
    now, steps = rng.randrange(10**4, 10**9) if start is None else start, []
    for _ in range(count or rng.randrange(8, 14)):
        begun, work, now = now, [], now + 6
        for at, (name, duration) in enumerate(kernels):
            work.append(Work(name, now, duration, 7, begun + 5 * at, corr + at))
            now += duration
        for at, way in enumerate(("HtoD", "DtoH"), len(kernels)):
            size = rng.randrange(1000, 4000) * 1000
            work.append(Work(way, begun + 110 * at, 100, 13, begun + 5 * at, corr + at, size))
        corr, now = corr + len(work), now + 3
        steps.append(Step(begun, now, work))
    return steps


def healthy_work(rng):
    return [each for step in healthy_steps(rng) for each in step.work]


def assert_read_right(store, work, *, sizes=True, links=True, devices=1):
    """Every piece of work is there with its time, and nothing is found or said to be lost."""
    catalog, events = store.catalog, store.events(kinds=WORK)
    launches = {
        (catalog.lanes[row.lane].source, row.corr): row.start_ns
        for row in store.events(kinds=[Kind.LAUNCH]).rows()
    }
    origin_ns = int(events.start_ns.min()) - 1000 * min(each.start for each in work)
    found = [
        (
            direction_name(row.flags) if row.kind == Kind.COPY else catalog.names[row.name],
            row.start_ns - origin_ns,
            row.duration_ns,
            sizes and max(row.value, 0),
            links and launches[catalog.lanes[row.lane].source, row.corr] - origin_ns,
        )
        for row in events.rows()
    ]
    assert sorted(found) == sorted(
        (x.name, 1000 * x.start, 1000 * x.duration, sizes and x.size, links and 1000 * x.launched)
        for x in work
    )
    assert len(set(catalog.lane_devices()[events.lane].tolist())) == devices
    quality = store.quality()
    assert (quality.complete, quality.dropped, quality.untimed) == (True, 0, 0)
    assert findings(store) == []
    assert [notice.text for notice in store.notices if notice.warning] == []


def findings(store):
    return [each.summary for each in analyze(store).diagnosis.findings]


def kineto_events(steps, pid=4100, device=0, first_step=1):
    """As PyTorch's profiler writes them."""
    events = []
    for number, step in enumerate(steps, first_step):
        host = {"ph": "X", "pid": pid, "tid": pid, "args": {}}
        marked = {"cat": "user_annotation", "name": f"ProfilerStep#{number}"}
        events.append(host | marked | {"ts": step.start, "dur": step.end - step.start})
        for each in step.work:
            link = {"correlation": each.corr}
            call = {"cat": "cuda_runtime", "name": f"cuda{each.call}", "args": link}
            events.append(host | call | {"ts": each.launched, "dur": 4})
            args = link | {"device": device, "stream": each.stream}
            done = {"cat": "kernel", "name": each.name, "args": args}
            if each.size:
                name = f"Memcpy {each.name} (Pinned)"
                done = {"cat": "gpu_memcpy", "name": name, "args": args | {"bytes": each.size}}
            place = {"pid": device, "tid": each.stream, "ts": each.start, "dur": each.duration}
            events.append(host | done | place)
        wait = {"cat": "cuda_runtime", "name": "cudaStreamSynchronize", "ts": step.start + 50}
        events.append(host | wait | {"dur": step.end - step.start - 51})
    return events
