"""Files as broken writers and ordinary editors leave them, and files that are refused."""

import gzip
import json
import zlib
from pathlib import Path

import pytest

from janusmon.importers.json_stream import MAX_VALUE_BYTES
from janusmon.model.errors import JanusError
from tests.support.commands import analyze, janus
from tests.support.traces import kernel, read, span, timeline

AWKWARD = Path(__file__).with_name("awkward")
EXPECTED = json.loads((AWKWARD / "expected.json").read_text())
CLEAN = {"complete": True, "dropped": 0, "untimed": 0, "skipped": 0, "unfinished": 0}
KERNELS = [json.dumps(kernel(f"k{at}", 10 * at + 10, 5)) for at in range(4)]
TIMELINE = [(f"k{at}", 10_000 * at + 10_000, 10_000 * at + 15_000) for at in range(4)]


def document(events, before="", after=""):
    return f'{{{before}"traceEvents": [\n{", ".join(events)}\n]{after}}}'.encode()


@pytest.mark.parametrize("name", EXPECTED)
def test_each_awkward_file_gives_its_expected_values(name):
    report, expected = analyze(AWKWARD / name), EXPECTED[name]
    assert sum(each["count"] for each in report["kernels"]) == expected["kernels"]
    assert sum(each["total_ns"] for each in report["kernels"]) == expected["total_ns"]
    assert report["busy_ns"] == expected["busy_ns"]
    assert {key: report["quality"][key] for key in CLEAN} == CLEAN | expected["quality"]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_cut_anywhere_gives_all_its_whole_events(tmp_path, compressed):
    text = document(KERNELS, '"schemaVersion": 1, ', ', "traceName": "x"')
    content = gzip.compress(text) if compressed else text
    for length in range(len(content)):
        kept = zlib.decompressobj(31).decompress(content[:length]) if compressed else text[:length]
        whole = sum(event.encode() in kept for event in KERNELS)
        if b"[" not in kept:
            with pytest.raises(JanusError, match=r"cut short|empty|not a recording"):
                read(tmp_path / "cut", content[:length])
            continue
        store = read(tmp_path / "cut", content[:length])
        assert timeline(store) == TIMELINE[:whole], length
        assert (store.quality().complete, store.quality().skipped) == (False, 0), length


@pytest.mark.parametrize("place", range(5))
@pytest.mark.parametrize(
    "bad",
    [
        '{"ph": "X", "name": "say "hi", "ts": 1, "dur": 1}',
        '{"ph": "X", "name": "a"]}, {"b", "ts": 1, "dur": 1}',
        '{"ph": "X", "name": "C:\\dir\\", "ts": 1, "dur": 1}',
        '{"ph": "X", "name": "a", "ts": , "dur": 1}',
        '{"ph": "X", "name": "a", "args": {"dims": [[1, 2], [3]] "x": [{"y": 1}], "z": 2}}',
        '{"ph": "X", "name": "a", "args": {"list": [{"a": "q"q"}, {"b": 2}], "c": 1}}',
        '{"ph": "X", "name": "a", "ts": 1',
        '{"ph": "X", "name": ["a"], "ts": 1, "dur": 1}',
        '{"name": "no phase", "ts": 1, "dur": 1}',
        "null",
        "\0\0\0\0",
    ],
)
def test_one_unreadable_event_costs_that_event(tmp_path, bad, place):
    events = [*KERNELS[:place], bad, *KERNELS[place:]]
    store = read(tmp_path / "t", document(events, after=', "distributedInfo": {"rank": 3}'))
    assert timeline(store) == TIMELINE
    assert (store.quality().complete, store.quality().skipped) == (True, 1)
    assert store.catalog.sources[0].rank == 3


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (b"a\x01b\n", "a\x01b\n"),
        (b"a\xffb", "a\ufffdb"),
        (rb"C:\Users\new\table.py", r"C:\Users\new\table.py"),
        (rb"\ud800 \ud83d\ude00", "\ufffd \U0001f600"),
    ],
)
def test_names_that_were_not_escaped_load(tmp_path, written, name):
    store = read(tmp_path / "t", document(KERNELS).replace(b"k0", written))
    assert timeline(store)[0][0] == name


@pytest.mark.parametrize(
    "arguments", ['"memory bandwidth (GB/s)": inf', '"bytes": "N/A"', '"grid": "1,2", "x": NaN']
)
def test_an_odd_argument_costs_only_itself(tmp_path, arguments):
    event = json.dumps(kernel("k", 1, 2, correlation=9)).replace(
        '"device"', f'{arguments}, "device"'
    )
    store = read(tmp_path / "t", document([event]))
    assert store.events().corr.tolist() == [9]
    assert store.quality().skipped == 0


def test_a_broken_header_costs_no_event(tmp_path):
    store = read(tmp_path / "t", document(KERNELS, '"note": {"a": "say "hi"}, "path": "C:\\x", '))
    assert (timeline(store), store.quality().complete) == (TIMELINE, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_unicode_encoding_is_read(tmp_path, encoding):
    assert timeline(read(tmp_path / "t", document(KERNELS).decode().encode(encoding))) == TIMELINE


def test_gzip_in_several_members_is_read(tmp_path):
    text = document(KERNELS)
    store = read(tmp_path / "t", gzip.compress(text[:100]) + gzip.compress(text[100:]))
    assert (timeline(store), store.quality().complete) == (TIMELINE, True)


@pytest.mark.parametrize(
    ("ts", "dur"), [(5, -1), (None, 1), ("soon", 1), (1e300, 1), (10**30, 1), (5, 1e300), (0, 0)]
)
def test_unusable_times_are_counted(tmp_path, ts, dur):
    store = read(tmp_path / "t", document([json.dumps(kernel("bad", ts, dur)), *KERNELS]))
    assert (timeline(store), store.quality().untimed) == (TIMELINE, 1)


def test_a_large_value_that_is_not_needed_is_passed_over(tmp_path):
    frames = json.dumps({str(at): "f" * 1000 for at in range(MAX_VALUE_BYTES // 900)})
    assert (
        timeline(read(tmp_path / "t", document(KERNELS, f'"stackFrames": {frames}, '))) == TIMELINE
    )


REFUSED = {
    "empty": (lambda: b"", "is empty"),
    "blank": (lambda: b" \r\n", "is empty"),
    "text": (lambda: b"loss 0.25\n", "is not a recording, or a trace"),
    "image": (lambda: b"\x89PNG\r\n\x1a\n" + bytes(100), "is not a recording, or a trace"),
    "other JSON": (lambda: b'{"name": "package", "files": [1, 2]}', "not a trace or a profile"),
    "records": (lambda: json.dumps([{"a": 1}] * 5000).encode(), "items are not trace events"),
    "nested": (lambda: b"[" * 1_000_000, "too deeply"),
    "nested event": (lambda: b'[{"ph": "X", "args": ' + b'{"a": ' * 100_000, "too deeply"),
    "nested header": (lambda: b'{"a": ' * 100_000, "too deeply"),
    "nested damage": (lambda: b"[" + b'{"ph": [' * 400 + b"0," * 500_000 + b"}", "too deeply"),
    "huge event": (
        lambda: json.dumps([span("x" * (MAX_VALUE_BYTES + 1), 1, 1)]).encode(),
        "over 16 MiB",
    ),
    "bomb": (
        lambda: gzip.compress(b'{"traceEvents": [') + gzip.compress(b" " * 2**20) * 9000,
        "250",
    ),
    "nsys": (lambda: b"NVIDIA Tegra Profiler Report 2024", "nsys export --type=sqlite"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_cannot_be_read_gets_one_line(tmp_path, kind):
    content, reason = REFUSED[kind]
    (tmp_path / "input").write_bytes(content())
    result = janus("profile", "import", "input", "-o", "out.janus", status=2, cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert line.startswith("janus: input ")
    assert reason in line
    assert [path.name for path in tmp_path.iterdir()] == ["input"]
