"""The adapter under --max-overhead."""

import json

import pytest

from janusmon.model.events import Kind
from tests.support.stores import names, notices
from tests.xpu.building import RELEASES, library_path


@pytest.fixture
def train(play):
    """Gives the store, the kernels of the traced steps, and each step's state."""

    def run(scene, **variables):
        store, result = play(scene, "--max-overhead=0.01%", **variables)
        states = json.loads(result.stdout)
        return store, {f"step{at}": 1 for at, (traced, _) in enumerate(states) if traced}, states

    return run


@pytest.mark.parametrize("release", RELEASES[1:])
def test_pti_is_off_in_untraced_steps_and_no_traced_work_is_lost(train, release):
    store, kernels, states = train("steps", LD_LIBRARY_PATH=library_path(release))
    assert [intercepted for _, intercepted in states] == [traced for traced, _ in states]
    assert names(store, Kind.KERNEL) == kernels
    assert names(store, Kind.LAUNCH).total() == len(kernels)
    assert not store.losses
    assert "PTI" not in notices(store)


@pytest.mark.parametrize(
    ("scene", "why"), [("graph_steps", "graphs"), ("delegated_steps", "a thread that launches")]
)
def test_where_pti_must_stay_on_it_says_so_and_only_traced_steps_are_kept(train, scene, why):
    store, kernels, states = train(scene)
    assert all(intercepted for _, intercepted in states)
    nodes = {"node": len(kernels)} if scene == "graph_steps" else {}
    assert names(store, Kind.KERNEL) == kernels | nodes
    assert why in notices(store)
    assert not store.losses


def test_a_graph_that_was_built_in_a_pause_is_said_to_be_missing(train):
    store, kernels, _ = train("late_graph_steps")
    assert names(store, Kind.KERNEL) == kernels
    assert "XPU graphs may be missing" in notices(store)


def test_a_program_may_end_in_a_pause(play):
    store, _ = play("ends_in_a_pause", "--max-overhead=0.01%")
    assert "simple" not in names(store, Kind.KERNEL)
    assert "PTI" not in notices(store)
    assert not store.losses


def test_a_profiler_that_takes_pti_in_a_pause_keeps_it_and_is_noticed(play):
    store, result = play("displaced_in_a_pause", "--max-overhead=0.01%")
    assert len(json.loads(result.stdout.splitlines()[0])["ages_s"]) == 3
    assert "taken over PTI" in notices(store)
