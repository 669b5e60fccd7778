"""Warp events on a real GPU: what no stand-in can show."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.warps.launches import launch_of, recent_launches
from janusmon.analysis.warps.sections import break_down
from janusmon.backends.installed import agent_path
from janusmon.model.events import Kind
from tests.support.commands import record
from tests.support.stores import names
from tests.warp.programs import EXAMPLES

pytestmark = pytest.mark.gpu

BLOCKS, WARPS = 24, 4
ONE_LAUNCH = {"outer": BLOCKS * WARPS, "step": 3 * BLOCKS * WARPS, "sync": BLOCKS * WARPS}


@pytest.fixture
def build(nvcc):
    return lambda source, *flags: nvcc(source, f"-I{agent_path('include')}", *flags)


@pytest.fixture
def program(build):
    return build(Path(__file__).with_name("warp_sections.cu"))


def launches_of_known(count):
    return {name: count * each for name, each in ONE_LAUNCH.items()}


@pytest.mark.parametrize("rdc", ["-rdc=false", "-rdc=true"])
def test_attach_succeeds_only_under_a_monitor_and_every_section_arrives(build, rdc, tmp_path):
    program = build(Path(__file__).with_name("warp_sections.cu"), rdc)
    assert subprocess.check_output([program, "known"]) == b"0\n"
    store, result = record(tmp_path, program, "known")
    assert result.stdout == "1\n"
    assert names(store, Kind.WARP) == launches_of_known(3)
    places = {block << 8 | warp for block in range(BLOCKS) for warp in range(WARPS)}
    assert set(store.events(kinds=[Kind.WARP]).aux.tolist()) == places


def test_sections_join_their_kernels_and_agree_with_their_times(program, tmp_path):
    store, _ = record(tmp_path, program, "known")
    launches, recorded = recent_launches(store), store.events(kinds=[Kind.WARP])
    assert [(each.name, each.sampled) for each in launches] == [("known", False)] * 3
    for launch in launches:
        assert launch.window.duration_ns == pytest.approx(launch.kernel.duration_ns, rel=0.1)
        last_ns = recorded.end_ns[recorded.corr == launch.number].max()
        assert abs(last_ns - launch.kernel.end_ns) < 10_000_000
        gigahertz = launch.sections.value.sum() / launch.sections.duration_ns.sum()
        assert 0.1 < gigahertz < 4


def test_a_wait_at_a_barrier_is_timed_in_its_own_section(program, tmp_path):
    store, _ = record(tmp_path, program, "known")
    sections = break_down(recent_launches(store)[-1], store.catalog).sections
    waits = sections[(sections.name == store.catalog.find_name("sync")) & (sections.aux & 0xFF > 0)]
    assert np.median(waits.value) == pytest.approx(3 * (400_000 - 100_000), rel=0.1)


def test_in_a_flood_received_plus_counted_equals_written(program, tmp_path):
    store, _ = record(tmp_path, program, "flood")
    quality = store.quality()
    assert len(store.events(kinds=[Kind.WARP])) + quality.sampled == 1000 * 8 * 1000
    assert (quality.dropped, recent_launches(store)[0].sampled) == (0, True)


def test_attaching_leaves_a_capture_intact_and_its_replays_are_recorded(program, tmp_path):
    assert names(record(tmp_path, program, "graph")[0], Kind.WARP) == launches_of_known(3)


def test_attaching_again_after_a_reset(program, tmp_path):
    assert names(record(tmp_path, program, "reset")[0], Kind.WARP) == launches_of_known(2)


def test_the_cost_of_a_section(program, tmp_path, report):
    """In the GPU's own cycles, which a busy host does not change."""
    alone = int(subprocess.check_output([program, "cost"]))
    store, result = record(tmp_path, program, "cost")
    sections = store.events(kinds=[Kind.WARP])
    inside = int(np.median(sections.value))
    report(
        f"a section costs {alone} cycles with no monitor and {int(result.stdout)} with one, "
        f"and an empty one measures {inside}"
    )
    assert len(sections) == 2000
    assert max(alone, inside) < 200
    assert int(result.stdout) < 5000


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_is_right_and_its_sections_join_its_kernel(example, build, tmp_path):
    command = [sys.executable, example] if example.suffix == ".py" else [build(example)]
    store, result = record(tmp_path, *command, 3)
    assert result.stdout == "the result is right\n"
    kernels = store.events(kinds=[Kind.KERNEL]).rows()
    assert sum(launch_of(store, kernel) is not None for kernel in kernels) == 3
    if example.stem == "unequal_warps":
        assert "warp-imbalance" in {finding.rule for finding in diagnose(store).findings}
