"""Finding each piece of work's launch in a pass over a run."""

import numpy as np
import pytest

from janusmon.analysis.device import launches
from janusmon.model.events import Events, Kind
from tests.support.runs import RunBuilder


@pytest.mark.parametrize("each", [3, 40])
def test_work_finds_its_launch_in_a_recent_slice_and_not_in_an_old_one(each, monkeypatch):
    monkeypatch.setattr(launches, "_QUEUED_CALLS", 100)
    monkeypatch.setattr(launches, "_JOINED_CALLS", 10)
    run = RunBuilder()
    thread, stream, recent = run.thread(), run.stream(), launches.RecentLaunches(run.catalog)
    for first in range(1000, 1600, each):
        ids = np.arange(first, first + each)
        calls = Events.of(10 * ids, end_ns=10 * ids + 4, kind=Kind.LAUNCH, lane=thread, corr=ids)
        wanted = np.array([first, first - 1, first - 100, first - 200, 0])
        work = Events.of(np.full(5, 10 * first + 7), kind=Kind.KERNEL, lane=stream, corr=wanted)
        found = recent.submitted(Events.concat([calls, work]), work)
        known = (wanted >= 1000) & (wanted >= first - 100)
        assert found.lane.tolist() == np.where(known, thread, -1).tolist()
        assert found.start_ns.tolist() == np.where(known, 10 * wanted, work.start_ns).tolist()
        assert found.end_ns.tolist() == np.where(known, 10 * wanted + 4, work.start_ns).tolist()
