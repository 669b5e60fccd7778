"""CUPTI under --max-overhead."""

from janusmon.analysis.diagnose import diagnose
from janusmon.model.events import Kind
from tests.cuda.machine import kernels, warnings

LIMIT = "--max-overhead=0.01%"
STEP = "kernel count=50 name=work", "sync", "step"


def test_cupti_is_off_in_untraced_steps_and_misses_nothing_of_the_others(machine):
    script = [*STEP, "state"] * 100
    store, result = machine.run(*script, options=[LIMIT])
    # The devices and the allocations are all that it records in a pause.
    traced = [True, *(not line.endswith(" 2 recorded") for line in result.stdout.splitlines())][:-1]
    assert 12 <= sum(traced) <= 50
    assert len(kernels(store)) == len(store.events(kinds=[Kind.LAUNCH])) == 50 * sum(traced)
    assert len(store.events(kinds=[Kind.SYNC])) == sum(traced)
    assert diagnose(store).steps.traced == sum(traced[1:])
    assert not warnings(store)
    assert not len(store.undelivered())


def test_work_that_is_in_flight_at_a_pause_still_arrives(machine):
    script = [*STEP * 5, "kernel endless=1 name=long", "step", "kernel name=unseen", "finish"]
    store, _ = machine.run(*script, options=[LIMIT])
    assert kernels(store)[250:] == ["long"]


def test_a_call_whose_return_falls_in_a_pause_is_not_left_open(machine):
    with machine.start(LIMIT) as running:
        running.do(*STEP * 5, "kernel endless=1 name=long", "waiter")
        running.until(lambda: len(running.store.open_events().only(Kind.SYNC)))
        running.do(*["kernel count=50 name=work", "step"] * 13, "finish")
        running.until(lambda: not len(running.store.open_events()))
        running.until_current()


def test_a_program_with_no_steps_is_traced_for_stretches_of_time(machine):
    with machine.start(LIMIT) as running:
        running.until(lambda: running.do("kernel count=500 name=work") or running.store.is_sampled)
        running.until_current()
        count = running.store.totals().where(Kind.KERNEL).count
        running.until(
            lambda: (
                running.do("kernel count=50 name=work")
                or running.store.totals().where(Kind.KERNEL).count > count
            )
        )


def test_a_release_that_can_deadlock_is_never_paused(machine):
    machine.variables["STANDIN_VERSION"] = 130000
    store, _ = machine.run(*STEP * 30, options=[LIMIT])
    assert len(kernels(store)) == 50 * 30
    assert not store.is_sampled
    assert any("--max-overhead has no effect" in text for text in warnings(store))
