"""A recording that is cut, or has bytes flipped, gives its intact frames and says so."""

import io
import random

import numpy as np
import pytest

from janusmon.model.entities import Device, Lane, LaneKind, Source
from janusmon.model.events import Events, Kind
from janusmon.model.facts import End, RunInfo
from janusmon.recording import frames, reader
from janusmon.recording.frames import FrameKind
from janusmon.recording.writer import Writer
from tests.support.stores import names, notices, store_of

BLOCK_EVENTS = 5


def recording(blocks):
    """Its bytes, and the kind, start and end of each frame."""
    output = io.BytesIO()
    writer = Writer(output, RunInfo("run"))
    catalog = writer.catalog
    lane = Lane(catalog.source(Source("s")), LaneKind.STREAM, 1, catalog.device(Device("d")))
    for block in range(blocks):
        starts = (block * BLOCK_EVENTS + np.arange(BLOCK_EVENTS)) * 10
        ids = {"lane": catalog.lane(lane), "name": catalog.name(f"block {block}")}
        writer.add(Events.of(starts, end_ns=starts + 5, kind=Kind.KERNEL, **ids))
        writer.flush()
    writer.close(End(exit_code=0))
    data, places, at = output.getvalue(), [], 0
    while at < len(data):
        places.append((data[at + 5], at, at := at + frames.frame_bytes(data[at:])))
    return data, places


def expected_names(places, intact):
    blocks = [(start, end) for kind, start, end in places if kind == FrameKind.EVENTS]
    return {f"block {n}": BLOCK_EVENTS for n, place in enumerate(blocks) if intact(*place)}


def test_a_cut_at_any_byte_keeps_every_whole_frame():
    data, places = recording(4)
    for cut in range(len(data)):
        store = store_of(data[:cut])
        assert names(store, Kind.KERNEL) == expected_names(places, lambda _, end: end <= cut)  # noqa: B023
        whole = cut == 0 or any(end == cut for _, _, end in places)
        assert ("damaged" in notices(store)) != whole
        assert not store.quality().complete or cut >= places[-3][2]


@pytest.mark.parametrize("by_checkpoints", [False, True])
def test_a_flipped_byte_costs_only_its_frame(monkeypatch, by_checkpoints):
    if by_checkpoints:
        monkeypatch.setattr(reader, "_SCAN_BYTES", 0)
    data, places = recording(200)
    chance = random.Random(0)
    singular = [place for place in places if place[0] in (FrameKind.SUMMARY, FrameKind.CHECKPOINT)]
    assert len(singular) == 6
    for kind, start, end in [places[0], *singular, *chance.sample(places, 30)]:
        hurt = bytearray(data)
        hurt[chance.randrange(start, end)] ^= 1 << chance.randrange(8)
        store = store_of(hurt)
        assert names(store, Kind.KERNEL) == expected_names(places, lambda at, _: at != start)  # noqa: B023
        assert store.info.key == "run"
        if kind == FrameKind.EVENTS:
            assert store.quality().skipped == BLOCK_EVENTS
        if kind in (FrameKind.EVENTS, FrameKind.CHECKPOINT) or not by_checkpoints:
            assert "damaged in 1 place" in notices(store)
            assert not store.quality().complete


def test_a_file_that_grows_after_it_was_opened_is_not_damaged():
    data, places = recording(4)
    store = store_of(data[: places[3][2]])
    store.parts[0].reader.medium.data = data
    assert not notices(store)
