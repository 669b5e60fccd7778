"""Small runs whose critical paths and waits are worked out by hand."""

import pytest

from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.waiting.critical_path import Spent, critical_path
from janusmon.analysis.waiting.dependencies import Link, dependencies
from janusmon.analysis.waiting.step_graph import choose_step, step_graph
from janusmon.analysis.waiting.unfinished import unfinished
from janusmon.analysis.waiting.waits import waits
from janusmon.model.entities import Lane, LaneKind, Source
from janusmon.model.events import Event, Flag, Kind
from janusmon.model.facts import Progress
from janusmon.model.intervals import Window
from janusmon.report.contents.streams import deadlocks
from janusmon.session.files import open_files
from tests.support.runs import RunBuilder

US = 1000


class Program(RunBuilder):
    """Times are in microseconds."""

    def call(self, kind, name, start, end, thread=100, **columns):
        self.add(kind, self.thread(thread), name, start * US, end * US, **columns)

    def work(self, name, corr, launch, start, end, stream=7, kind=Kind.KERNEL, thread=100):
        self.call(Kind.LAUNCH, f"launch {name}", launch, launch + 5, thread, corr=corr)
        self.add(kind, self.stream(stream), name, start * US, end * US, corr=corr)

    def analyse(self, end):
        loaded = LoadedWindow.load(self.finish())
        self.names, self.graph = loaded.catalog.names, dependencies(loaded)
        window = Window(0, end * US)
        self.path = critical_path(self.graph, window, loaded.catalog)
        self.spent = {spent: time_ns // US for spent, time_ns in self.path.totals()}
        self.waits = [
            (each.link, each.total_ns // US, each.longest_for)
            for each in waits(self.graph, window, loaded.catalog)
        ]

    def name(self, node):
        return self.names[self.graph.nodes.name[node]]

    def on_path(self):
        nodes = (each.node for each in self.path.segments if each.node is not None)
        return [self.name(node) for node in dict.fromkeys(nodes)]

    def edges(self, link):
        graph = self.graph
        return [
            (self.name(graph.before[at]), self.name(graph.after[at]), bool(graph.inferred[at]))
            for at in range(len(graph.link))
            if graph.link[at] == link
        ]


def producer_and_consumer(wait_attrs):
    run = Program()
    run.work("upload", 1, 0, 10, 400, stream=8, kind=Kind.COPY)
    run.call(Kind.CALL, "record", 10, 11, corr=2)
    run.work("unrelated", 3, 12, 400, 405, stream=8)
    run.call(Kind.CALL, "wait", 20, 21, corr=4)
    if wait_attrs is not None:
        run.add(Kind.WAIT, run.stream(), "", 21 * US, 400 * US, wait_attrs, corr=4, value=2)
    run.work("solve", 5, 30, 402, 900)
    run.call(Kind.SYNC, "sync", 40, 910, corr=6, attrs={"stream": 7})
    run.analyse(1000)
    return run


@pytest.mark.parametrize(("wait", "inferred"), [({"stream": 8}, False), ({}, True), (None, True)])
def test_the_path_crosses_streams_and_says_whether_that_was_recorded(wait, inferred):
    run = producer_and_consumer(wait)
    assert run.edges(Link.EVENT) == [("upload", "solve", inferred)]
    assert run.edges(Link.SYNC) == [("solve", "sync", False)]
    assert run.on_path() == ["launch upload", "upload", "solve", "sync"]
    assert run.spent == {
        Spent.CALL: 5,
        Spent.QUEUED: 5 + 2,
        Spent.COPY: 390,
        Spent.COMPUTE: 498,
        Spent.WAKING: 10,
        Spent.HOST: 90,
    }
    assert run.waits == [(Link.SYNC, 860, "solve"), (Link.EVENT, 365, "upload")]


def test_streams_that_only_overlap_are_not_joined():
    run = Program()
    run.work("a", 1, 0, 10, 300, stream=8)
    run.work("b", 2, 290, 302, 500)
    run.analyse(500)
    assert run.edges(Link.EVENT) == []
    assert run.on_path() == ["launch a", "launch b", "b"]


def test_a_late_launch_puts_the_host_on_the_path():
    run = Program()
    run.work("a", 1, 0, 10, 100)
    run.work("b", 2, 700, 710, 800)
    run.analyse(800)
    assert run.spent == {Spent.HOST: 695, Spent.CALL: 10, Spent.QUEUED: 5, Spent.COMPUTE: 90}
    assert run.waits == [(Link.LAUNCH, 600, "b")]


@pytest.mark.parametrize("flags", [0, Flag.BLOCKING])
def test_a_copy_that_blocks_its_launch_waits_for_the_stream(flags):
    run = Program()
    run.work("solve", 1, 0, 10, 500)
    run.call(Kind.LAUNCH, "read", 20, 610, corr=2, flags=flags)
    run.add(Kind.COPY, run.stream(), "download", 500 * US, 600 * US, corr=2)
    run.analyse(610)
    assert run.on_path() == ["launch solve", "solve", "download", "read"]


def test_the_path_follows_the_work_from_thread_to_thread():
    run = Program()
    run.work("forward", 1, 0, 10, 20)
    run.work("backward", 2, 2000, 2010, 2020, thread=101)
    run.work("update", 3, 4000, 4010, 4020)
    run.analyse(4020)
    assert run.on_path() == ["launch forward", "launch backward", "launch update", "update"]
    assert all(inferred for *_, inferred in run.edges(Link.HANDOFF))


def test_correlation_ids_of_different_processes_are_not_mixed():
    run = Program()
    run.work("ours", 1, 0, 10, 20)
    run.source = run.catalog.source(Source("another"))
    run.work("theirs", 1, 1, 11, 21)
    run.analyse(21)
    assert [(a, b) for a, b, _ in run.edges(Link.LAUNCH)] == [
        ("launch ours", "ours"),
        ("launch theirs", "theirs"),
    ]


@pytest.mark.parametrize(
    "trace",
    [
        "kineto/a100-alexnet-sync.json.gz",
        "kineto/a100-cuda-graphs.json.gz",
        "kineto/a100-triton.json.gz",
        "kineto/mi300x-vllm-graph.json.gz",
        "kineto/dlrm-8rank",
        "awkward/kernel-before-launch.json",
        "awkward/overlap-on-one-stream.json",
    ],
)
def test_a_real_path_covers_its_step_exactly_and_the_graph_stays_small(traces, trace):
    loaded, window, _ = choose_step(open_files([traces / trace]).store, None, None)
    graph = step_graph(loaded, window, max_boxes=40)
    segments = [each.window for each in graph.path.segments]
    assert [each.start_ns for each in segments] == [window[0], *(x.end_ns for x in segments[:-1])]
    assert segments[-1].end_ns == window.end_ns
    assert all(each.duration_ns >= 0 for each in segments)
    assert 0 < len(graph.boxes) <= 40
    for max_boxes in (10, 40, 2000):
        critical_line(step_graph(loaded, window, max_boxes))


def critical_line(graph):
    """The red boxes in the order of the red arrows, which must join them all and never fork."""
    arrows = [(each.before, each.after) for each in graph.arrows if each.critical_ns is not None]
    red = {at for at, box in enumerate(graph.boxes) if box.critical_ns is not None}
    [at] = red - {after for _, after in arrows}
    following, line = dict(arrows), [at]
    while at in following:
        line.append(at := following.pop(at))
    assert sorted(line) == sorted(red)
    assert tuple(line) == graph.line
    assert len(arrows) == len(line) - 1
    return [graph.boxes[at] for at in line]


@pytest.mark.parametrize("max_boxes", [10, 25, 80, 2000])
def test_a_path_that_changes_lane_at_every_kernel_is_one_line_however_it_is_folded(max_boxes):
    run = Program()
    for at in range(50):
        start = 100 * at
        run.work(f"k{at}", at + 1, start, start + 10, start + 60 + at % 7, stream=7 + at % 2)
        run.call(Kind.SYNC, "sync", start + 8, start + 80)
    graph = step_graph(LoadedWindow.load(run.finish()), Window(0, 4980 * US), max_boxes)
    line = critical_line(graph)
    assert sum(box.count for box in line) == 150
    if max_boxes > 150:
        assert [box.name for box in line[:4]] == ["launch k0", "k0", "sync", "launch k1"]
    for arrow in graph.arrows:
        tail = graph.boxes[arrow.before].name
        assert arrow.link != Link.LAUNCH or not tail.startswith("k")
        assert arrow.link != Link.SYNC or tail.startswith("k")


@pytest.mark.parametrize(
    ("open_ns", "flags", "verdict"),
    [
        (10**10, Flag.UNFINISHED, "Deadlock: "),
        (10**6, Flag.UNFINISHED, "No deadlock"),
        (10**10, 0, "Hang: "),
        (10**12, 0, "Deadlock: "),
    ],
)
def test_ranks_that_stay_in_opposite_collectives_are_deadlocked(open_ns, flags, verdict):
    run = RunBuilder()
    order = ["ncclDevKernel_AllReduce_Sum", "ncclDevKernel_AllGather"]
    for rank in (0, 1):
        source = run.catalog.source(Source(f"rank {rank}", rank=rank))
        stream = run.catalog.lane(Lane(source, LaneKind.STREAM, 7, run.device))
        thread = run.catalog.lane(Lane(source, LaneKind.THREAD, 1))
        names = [run.catalog.name(name) for name in order[:: 1 - 2 * rank]]
        begun = [Event(at, at, Kind.KERNEL, stream, name, flags) for at, name in enumerate(names)]
        begun.append(Event(5, 5, Kind.SYNC, thread, run.catalog.name("sync")))
        run.writer.progress(source, Progress(tuple(begun), ended_ns=open_ns, clean=False))
    store = run.finish()
    assert deadlocks(LoadedWindow.load(store)).sections[0].blocks[0].startswith(verdict)
    found, lanes = unfinished(store), store.catalog.lanes
    assert [lanes[lane].kind for lane in found.cycle] == [LaneKind.STREAM] * 2
    for sync in (each for each in found.stuck if each.name == "sync"):
        assert [lanes[lane].source for lane in sync.waits_for] == [lanes[sync.lane].source]
