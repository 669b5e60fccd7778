"""The made-up jobs keep their own account of waits, which matching has to find again."""

import pytest
from msgspec.structs import replace

from janusmon.analysis.ranks import calls, matching
from janusmon.analysis.ranks.clocks import offsets
from janusmon.analysis.ranks.sums import communication
from janusmon.model.events import Kind
from tests.support.jobs import Job, data_parallel, two_by_two
from tests.support.programs import MS, US, S
from tests.support.runs import RunBuilder
from tests.support.training import together

TOLD = [(), ("size",), ("size", "group"), ("size", "group", "sequence")]


def waits(found):
    return [(each.wait_ns, each.caused_wait_ns) for each in found.ranks]


def true_waits(job):
    return [(job.wait_ns[rank], job.caused_ns[rank]) for rank in job.ranks]


@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize("told", TOLD[2:])
def test_each_group_is_matched_by_itself(told, on_host):
    job = two_by_two(told=told, on_host=on_host)
    found = communication(job.store())
    assert {x.group: (x.count, x.matched, x.ranks) for x in found.collectives} == {
        group: (count, count, 2) for group, count in job.counts.items()
    }
    assert waits(found) == true_waits(job)
    assert found.notes == ()


def test_groups_that_are_not_told_apart_stay_unmatched():
    found = communication(two_by_two(told=("size",)).store())
    assert found.matched == 0
    assert waits(found) == [(None, None)] * 4
    assert "120 of 120 collectives could not be matched" in found.notes[0]


@pytest.mark.parametrize("told", TOLD)
def test_pieces_of_any_size_give_the_same(told, monkeypatch):
    monkeypatch.setattr(matching, "CHUNK", 8)
    monkeypatch.setattr(calls, "_IN_MEMORY_BYTES", 100)
    monkeypatch.setattr("janusmon.recording.writer.BLOCK_EVENTS", 7)
    monkeypatch.setattr(calls, "_SLICE_EVENTS", 10)
    job = data_parallel(told=told)
    found = communication(job.store())
    assert waits(found) == true_waits(job)
    assert found.collectives[0].bytes == (120 << 20 if told else None)


@pytest.mark.parametrize("told", TOLD)
@pytest.mark.parametrize(("late_steps", "error_ns"), [(2, 0), (25, 0), (2, 15 * MS), (2, -3 * S)])
def test_a_history_that_begins_later_is_matched_where_it_is(told, late_steps, error_ns):
    begun = {}

    def before(job, step):
        if step == late_steps:
            begun[1] = job.now[1] - 4 * US
            job.wait_ns.clear(), job.caused_ns.clear()

    job = data_parallel(told=told, before=before)
    found = communication(job.store(since_ns=begun, clock={1: lambda at: at + error_ns}))
    assert (found.collectives[0].count, found.matched) == (120, 3 * (40 - late_steps))
    assert waits(found) == true_waits(job)


@pytest.mark.parametrize("told", TOLD)
@pytest.mark.parametrize("noted", [True, False])
def test_matching_finds_its_place_again_after_a_gap(told, noted):
    edges, kept = [], []

    def before(job, step):
        if step in (15, 17):
            edges.append(job.now[2] - 4 * US)
        if step == 15:
            kept.extend([job.wait_ns.copy(), job.caused_ns.copy()])
        if step == 17:
            job.wait_ns, job.caused_ns = kept

    job = data_parallel(told=told, before=before)
    if not noted:
        job.events[2] = [each for each in job.events[2] if not edges[0] <= each[0] < edges[1]]
    found = communication(job.store(dropped={2: edges} if noted else {}))
    assert (found.matched, waits(found)) == (114, true_waits(job))


def test_drift_is_followed_and_measured():
    job = Job(2, told=())
    for _ in range(300):
        job.work(200 * MS)
        job.meet(transfer_ns=50 * US)
    store = job.store(clock={1: lambda at: at + 7 * MS + at // 50_000})
    assert communication(store).matched == 300
    [offset] = offsets(store)
    assert offset.drift_ns == pytest.approx(-(job.now[0] - S) / 50_000, rel=0.02)
    for at_ns in (S + 200 * MS, job.now[0]):
        assert abs(7 * MS + at_ns // 50_000 + offset.shift_ns) <= offset.uncertainty_ns + US


def test_a_clock_is_placed_through_another_with_which_it_shares_a_group():
    store = two_by_two().store(clock={x: lambda at, x=x: at + x * 9 * MS for x in range(4)})
    assert [each.shift_ns for each in offsets(store)] == [-9 * MS, -18 * MS, -27 * MS]


def test_hosts_whose_first_ranks_share_no_group_are_placed_by_their_others():
    job = two_by_two()
    late = {rank: lambda at: at + 9 * MS for rank in (2, 3)}
    store = together(job.record(x, clock=late.get(x, int)) for x in (0, 1, 3, 2))
    for part, boot in zip(store.parts, "aabb", strict=True):
        part.facts.info = replace(part.facts.info, boot=boot)
    assert [each.shift_ns for each in offsets(store)] == [-9 * MS]


@pytest.mark.parametrize("on_host", [False, True])
def test_sends_pair_with_their_receives(on_host):
    job = Job(3, on_host=on_host)
    for _ in range(20):
        for sender, receiver in (0, 1), (1, 2), (2, 1), (1, 0):
            job.compute(sender, (1 + sender) * MS)
            job.send(sender, receiver, size=1000 * (1 + sender))
    found = communication(job.store())
    [row] = found.collectives
    assert (row.operation.label, row.count, row.matched, row.ranks) == ("send_recv", 80, 80, 2)
    assert (row.bytes, row.bus_bytes_per_s) == (20 * 8000, 2000 / 100e-6)
    assert waits(found) == true_waits(job)


def test_the_first_send_after_an_attach_is_not_taken_for_the_first_receive():
    """Rank 1 was joined later, and missed one. With clocks 3 s apart, only the order could tell."""
    job = Job(2)
    for turn in range(3):
        job.compute(0, (1 + turn) * MS)
        job.send(0, 1)
        if not turn:
            joined_ns = job.now[1] - 4 * US
    store = job.store(since_ns={1: joined_ns}, clock={1: lambda time_ns: time_ns + 3 * S})
    assert communication(store).matched == 2  # wrongly, were it not known to be an attach
    for part in store.parts:
        part.facts.info = replace(part.facts.info, attached=True)
    assert communication(store).matched == 0


def test_bandwidth_is_that_of_nccl_tests_by_operation_and_size():
    job = Job(4)
    for size, transfer_ns in [(1000, 10 * US), (1_000_000, 100 * US)] * 5:
        for operation in ("all_reduce", "all_gather", "reduce_scatter", "broadcast"):
            job.work()
            job.meet(None, operation, size, transfer_ns)
    rows = communication(job.store()).collectives
    assert {x.operation.label: [each.bus_bytes_per_s for each in x.sizes] for x in rows} == {
        "all_reduce": [1.5e8, 1.5e10],
        "all_gather": [3e8, 3e10],
        "reduce_scatter": [0.75e8, 0.75e10],
        "broadcast": [1e8, 1e10],
    }


def test_missing_ranks_make_lower_bounds():
    job = data_parallel()
    found = communication(together([job.record(0), job.record(1)]))
    assert (found.collectives[0].ranks, found.collectives[0].lower_bound) == (4, True)
    assert "Some ranks of a group are not in the run" in found.notes[0]


def test_a_root_that_finishes_early_is_not_called_late():
    job = Job(2, on_host=True)
    for _ in range(10):
        job.work()
        job.meet()
        job._call(0, "broadcast", job.now[0] + 10 * US, 64, "0-1", job.ranks)
        job.pause(1, "late", MS)
        job._call(1, "broadcast", job.now[1] + 50 * US, 64, "0-1", job.ranks)
        job.now[0] = job.now[1]
    found = communication(job.store())
    assert found.matched == 20
    assert [each.caused_wait_ns for each in found.ranks] == [job.caused_ns[0], job.caused_ns[1]]


def described(*calls):
    """The totals of one kernel, launched at 50 under these (name, start, end, bytes, attrs)."""
    run = RunBuilder()
    for name, start_ns, end_ns, size, attrs in calls:
        run.add(Kind.COLLECTIVE, run.thread(), name, start_ns, end_ns, attrs, value=size)
    run.add(Kind.LAUNCH, run.thread(), "launch", 50, 51, corr=9)
    run.add(Kind.KERNEL, run.stream(), "ncclDevKernel_SendRecv", 500, 600, corr=9)
    [row] = communication(run.finish()).collectives
    return row.operation.label, row.group, row.count, row.bytes


def test_fused_calls_add_up_and_nested_ones_are_one():
    a, b = {"group": "a", "group_size": 4}, {"group": "b"}
    assert described() == ("unknown", None, 1, None)
    assert described(*[("all_reduce", 40, 60, 8, a)] * 3) == ("all_reduce", "a", 1, 24)
    nested = (
        ("all_gather", 0, 99, 8, {}),
        ("all_gather", 10, 90, -1, a),
        ("all_gather", 40, 60, 8, b),
    )
    assert described(*nested) == ("all_gather", "a", 1, 32)
    both = ("send", 40, 60, 8, a | {"peer": 1}), ("recv", 40, 60, 8, a | {"peer": 1})
    assert described(*both) == ("send_recv", "a", 1, 16)
    assert described(("all_to_all", 40, 60, 8, a | {"per_rank": True}))[-1] == 32
    assert described(("all_reduce", 10, 20, 8, a))[0] == "unknown"
