"""Which steps the agent picks, for made-up programs whose true cost is known."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from tests.support.building import compile_c

STEP_NS, STEPS, BUDGET = 10e6, 40_000, 0.01
SETTLED = slice(1000, None)


@pytest.fixture(scope="module")
def pick(tmp_path_factory):
    """Takes what tracing adds to a step and what the agent counts, as shares of it."""
    source = Path(__file__).parent / "programs/core_schedule.c"
    built = compile_c(tmp_path_factory.mktemp("schedule") / "a.so", "-shared", "-fPIC", source)
    library = ctypes.CDLL(built)
    library.new_schedule.restype, library.next_step.restype = ctypes.c_void_p, ctypes.c_bool
    library.next_step.argtypes = ctypes.c_void_p, ctypes.c_double, ctypes.c_double

    def traced(cost, counted, lengths=1.0, noise=0.0, seed=0):
        schedule, found = library.new_schedule(ctypes.c_double(BUDGET)), [True]
        for length in lengths * np.random.default_rng(seed).lognormal(0, noise, STEPS - 1):
            length_ns = STEP_NS * (length + cost * found[-1])
            found.append(library.next_step(schedule, length_ns, STEP_NS * counted * found[-1]))
        return np.array(found)

    return traced


@pytest.mark.parametrize("noise", [0, 0.03, 0.2])
@pytest.mark.parametrize(("cost", "counted"), [(0.02, 0.02), (0.4, 0.4), (0.4, 0.04), (0.1, 0.005)])
def test_the_true_cost_is_within_the_budget_whatever_is_counted(pick, cost, counted, noise):
    assert BUDGET / 10 < cost * pick(cost, counted, noise=noise)[SETTLED].mean() <= BUDGET


def test_every_step_is_traced_where_that_costs_little(pick):
    assert pick(0.002, 0.002, noise=0.03).all()
    assert pick(0.006, 0.006)[SETTLED].all()


def test_a_cost_that_a_device_hides_is_not_held_against_the_program(pick):
    assert pick(0, 0.1)[SETTLED].mean() > 0.4


def test_a_rank_traces_every_step_that_a_costlier_one_does(pick):
    cheap, same, dear = (
        pick(cost, cost, noise=0.01, seed=seed) for seed, cost in enumerate([0.05, 0.05, 0.4])
    )
    assert (cheap == same).all()
    assert dear[SETTLED].any()
    assert cheap[dear].all()


def test_a_slow_step_brings_a_burst_forward_and_moves_no_other(pick):
    plain, lengths = pick(0.4, 0.4), np.ones(STEPS - 1)
    slow = next(at for at in range(5000, STEPS) if not plain[at - 9 : at + 9].any())
    lengths[slow] = 2
    changed = np.flatnonzero(pick(0.4, 0.4, lengths) != plain)
    assert changed.tolist() == list(range(slow + 1, slow + 7))


def test_endless_stalls_leave_half_the_budget_for_untraced_steps(pick):
    lengths = np.where(np.arange(STEPS - 1) % 10, 1, 3)
    assert 0.38 * pick(0.38, 0.38, lengths)[SETTLED].mean() <= BUDGET / 2


@pytest.mark.parametrize("period", [64, 96, 100])
def test_bursts_do_not_fall_in_step_with_a_period_of_the_programs(pick, period):
    traced = pick(0.05, 0.05)
    assert traced[::period].mean() == pytest.approx(traced.mean(), rel=0.5)
