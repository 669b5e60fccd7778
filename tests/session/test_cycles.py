"""Several traces of one process."""

import json
import random

import pytest

from janusmon.analysis.analyze import analyze
from janusmon.exporters.recording import write_recording
from janusmon.model.events import WORK
from janusmon.session.files import open_files
from tests.support.healthy import assert_read_right, healthy_steps, kineto_events

BASE_NS = 1_767_000_000 * 10**9


def write(path, steps, rank=0, first_step=1, origin_us=0, **header):
    events = [x | {"ts": x["ts"] - origin_us} for x in kineto_events(steps, 4100, 0, first_step)]
    header = {"host_name": "node", "distributedInfo": {"rank": rank}} | header
    header["baseTimeNanoseconds"] = BASE_NS + 1000 * origin_us
    path.write_text(json.dumps(header | {"traceEvents": events}))


def cycles(folder, rng):
    """With any pause, order of names and origin of time. Steps and ids may skip or begin again."""
    ranks, like, start, number, work = rng.randrange(1, 3), rng.random(), 10**7, 1, []
    for cycle in rng.sample(range(100), rng.randrange(2, 5)):
        count, corr = rng.randrange(3, 9), rng.choice([1, 1 + len(work)])
        for rank in range(ranks):
            steps = healthy_steps(rng, start, corr, count, like)
            write(folder / f"{rank}.{cycle}.json", steps, rank, number, rng.randrange(10**6))
            work += [each for step in steps for each in step.work]
        start = steps[-1].end + 10 ** rng.randrange(2, 10)
        number = rng.choice([1, number + count, number + count + 50])
    return ranks, work, steps[0].end - steps[0].start


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_cycles_are_one_process_whose_pauses_are_missing(tmp_path, seed):
    ranks, work, step_us = cycles(tmp_path, random.Random(seed))
    store = open_files([tmp_path]).store
    assert_read_right(store, work, devices=ranks)
    assert sorted(source.rank for source in store.catalog.sources) == list(range(ranks))
    assert any("of the same process" in notice.text for notice in store.notices)
    assert analyze(store).diagnosis.steps.p50_ns == 1000 * step_us


@pytest.mark.parametrize(("start", "host"), [(10**6 + 50, "node"), (10**7, "other")])
def test_processes_that_overlap_or_are_on_other_hosts_stay_apart(tmp_path, start, host):
    rng = random.Random(0)
    write(tmp_path / "a.json", healthy_steps(rng, 10**6))
    write(tmp_path / "b.json", healthy_steps(rng, start), host_name=host)
    assert len(open_files([tmp_path]).store.catalog.devices) == 2


@pytest.mark.slow
def test_cycles_beside_their_import_count_once(tmp_path):
    work = cycles(tmp_path, random.Random(1))[1]
    store = open_files([tmp_path]).store
    with (tmp_path / "all.janus").open("wb") as file:
        write_recording(store, file)
    assert len(open_files([tmp_path]).store.events(kinds=WORK)) == len(work)
