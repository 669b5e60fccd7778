import io
import struct
import zlib

import msgspec
import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from zstandard import ZstdCompressor

from janusmon.model.events import Event, Events, Kind
from janusmon.recording import frames, payloads
from janusmon.recording.columns import MAX_BODY_BYTES, pack_body, unpack_body
from janusmon.recording.frames import DamagedFrame, FrameKind
from tests.support.commands import janus
from tests.support.runs import RunBuilder
from tests.support.stores import store_of

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
longs = st.integers(-(2**63), 2**63 - 1) | st.integers(-5, 5).map(lambda n: n * 1000)
ids, octets = st.integers(0, 2**32 - 1), st.integers(0, 255)
rows = st.builds(Event, longs, longs, octets, ids, ids, octets, ids, longs, longs, longs)


def documented_events(payload):
    """A plain reading of docs/recording-format.md."""
    body = io.BytesIO(zstandard.decompress(payload[28:]))
    _, tables = msgspec.msgpack.decode(body.read(int.from_bytes(body.read(4), "little")))
    count, directory = tables["events"]
    columns = {}
    for name, coding in directory.items():
        base, width, delta, scale = [*coding, *[0, 0, False, 1][len(coding) :]]
        planes = [body.read(count) for _ in range(width)]
        numbers = [
            sum(plane[row] << 8 * at for at, plane in enumerate(planes)) for row in range(count)
        ]
        if delta:
            steps = [-(number + 1) // 2 if number % 2 else number // 2 for number in numbers]
            numbers = [sum(steps[: row + 1]) for row in range(count)]
        columns[name] = [base + scale * number for number in numbers]
    events, carried = [], 0
    for row in range(count):
        fields = {name: column[row] for name, column in columns.items()}
        start, duration = fields.pop("pace_ns") + carried, fields.pop("duration_ns")
        carried += duration if 1 <= fields["kind"] <= 8 else 0
        fields |= {"start_ns": start, "end_ns": start + duration}
        events.append(Event(**{name: (n + 2**63) % 2**64 - 2**63 for name, n in fields.items()}))
    return events


@seeded
@given(st.lists(rows.filter(lambda row: row.kind), min_size=1, max_size=20))
def test_any_events_come_back_and_are_stored_as_documented(events):
    payload = payloads.pack_events(Events.from_rows(events), ZstdCompressor())
    assert payloads.unpack_events(payload).rows() == events
    assert documented_events(payload) == events


@seeded
@given(st.binary(max_size=40), st.data())
def test_any_changed_byte_is_noticed(payload, data):
    frame = bytearray(frames.pack(FrameKind.FACTS, 7, payload))
    assert frames.unpack(bytes(frame)) == (FrameKind.FACTS, 7, payload)
    frame[data.draw(st.integers(0, len(frame) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(DamagedFrame):
        frames.unpack(bytes(frame))


def test_a_body_that_expands_without_limit_is_refused():
    with pytest.raises(DamagedFrame, match="expands past"):
        unpack_body(ZstdCompressor().compress(bytes(MAX_BODY_BYTES + 1)))
    endless = {"events": {"kind": np.broadcast_to(1, 1 << 26)}}
    with pytest.raises(DamagedFrame, match="more rows"):
        unpack_body(pack_body(None, endless, ZstdCompressor()))


def test_frames_and_columns_of_a_later_version_are_skipped(tmp_path):
    builder = RunBuilder(tmp_path / "run.janus")
    builder.add(Kind.KERNEL, builder.stream(), "gemm", 10, 30)
    (original,) = builder.finish().events().rows()
    payload = payloads.pack_events(Events.from_rows([original]), ZstdCompressor())
    table = unpack_body(payload[28:])[1]["events"] | {"novel": np.array([5])}
    wider = payload[:28] + pack_body(None, {"events": table}, ZstdCompressor())
    later = frames.pack(99, 0, b"?") + frames.pack(FrameKind.EVENTS, 0, wider)
    store = store_of((tmp_path / "run.janus").read_bytes() + later)
    assert store.events().rows() == [original, original]
    assert store.quality().complete


def test_a_newer_major_version_is_refused_by_name(tmp_path):
    fields = struct.pack("<4sBBII", frames.SYNC, 2, 1, 0, 0)
    (tmp_path / "new.janus").write_bytes(fields + struct.pack("<I", zlib.crc32(fields)))
    refusal = janus("profile", "analyze", tmp_path / "new.janus", status=2).stderr
    assert "format version 2" in refusal
    assert refusal.count("\n") == 1
