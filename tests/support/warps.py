"""Launches with warp events, written through the real writer."""

import numpy as np

from janusmon.model.entities import Lane, LaneKind
from janusmon.model.events import WARP_BITS, Events, Kind


def sm_lane(run, sm):
    return run.catalog.lane(Lane(run.source, LaneKind.SM, sm, run.device))


def add_section(run, name, start_ns, end_ns, sm=0, block=0, warp=0, launch=1, cycles=-1, **attrs):
    columns = {"corr": launch, "value": cycles, "aux": block << WARP_BITS | warp}
    run.add(Kind.WARP, sm_lane(run, sm), name, start_ns, end_ns, attrs, **columns)


def add_launch(run, launch=1, start_ns=1_000_000, sms=148, blocks=148, rounds=28, slow=None):
    """A kernel whose blocks of 8 warps take turns on the SMs, one at a time. Returns its end.

    Each warp does `rounds` of load, mma and sync: 148 blocks make 100,640 sections.
    `slow(sm, block, warp)` scales a warp's loads, and the rest of its block waits in sync.
    """
    noise = np.random.default_rng(launch)
    names = np.array([run.catalog.name(name) for name in ("load", "mma", "sync")])
    free_ns, parts = [start_ns + 2000] * sms, []
    for block in range(blocks):
        sm = block if block < sms else int(np.argmin(free_ns))
        scale = np.array([slow(sm, block, warp) if slow else 1 for warp in range(8)])
        load = (noise.uniform(950, 1050, (rounds, 8)) * scale).astype(np.int64)
        mma = noise.integers(1950, 2050, (rounds, 8))
        sync = (load + mma).max(axis=1, keepdims=True) + 30 - load - mma
        lengths = np.stack([load, mma, sync], axis=1).reshape(-1, 8)
        ends = free_ns[sm] + lengths.cumsum(axis=0)
        shared = {"kind": Kind.WARP, "lane": sm_lane(run, sm), "corr": launch}
        aux = block << WARP_BITS | np.arange(8)
        inner = {"name": np.tile(names.repeat(8), rounds), "aux": np.tile(aux, 3 * rounds)}
        outer = {"name": run.catalog.name("tile"), "aux": aux}
        for first, last, columns in (
            ((ends - lengths).ravel(), ends.ravel(), inner),
            (np.full(8, free_ns[sm]), ends[-1], outer),
        ):
            cycles = (last - first) * 3 // 2
            parts.append(Events.of(first, end_ns=last, value=cycles, **shared, **columns))
        free_ns[sm] = int(ends.max())
    run.writer.add(Events.concat(parts))
    end_ns = max(free_ns) + 1000
    shape = {"grid": [blocks, 1, 1], "block": [256, 1, 1]}
    run.add(Kind.KERNEL, run.stream(), "gemm", start_ns, end_ns, shape, aux=launch)
    return end_ns
