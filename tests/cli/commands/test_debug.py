import gzip
import json
import os
import signal
import subprocess
import sys
from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from janusmon.analysis.breakdowns.memory_history import histories
from janusmon.capture.sockets import live_runs
from janusmon.model.events import Direction, Events, Flag, Kind
from janusmon.model.facts import Loss
from janusmon.session.live import LiveSession
from tests.support.commands import JANUS, janus, need, wait_for
from tests.support.runs import RunBuilder

MS = 10**6
NAMES = ['a "quoted" \\N name\\', "<b>x</b> &amp; \x1b[2J", "]; n9 [label=行列"]
SHOWN = [name.replace("\x1b", "\\x1b") for name in NAMES]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def recording(tmp_path):
    """Steps of 10 ms: 4 ms loading, then a copy and three kernels that the host waits for."""
    run = RunBuilder(tmp_path / "run.janus")
    thread, stream = run.thread(name=NAMES[1]), run.stream()
    for step in range(6):
        at, corr = step * 10 * MS, step * 10 + 1
        run.add(Kind.STEP, thread, "step", at, at)
        run.add(Kind.RANGE, thread, "load", at, at + 4 * MS + 500)
        run.add(Kind.MEMORY, stream, "", at, at, {"space": NAMES[1]}, value=1000)
        flags = Direction.HtoD | Flag.PAGEABLE
        work = [(Kind.COPY, "copy", {"value": 1000, "flags": flags})]
        for number, (kind, name, columns) in enumerate(
            work + [(Kind.KERNEL, n, {}) for n in NAMES]
        ):
            launch_ns, start_ns = at + 4 * MS + number * 1000, at + (5 + number) * MS
            run.add(Kind.LAUNCH, thread, "launch", launch_ns, launch_ns + 100, corr=corr + number)
            run.add(kind, stream, name, start_ns, start_ns + MS, corr=corr + number, **columns)
        run.add(Kind.SYNC, thread, "sync", at + 5 * MS, at + 10 * MS)
    run.writer.lose(Loss("dropped", 3, run.source, 0, 3 * MS))
    run.finish()
    return tmp_path / "run.janus"


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_streams_shows_lanes_waits_and_what_never_finished(recording):
    text = janus("debug", "streams", recording).stdout
    [lane] = [line for line in text.splitlines() if line.startswith("stream 7  ") and "█" in line]
    assert "╳" in lane
    assert lane.endswith("40%")
    assert "a sync (inferred)" in text
    assert "all that began also ended" in text
    assert "\x1b" not in text


def test_each_option_of_streams_gives_its_own_part(recording):
    def data(option):
        return json.loads(janus("debug", "streams", recording, option, "--format=json").stdout)

    [work] = [row for row in data("--timeline")["lanes"] if row["shows"] == "work"]
    assert sum(work["busy_ns"]) == 6 * 4 * MS
    analysis = data("--bottleneck-analysis")
    assert "lanes" not in analysis
    steps = (analysis["window"]["end_ns"] - analysis["window"]["start_ns"]) // (10 * MS)
    totals = {each["link"]: each["total_ns"] for each in analysis["waits"]}
    assert totals["sync"] == steps * 4 * MS


def test_a_killed_opencl_program_shows_what_it_was_stuck_on(opencl, tmp_path):
    program = [sys.executable, Path(__file__).parent / "programs/stuck.py"]
    command = [*JANUS, "run", "-o", tmp_path / "run.janus", *program]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        session = LiveSession(wait_for(live_runs)[0])
        store = session.store
        try:
            wait_for(
                lambda: session.poll() or store.open_events().duration_ns.max(initial=0) > 6 * 10**9
            )
        finally:
            os.kill(store.catalog.sources[store.catalog.lanes[-1].source].pid, signal.SIGKILL)
    assert run.returncode == -signal.SIGKILL
    arguments = "debug", "streams", tmp_path / "run.janus", "--detect-deadlocks"
    assert "Hang: never_runs" in janus(*arguments).stdout
    stuck = json.loads(janus(*arguments, "--format=json").stdout)["unfinished"]
    by_name = {each["name"]: each for each in stuck}
    kernel, call = by_name["never_runs"], by_name["clFinish"]
    assert (kernel["behind"], call["stack"], call["waits_for"]) == (1, ["drain"], [kernel["lane"]])


def test_graphviz_draws_the_names_as_they_are(recording, tmp_path):
    janus("debug", "graph", recording, "--output", tmp_path / "step.dot")
    drawn = subprocess.run([need("dot"), "-Tsvg", tmp_path / "step.dot"], capture_output=True)
    assert (drawn.returncode, drawn.stderr) == (0, b"")
    found = texts(drawn.stdout)
    assert set(SHOWN) <= set(found)
    assert "inferred sync 1.00 ms" in found


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--step=99", "cannot draw step 99: choose from"),
        ("--rank=4", "has no rank 4"),
        ("--output=step.png", "this command writes dot, html"),
        ("--output=run.janus", "it is the input"),
    ],
)
def test_graph_refuses_in_one_line(recording, option, words):
    result = janus("debug", "graph", recording, option, status=2, cwd=recording.parent)
    assert words in result.stderr
    assert result.stderr.count("\n") == 1


def test_memory_is_written_as_its_name_implies(recording, tmp_path):
    for name in ("memory.json", "memory.svg"):
        janus(
            "debug", "memory", recording, "--track-transfers", "--visualize", "-o", tmp_path / name
        )
    data = json.loads((tmp_path / "memory.json").read_text())
    assert data["history"][0]["bytes"] == [1000, 2000, 3000, 4000, 5000, 6000]
    copies = [(x["launched_in"], x["host_memory"], x["bytes"]) for x in data["copies"]]
    assert copies == [("load", "pageable", 1000)] * 6
    svg = (tmp_path / "memory.svg").read_text()
    assert {f"device 0, {SHOWN[1]} memory", "HtoD"} <= set(texts(svg))
    assert "var(" not in svg


def test_the_peak_of_a_real_trace_is_the_running_sum_of_its_own_events(traces):
    path = traces / "kineto/v100-resnet50-2021.json.gz"
    raw = [
        x
        for x in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
        if x.get("name") == "[memory]"
    ]
    sizes = [
        x["args"]["Bytes"] for x in sorted(raw, key=lambda x: x["ts"]) if x["args"]["Device Type"]
    ]
    data = json.loads(janus("debug", "memory", path, "--format=json").stdout)
    assert max(data["history"][0]["bytes"]) == max(accumulate(sizes))


def test_a_long_history_is_thinned_but_keeps_a_brief_peak():
    run, sizes = RunBuilder(), np.tile([100, -100], 200_000)
    sizes[123_456:123_458] = 10**9, -(10**9)
    run.writer.add(
        Events.of(np.arange(len(sizes)), kind=Kind.MEMORY, lane=run.stream(), value=sizes)
    )
    [history] = histories(run.finish())
    assert len(history.time_ns) < 2000
    assert (history.level_bytes.max(), history.level_bytes[-1]) == (10**9, 0)


def test_an_empty_run_says_what_it_lacks(tmp_path):
    RunBuilder(tmp_path / "run.janus").finish()
    assert "no work, calls or ranges" in janus("debug", "streams", tmp_path).stdout
    picture = janus("debug", "memory", tmp_path, "--visualize").stdout
    assert texts(picture) == ["The run recorded no use of memory."]
    assert "no device work" in janus("debug", "graph", tmp_path, status=2).stderr
