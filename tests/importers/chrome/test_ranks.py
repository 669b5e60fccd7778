"""The traces of several ranks, merged into one file."""

import random

import pytest

from janusmon.importers.chrome.ranks import rank_numbers
from janusmon.model.events import WORK
from tests.support.healthy import assert_read_right, findings, healthy_steps, kineto_events
from tests.support.traces import read


def sglang(events, rank):
    return [event | {"pid": f"[TP{rank:02}-EP00] {event['pid']}"} for event in events]


def by_hand(events, rank):
    return [event | {"pid": f"{event['pid']}_rank{rank}"} for event in events]


def tracelens(events, rank):
    return [
        x
        | {"pid": x["pid"] + rank * 10**5, "args": x["args"] | {"rank": rank, "pid_raw": x["pid"]}}
        for x in events
    ]


def ranks_of(rng, merge):
    """Each has the same pid, device and correlation ids."""
    start, count, like = rng.randrange(10**9), rng.randrange(8, 12), rng.random()
    ranks = rng.sample(range(8), rng.randrange(2, 5))
    runs = [healthy_steps(rng, start + rng.randrange(40), 1, count, like) for _ in ranks]
    events = [
        x for at, steps in zip(ranks, runs, strict=True) for x in merge(kineto_events(steps), at)
    ]
    return ranks, [each for steps in runs for step in steps for each in step.work], events


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("merge", [sglang, by_hand, tracelens])
def test_ranks_that_are_marked_are_told_apart(tmp_path, merge, seed):
    rng = random.Random(seed)
    ranks, work, events = ranks_of(rng, merge)
    if seed:
        rng.shuffle(events)
    header = {"distributedInfo": {"rank": ranks[0]}, "deviceProperties": [{"id": 0, "name": "A1"}]}
    store = read(tmp_path / "t", header | {"traceEvents": events})
    assert_read_right(store, work, devices=len(ranks))
    assert sorted(source.rank for source in store.catalog.sources) == sorted(ranks)
    devices = [(device.rank, device.index, device.name) for device in store.catalog.devices]
    assert sorted(devices) == [(rank, 0, "A1") for rank in sorted(ranks)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_ranks_that_are_not_marked_get_a_warning_and_no_finding(tmp_path, seed):
    def merge(events, rank):
        own = {"device": rank} if seed % 2 else {}
        return [x | {"pid": x["pid"] + rank, "args": x["args"] | own} for x in events]

    ranks, work, events = ranks_of(random.Random(seed), merge)
    store = read(tmp_path / "t", events)
    assert any(f"launches of {len(ranks)} processes" in x.text for x in store.notices if x.warning)
    assert len(store.events(kinds=WORK)) == len(work)
    assert findings(store) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_ranks_that_share_even_a_pid_get_a_warning_and_no_finding(tmp_path, seed):
    def merge(events, rank):
        return [x | {"args": x["args"] | {"device": rank * (seed % 2)}} for x in events]

    _, work, events = ranks_of(random.Random(seed), merge)
    store = read(tmp_path / "t", events)
    assert any("merged under one pid" in x.text for x in store.notices if x.warning)
    assert (len(store.events(kinds=WORK)), findings(store)) == (len(work), [])


def test_a_rank_in_the_arguments_of_only_some_events_splits_nothing(tmp_path):
    steps = healthy_steps(random.Random(0))
    events = kineto_events(steps)
    events[0]["args"], events[-1]["args"] = {"rank": 1}, {"rank": 2}
    assert_read_right(read(tmp_path / "t", events), [x for step in steps for x in step.work])


def test_ranks_of_two_kinds_of_parallelism_are_numbered_in_order():
    marks = ["TP01-PP01", "TP00-PP01", "TP01-PP00", "TP00-PP00"]
    assert rank_numbers(marks) == dict(zip(marks, [3, 2, 1, 0], strict=True))
