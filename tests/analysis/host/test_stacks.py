"""Naming the host's code, and the work that it launched."""

import random

import numpy as np

from janusmon.analysis.common.results import Cause
from janusmon.analysis.diagnose import diagnose, gap_at
from janusmon.analysis.host.stacks import SpanTree
from janusmon.model.events import Events, Kind
from tests.support.programs import MS, US, Program


def nested(chance, start, end, depth):
    while depth and end - start > 4:
        first = chance.randint(start + 1, min(start + 30, end - 2))
        start = chance.randint(first + 1, min(first + 4**depth, end - 1))
        yield first, start
        yield from nested(chance, first, start, depth - 1)


def test_the_innermost_span_is_the_shortest_that_holds_the_time():
    spans = list(nested(random.Random(3), 0, 5000, 5))
    starts, ends = zip(*spans, strict=True)
    tree = SpanTree(Events.of(starts, end_ns=ends))
    for time_ns, row in enumerate(tree.innermost(np.arange(5000))):
        expected = max((span for span in spans if span[0] <= time_ns < span[1]), default=None)
        assert (tree.spans.row(row)[:2] if row >= 0 else None) == expected


def starved_run():
    run = Program()
    for _ in range(6):
        began, thread = run.now, run.thread()
        run.host("decode", 6 * MS)
        run.host("collate", 2 * MS)
        run.add(Kind.RANGE, thread, "load", began, run.now)
        run.add(Kind.FRAME, thread, "/src/data.py(12): read", began, began + 7 * MS)
        run.add(Kind.FRAME, thread, "io.py(3): open", began + 1, began + 6 * MS, {"library": True})
        launched = run.now
        run.launch("gemm", MS)
        run.add(Kind.OP, thread, "aten::mm", launched, run.now)
        run.launch("relu", 200 * US)
        run.add(Kind.RANGE, thread, "forward", launched, run.now)
        run.sync()
        run.step()
    return run.finish()


def test_idle_time_names_the_ranges_and_the_users_line():
    diagnosis = diagnose(starved_run())
    code = diagnosis.devices[0].host
    assert (code.stack, code.line) == (("load", "decode"), "/src/data.py(12): read")
    assert code.parts == (("decode", 30 * MS), ("collate", 10 * MS))
    (finding,) = diagnosis.findings
    assert "load > decode" in finding.evidence
    assert "data.py(12)" in finding.evidence
    assert finding.instance.stack[-2:] == ("load", "decode")


def test_kernels_belong_to_the_innermost_operator_and_to_every_stage_around_them():
    diagnosis = diagnose(starved_run())
    found = {row.operator: (row.kernels[0].name, row.total_ns) for row in diagnosis.operators}
    assert found == {"aten::mm": ("gemm", 5 * MS), "forward": ("relu", MS)}
    stages = {stage.name: (stage.host_ns, stage.device_ns) for stage in diagnosis.stages}
    assert stages["forward"] == (50 * US, 6 * MS)
    assert stages["load"] == (40 * MS, 0)


def test_any_gap_can_be_explained():
    store = starved_run()
    longest = diagnose(store).gaps[0]
    assert (longest.cause, longest.before, longest.after) == (Cause.HOST, "relu", "gemm")
    assert longest.nothing_queued_ns == 8 * MS + 2 * US
    assert gap_at(store, longest.device, longest.window) == longest


def test_only_what_takes_half_of_the_whole_time_is_said_to_be_where_the_host_was():
    """Each range takes most of the one around it, but the third takes only 36% of the gap."""
    run = Program()
    for _ in range(6):
        began = run.now
        for name, length_ns in ("load", 10 * MS), ("decode", 6 * MS), ("resize", 3600 * US):
            run.add(Kind.RANGE, run.thread(), name, began, began + length_ns)
        run.now += 10 * MS
        run.launch("gemm", MS)
        run.sync()
    [found] = (x for x in diagnose(run.finish()).findings if x.rule == "host-starved")
    assert found.name == "decode"
    assert "mostly in load > decode." in found.evidence
