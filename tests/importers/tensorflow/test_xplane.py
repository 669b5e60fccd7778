"""XSpace files as JAX writes them, in a log folder."""

import gzip
import json

from janusmon.model.events import Kind
from tests.support.traces import kernel, only, read, timeline


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


def named(field, key, name):
    return field, message((1, key), (2, message((1, key), (2, name))))


def plane(name, *lines):
    event = message((1, 1), (2, 2_000_500), (3, 7_000_999), (4, message((1, 1), (4, 42))))
    written = [(3, message((1, 2**64 - 1), (2, line), (3, 1000), (4, event))) for line in lines]
    return 1, message((2, name), *written, named(4, 1, "fusion"), named(5, 1, "correlation_id"))


START = (
    1,
    message(
        (2, "Task Environment"),
        named(5, 1, "profile_start_time"),
        (6, message((1, 1), (3, 10**18))),
    ),
)


def test_a_log_folder_is_read_once_though_it_holds_the_run_twice(tmp_path):
    folder = tmp_path / "plugins/profile/2025_01_01"
    folder.mkdir(parents=True)
    planes = plane("/device:GPU:0", "Stream #7(Compute)", "XLA Ops"), plane("/host:CPU", "python")
    (folder / "node.xplane.pb").write_bytes(message(*planes, START))
    (folder / "node.trace.json.gz").write_bytes(
        gzip.compress(json.dumps([kernel("k", 1, 1)]).encode())
    )
    (tmp_path / "events.out.tfevents.1").write_bytes(bytes(range(256)))
    store = read(tmp_path, input_format="tensorboard")
    assert timeline(store, Kind.KERNEL) == [("fusion", 3000, 10_000)]
    assert only(store, Kind.KERNEL).corr == only(store, Kind.LAUNCH).corr == 42
    assert store.parts[0].facts.clock.wall_ns == 10**18
    assert not [notice for notice in store.notices if notice.warning]


def test_the_ops_of_a_tpu_are_its_work(tmp_path):
    store = read(
        tmp_path / "a.xplane.pb", message(plane("/device:TPU:0", "XLA Modules", "XLA Ops"))
    )
    assert (
        timeline(store, Kind.KERNEL)
        == timeline(store, Kind.ANNOTATION)
        == [("fusion", 3000, 10_000)]
    )
