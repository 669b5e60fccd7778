"""Each kind of damage in each format that has launches, but PyTorch's and Nsight's database."""

import json
import random

import pytest

from janusmon.model.errors import JanusError
from janusmon.model.events import WORK, Kind
from janusmon.session.files import open_files
from tests.importers.chrome.test_dialects import rocprof_v1, unitrace
from tests.importers.sqlite.test_rocm_databases import Tables, rocpd, rpd
from tests.importers.tables.test_tables import nsys, rocprofv3, saved
from tests.support.healthy import assert_read_right, findings, healthy_steps
from tests.support.stores import notices

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", range(3))]

IN_ORDER = rocprof_v1, rocpd, rpd, nsys, rocprofv3
FORMATS = (*IN_ORDER, unitrace)
DAY_US = 86_400 * 10**6


class Run:
    """The host waits for each step, so that a hole in its work would be blamed on the wait."""

    def __init__(self, folder, write, seed):
        self.folder, self.write, self.random = folder, write, random.Random(seed)
        self.steps = healthy_steps(self.random, count=self.random.randrange(14, 20))
        self.work = [each for step in self.steps for each in step.work]
        self.kernels = [each for each in self.work if not each.size]
        self.inner = [x for step in self.steps[1:-3] for x in step.work if not x.size]

    def save(self, changes):
        write, rng = self.write, self.random
        work = [each._replace(**changes.get(each, {})) for each in self.work]
        work += [step.wait(10**5 + at) for at, step in enumerate(self.steps)]
        if write in (rocpd, rpd):
            write(tables := Tables(), 0, work, rng.random() < 0.5)
            tables.save(self.folder / "t.db", rng)
        elif write in (nsys, rocprofv3):
            for name, rows in write(work, rng).items():
                if rows:
                    (self.folder / name).write_bytes(saved(rows, rng))
        else:
            (self.folder / "t.json").write_text(json.dumps(write(work, rng)))

    def read(self, changes):
        self.save(changes)
        return open_files([self.folder]).store


def kernel_us(store):
    return store.totals().where(Kind.KERNEL).total_ns / 1000


def is_flagged(store):
    return any(each.warning for each in store.notices)


@pytest.mark.parametrize("write", FORMATS)
def test_waits_alone_are_no_fault(tmp_path, write, seed):
    store = (run := Run(tmp_path, write, seed)).read({})
    sizes, links = write not in (rocprof_v1, rocprofv3), write is not rocprof_v1
    assert_read_right(store, run.work, sizes=sizes, links=links)


@pytest.mark.parametrize("write", FORMATS)
def test_lost_kernels_are_counted_and_not_blamed(tmp_path, write, seed):
    run = Run(tmp_path, write, seed)
    count = run.random.randrange(len(run.inner) // 3, len(run.inner))
    lost = (run.kernels, run.inner[:count], run.random.sample(run.inner, count))[seed % 3]
    store = run.read({each: {"recorded": False} for each in lost})
    assert (store.quality().dropped, is_flagged(store), findings(store)) == (len(lost), True, [])


@pytest.mark.parametrize("write", FORMATS)
def test_kernels_at_impossible_times_are_set_aside(tmp_path, write, seed):
    run = Run(tmp_path, write, seed)
    wrong = run.random.sample(run.inner, run.random.randint(1, 4))
    store = run.read({x: {"start": x.start + run.random.randint(1, 9) * DAY_US} for x in wrong})
    untimed = len(wrong) * (2 if write is rocprof_v1 else 1)  # each has a barrier after it
    assert (store.quality().untimed, store.quality().dropped) == (untimed, 0)
    assert kernel_us(store) == sum(x.duration for x in run.kernels if x not in wrong)
    assert findings(store) == []


@pytest.mark.parametrize("write", IN_ORDER)
def test_an_inflated_kernel_is_cut(tmp_path, write, seed):
    run = Run(tmp_path, write, seed)
    store = run.read({run.random.choice(run.inner): {"duration": 1_400_000}})
    assert kernel_us(store) == pytest.approx(sum(x.duration for x in run.kernels), abs=9)
    assert (is_flagged(store), findings(store)) == (True, [])


@pytest.mark.parametrize("write", FORMATS)
def test_a_file_that_is_cut_anywhere_is_refused_or_flagged(tmp_path, write, seed):
    (run := Run(tmp_path, write, seed)).save({})
    path = run.random.choice(sorted(tmp_path.iterdir()))
    content = path.read_bytes()
    for _ in range(3):
        kept = content[: run.random.randrange(len(content) // 4, len(content))]
        path.write_bytes(kept.rstrip(b"\r\n\0"))  # a table that is cut between rows looks whole
        try:
            store = open_files([tmp_path]).store
        except JanusError as error:
            assert path.name in str(error)
            continue
        assert is_flagged(store) or len(store.events(kinds=WORK)) == len(run.work), notices(store)
        assert findings(store) == []


@pytest.mark.parametrize("write", [rocpd, rocprofv3])
def test_copies_that_were_not_traced_are_missing_and_not_idle(tmp_path, write, seed):
    run = Run(tmp_path, write, seed)
    # Each step opens with a long copy, for which its kernels wait.
    firsts = [step.work[0] for step in run.steps]
    copies = {
        x: {"recorded": False, "size": 10**7, "name": "HtoD"}
        for x in run.work
        if x.size or x in firsts
    }
    store = run.read(copies)
    assert f"no record of any copy: {len(copies)}." in notices(store)
    assert (store.quality().dropped, findings(store)) == (0, [])
