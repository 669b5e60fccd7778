"""Made-up training jobs of any length, as --keep leaves them: a ledger, and the newest events.

A thousand noisy steps go through the real method. Earlier steps are those rows, shuffled.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from janusmon.analysis.steps.filling import filled_ledger
from janusmon.model.catalog import Catalog
from janusmon.model.entities import Device, Lane, LaneKind, Source
from janusmon.model.events import Events, Ints, Kind
from janusmon.model.facts import End, Held, RunInfo
from janusmon.model.intervals import FOREVER_NS
from janusmon.model.ledger import LedgerPage, LedgerUpdate, Rows
from janusmon.recording.ledger_frames import pack_ledger
from janusmon.recording.writer import Writer
from janusmon.store.store import Store

US, MS, S = 10**3, 10**6, 10**9
STEPS, RANKS, LAYERS = 1000, 8, 128
CHECKPOINT_EVERY = 250
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
SEGMENT = "00000099.janus"
_FRAME_STEPS = 3000  # what --keep=2GB gives at 4,000 events a step


@dataclass(frozen=True)
class _Times:
    """From the start of each step. The axes are the rank, the step and the layer."""

    loaded_ns: Ints
    copied_ns: Ints
    kernel_ns: Ints
    done_ns: Ints
    reduced_ns: Ints
    edges_ns: Ints


@cache
def _times() -> _Times:
    random = np.random.default_rng(0)

    def noisy(mean_ns: float, spread: float, *shape: int) -> Ints:
        return (mean_ns * random.lognormal(0, spread, (RANKS, STEPS, *shape))).astype(np.int64)

    loaded_ns = noisy(8 * MS, 0.3)
    loaded_ns[0, CHECKPOINT_EVERY // 2 :: CHECKPOINT_EVERY] += 4 * S
    copied_ns = loaded_ns + noisy(2 * MS, 0.05)
    each_ns = noisy(3.6 * MS, 0.03, LAYERS) * noisy(1000, 0.01, 1) // 1000
    done_ns = copied_ns[..., None] + np.cumsum(each_ns + noisy(3 * US, 0.3, LAYERS), axis=2)
    reduced_ns = done_ns[..., -1].max(axis=0) + noisy(15 * MS, 0.1)[0] + noisy(20 * US, 0.3)
    edges_ns = np.append(0, np.cumsum(reduced_ns.max(axis=0) + noisy(200 * US, 0.2)[0]))
    return _Times(loaded_ns, copied_ns, done_ns - each_ns, done_ns, reduced_ns, edges_ns)


def events_of(catalog: Catalog, rank: int, first: int, last: int, shift_ns: int) -> Events:
    """Each step loads a batch, copies it, runs its layers, joins an all-reduce and waits."""
    times, own, name = _times(), (rank % RANKS, slice(first, last)), catalog.name
    source = catalog.source(Source(f"job/{rank}", f"node{rank // 8}", 100 + rank, rank, "python"))
    device = catalog.device(Device(f"GPU-{rank}", rank % 8, "Made-up GPU", "cuda", rank=rank))
    thread = catalog.lane(Lane(source, LaneKind.THREAD, 1, name="main"))
    stream, side = (catalog.lane(Lane(source, LaneKind.STREAM, at, device)) for at in (7, 20))
    begun_ns, parts = times.edges_ns[first:last, None] + shift_ns, []
    corr = (begun_ns // MS) * 256 + np.arange(LAYERS + 2)
    jitter_ns = times.done_ns[own] % 997

    def add(kind: Kind, lane: int, names: Ints | int, start: Ints, end: Ints, **more: Ints) -> None:
        columns = {"name": names, "end_ns": end + begun_ns, **more}
        start = start + begun_ns
        flat = {key: np.broadcast_to(x, start.shape).ravel() for key, x in columns.items()}
        value = -1 if lane != thread else 0
        parts.append(Events.of(start.ravel(), kind=kind, lane=lane, value=value, **flat))

    loaded, copied, reduced = (
        each[own][:, None] for each in (times.loaded_ns, times.copied_ns, times.reduced_ns)
    )
    saving = np.where(loaded > S, 4 * S, 0)
    add(Kind.RANGE, thread, name("DataLoader.__next__"), saving + 9 * US, loaded - 40 * US)
    add(Kind.RANGE, thread, name("checkpoint"), saving * 0, saving)
    parts[-1] = parts[-1][parts[-1].duration_ns > 0]
    add(Kind.LAUNCH, thread, name("copy"), loaded - 20 * US, loaded - US, corr=corr[:, -2:-1])
    add(Kind.COPY, stream, name("HtoD"), loaded, copied, corr=corr[:, -2:-1])
    called = loaded + np.arange(LAYERS) * 60 * US + jitter_ns
    kernels = np.array([name(f"kernel_{at % 32}") for at in range(LAYERS)])
    add(Kind.OP, thread, name("aten::mm"), called, called + 40 * US + jitter_ns)
    add(Kind.LAUNCH, thread, name("launch"), called + US, called + 9 * US, corr=corr[:, :-2])
    add(Kind.KERNEL, stream, kernels, times.kernel_ns[own], times.done_ns[own], corr=corr[:, :-2])
    called = called[:, -1:] + 80 * US
    add(Kind.LAUNCH, thread, name("launch"), called, called + 9 * US, corr=corr[:, -1:])
    joined = times.kernel_ns[own][:, -1:] + jitter_ns[:, :1]
    add(Kind.KERNEL, side, name(ALL_REDUCE), joined, reduced, corr=corr[:, -1:])
    add(Kind.SYNC, thread, name("synchronize"), called + 20 * US, reduced + 5 * US)
    length = np.diff(times.edges_ns[first : last + 1])[:, None]
    add(Kind.STEP, thread, 0, length, length)
    return Events.concat(parts).by_start()


class _Bytes:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def size(self) -> int:
        return len(self._data)

    def read(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]


@cache
def _rows(rank: int) -> tuple[Rows, Catalog]:
    writer, store = Writer(output := io.BytesIO(), RunInfo("pool")), Store()
    writer.add(events_of(writer.catalog, rank, 0, STEPS, S))
    writer.close(End())
    store.add(_Bytes(output.getvalue()))
    return filled_ledger(store).rows(0), store.catalog


def _order(steps: int, newest: int) -> Ints:
    """The row of the thousand that each step is. Checkpoints keep their period."""
    order = np.random.default_rng(1).integers(1, STEPS, steps)
    order[order % CHECKPOINT_EVERY == CHECKPOINT_EVERY // 2] += 1
    order[CHECKPOINT_EVERY // 2 :: CHECKPOINT_EVERY] = CHECKPOINT_EVERY // 2
    order[0], order[steps - newest :] = 0, np.arange(STEPS - newest, STEPS)
    return order


def _pages(catalog: Catalog, rank: int, order: Ints) -> Iterator[LedgerPage]:
    rows, theirs = _rows(rank % RANKS)
    names = np.array([catalog.name(text) for text in theirs.names])
    thread = catalog.lane(Lane(catalog.source(Source(f"job/{rank}")), LaneKind.THREAD, 1))
    origin, start_ns = replace(rows.origin, lane=thread), rows.origin.start_ns
    steps = {name: rows.column(name) for name in rows.names()}
    device = {name: rows.column(name, 0) for name in rows.names(0)}
    device |= {name: names[column] for name, column in device.items() if name.startswith("name.")}
    for first in range(0, len(order), _FRAME_STEPS):
        at = order[first : first + _FRAME_STEPS]
        own = {name: column[at] for name, column in steps.items()}
        own["step"] = first + np.arange(len(at))
        tables = {catalog.device(Device(f"GPU-{rank}")): {x: y[at] for x, y in device.items()}}
        yield (page := LedgerPage.of(origin, start_ns, own, tables))
        start_ns = page.end_ns


def write_job(folder: Path, ranks: range, steps: int, newest: int, to_come: int = 0) -> list[int]:
    """One machine's folder, with the events of the `newest` steps.

    Its last steps may be still `to_come`. Returns the segment's size as each pair of those is due.
    """
    folder.mkdir(parents=True)
    order, edges_ns, sizes = _order(steps, newest), _times().edges_ns, []
    shift_ns = S + int(np.diff(edges_ns)[order].sum() - edges_ns[-1])
    with (folder / SEGMENT).open("wb") as file, (folder / "ledger.janus").open("wb") as own:
        writer = Writer(file, RunInfo(f"job {ranks.start}", "train.py", boot="one clock"))
        catalog, first, due = writer.catalog, STEPS - newest, STEPS - to_come
        held = ((shift_ns + int(edges_ns[first]), FOREVER_NS),)
        if steps > newest:
            writer.hold(Held(held, dict.fromkeys(range(len(ranks)), steps - newest)))
        for low, high in pairwise([*range(first, due, 20), *range(due, STEPS + 1, 2)]):
            for rank in ranks:
                writer.add(events_of(catalog, rank, low, high, shift_ns))
            writer.reach(shift_ns + int(edges_ns[high]))
            writer.flush()
            sizes += [file.tell()] * (high >= due)
        if not to_come:
            writer.close(End(exit_code=0))
        ledger, stored = writer.beside(own, Held(extra=True)), order[: steps - to_come * 2]
        frames = list(zip(*(_pages(catalog, rank, stored) for rank in ranks), strict=True))
        for made_ns, pages in enumerate(frames):
            last = pages is frames[-1] and not to_come
            updates = [LedgerUpdate(at, x.start_ns, [x], last) for at, x in enumerate(pages)]
            for payload in pack_ledger(updates, catalog, made_ns, last):
                ledger.add_ledger(payload)
    return sizes
