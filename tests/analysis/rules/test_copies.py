"""Managed memory that migrates, and copies of which only some have a size."""

import pytest

from janusmon.analysis.analyze import analyze
from janusmon.analysis.diagnose import diagnose
from janusmon.exporters.summary import summary_tables
from janusmon.report.contents.topics import transfers
from janusmon.session.session import Session
from janusmon.session.status import StatusLines
from janusmon.tui.panels.copies import routes
from tests.support.damageable import HealthyRun, Record

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))]
PREFETCH, FAULT, SPECULATION = 1, 2, 3


def migrating(seed, causes):
    """Pages move through four fifths of each `project`."""
    run = HealthyRun(seed, format="nsys", marked=True, side=False, devices=1)
    for kernel in (each for each in run.of("kernel") if each.name == "project"):
        each_ns = kernel.duration_ns // 10
        for at_ns in range(kernel.start_ns, kernel.start_ns + 10 * each_ns, each_ns):
            moved = Record("gpu_memcpy", "", at_ns, at_ns + each_ns * 4 // 5, stream=0)
            moved.size_bytes, moved.cause = 1 << 20, run.random.choice(causes)
            run.records.append(moved)
    return run


@pytest.mark.parametrize("seed", SEEDS)
def test_migrations_on_demand_are_not_hidden_copies(tmp_path, seed):
    diagnosis = diagnose((run := migrating(seed, [FAULT, SPECULATION])).read(tmp_path))
    (finding,) = diagnosis.findings
    assert (finding.rule, finding.name) == ("page-faults", "project")
    waited_ns = 0.8 * run.kernel_ns[1] * len(diagnosis.steps)
    assert finding.saving_ns == pytest.approx(waited_ns, rel=0.02)


def test_a_prefetch_beside_a_kernel_is_hidden(tmp_path):
    assert diagnose(migrating(0, [PREFETCH]).read(tmp_path)).findings == ()


@pytest.mark.parametrize("seed", SEEDS)
def test_bandwidth_is_of_the_sized_copies_wherever_it_is_shown(tmp_path, seed):
    run = HealthyRun(seed, side=True)
    copies = run.of("gpu_memcpy")
    for each in copies:
        each.size_bytes = 20 * each.duration_ns
    for each in run.random.sample(copies, run.random.randrange(1, len(copies))):
        each.size_bytes = None
    analysis = analyze(store := run.read(tmp_path))
    (total,), (table,) = analysis.tables.transfers, transfers.totals(analysis).blocks
    (route,) = routes(type("Listing", (), {"totals": store.totals()}))
    exported = summary_tables(store)["transfers"]["HtoD"]
    shown = total.bytes_per_s, next(iter(table.rows))[4], route.bytes_per_s
    assert (*shown, exported["bandwidth_gbps"] * 1e9) == pytest.approx([20e9] * 4)
    assert (total.bytes, exported["bytes"], route.count) == (None, None, len(copies))
    assert " at 20.0 GB/s" in StatusLines(Session(store)).next()[-1]
