"""The quick way through a Kineto trace, and its workers, against the reader's general way."""

import gzip
import json
import os
import random
import signal
from functools import partial

import pytest

from janusmon.importers import json_formats, json_parts, workers
from janusmon.importers.chrome import plain, reader
from janusmon.importers.chrome.kineto import Kineto
from janusmon.importers.json_stream import JsonStream
from janusmon.model.errors import JanusError
from tests.support.traces import kernel, label, read, span, spelled_out


def everything(store):
    return spelled_out(store), store.quality(), store.notices


@pytest.fixture
def both_ways(monkeypatch):
    """Reads a file each way, in small windows. Gives how many events went the quick way."""

    def compare(path, window_bytes, count=1):
        quick, add_groups = [], Kineto.add_groups

        def counting(self, groups):
            quick.extend(len(group.start_ns) for group, _ in groups)
            add_groups(self, groups)

        with monkeypatch.context() as patch:
            small = partial(JsonStream, window_bytes=window_bytes)
            patch.setattr(json_formats, "JsonStream", small)
            patch.setattr(json_parts, "_PART_BYTES", window_bytes)
            patch.setattr(plain, "_PART_BYTES", window_bytes // 4)
            patch.setattr(Kineto, "add_groups", counting)
            found = everything(read(path, workers=count))
            patch.setattr(reader.ChromeReader, "_read_plain", lambda *_: None)
            assert found == everything(read(path))
        return sum(quick)

    return compare


@pytest.mark.parametrize(
    "name",
    [
        "kineto/a100-alexnet-sync",
        "kineto/a100-nccl",
        "kineto/mi250-toy",
        "model/h100-vit",
    ],
)
def test_real_traces_give_the_same_events(traces, both_ways, name):
    path = traces / f"{name}.json.gz"
    slices = gzip.decompress(path.read_bytes()).count(b'"dur"')
    assert both_ways(path, 1 << 14, 2) > slices / 3


def usual_events(count):
    for at in range(count):
        yield span("aten::mm", 100 * at, 30.5, cat="cpu_op", **{"Input Dims": [[at % 3, 8]]})
        yield span("cudaLaunchKernel", 100 * at + 1, 4, cat="cuda_runtime", correlation=at + 1)
        yield kernel(f"k{at % 5}" + '"},{"' * (at % 97 == 0), 100 * at + 9, 50, correlation=at + 1)


UNUSUAL = [
    label("trainer", 1),
    span("own", 7, 1, cat="python"),
    span("aten::mm", "12.5", 1, cat="cpu_op"),
    span("aten::mm", 5, -1, cat="cpu_op"),
    span("aten::mm", 5.0001, 1e-4, cat="cpu_op"),
    span("section", 5, 1, cat="kernel"),
    span("aten::add", 5, 1, cat="cpu_op", rank=0),
    {"ph": "X", "cat": "kernel", "name": "bare"},
    {},
    17,
]


@pytest.mark.parametrize("seed", range(12))
def test_unusual_events_and_damage_are_read_as_in_the_general_way(tmp_path, both_ways, seed):
    chance, events = random.Random(seed), list(usual_events(300))
    for each in chance.sample(UNUSUAL, 3):
        events.insert(chance.randrange(len(events)), each)
    text = json.dumps({"traceEvents": events}, indent=chance.choice([None, 1])).encode()
    at = chance.randrange(len(text) // 2, len(text))
    damaged = [text, text[:at], text[:at] + b"\0" * 40 + text[at + 40 :]][seed % 3]
    (path := tmp_path / "run.json").write_bytes(gzip.compress(damaged) if seed % 2 else damaged)
    assert both_ways(path, 1 << 12, 1 + (seed > 5)) > 200


def test_a_killed_worker_is_an_error_and_not_a_shorter_trace():
    def work(piece):
        if piece == b"5":
            os.kill(os.getpid(), signal.SIGKILL)
        return piece

    with pytest.raises(JanusError, match="was killed"):
        list(workers.mapped(work, (b"%d" % n for n in range(9)), 2))


def test_a_folder_read_side_by_side_is_the_folder_read_in_turn(tmp_path, monkeypatch):
    for rank in range(3):
        trace = {"distributedInfo": {"rank": rank}, "traceEvents": list(usual_events(300 + rank))}
        (tmp_path / f"rank{rank}.json").write_text(json.dumps(trace))
    (tmp_path / "settings.json").write_text('{"rate": 3}')
    in_turn = everything(read(tmp_path))
    assert "settings.json" in in_turn[2][0].text

    here, finish = [], reader.ChromeReader.finish
    monkeypatch.setattr(
        reader.ChromeReader, "finish", lambda *given: (here.append(1), finish(*given))
    )
    assert everything(read(tmp_path, workers=2)) == in_turn
    assert not here
