"""Copies a stretch of a run into a recording of its own."""

import uuid
from typing import BinaryIO

import numpy as np
from msgspec.structs import replace

from janusmon.exporters.contents import facts_of
from janusmon.exporters.recording import adopt
from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Mask
from janusmon.model.facts import End
from janusmon.model.intervals import Window
from janusmon.recording.writer import Writer
from janusmon.store.store import Store


def belongs(events: Events, catalog: Catalog, window: Window, rank: int | None) -> Mask:
    """Which events began in the window, in a process of this rank."""
    sources = [at for at, source in enumerate(catalog.sources) if source.rank == rank]
    ours: Mask = np.isin(catalog.lane_sources(), sources)[events.lane]
    return ours & window.holds(events.start_ns)


def write_excerpt(store: Store, window: Window, rank: int | None, file: BinaryIO) -> None:
    writer = Writer(file, replace(store.info, key=uuid.uuid4().hex, start_ns=window.start_ns))
    adopt(writer, facts_of(store))
    for events in store.blocks(window):
        writer.add(events[belongs(events, store.catalog, window, rank)])
    for loss in store.losses:
        if loss.start_ns < window.end_ns and (loss.end_ns >= window.start_ns or not loss.end_ns):
            writer.lose(loss)
    writer.reach(window.end_ns)
    writer.close(End())
