"""Ranges, from the SDK's ROCTx and from the real libroctx64 that came before it."""

from janusmon.model.events import Kind
from tests.support.commands import dependency


def check(run):
    outer, inner, started = (run.rows(Kind.RANGE, name=x)[0] for x in ("outer", "inner", "started"))
    assert run.counts() == {"outer": 1, "inner": 1, "started": 1}
    assert outer.start_ns <= inner.start_ns <= started.start_ns <= inner.end_ns
    assert inner.end_ns <= outer.end_ns <= started.end_ns
    assert run.counts(Kind.MARK) == {"here": 1}
    assert run.counts(Kind.OP) == {"aten::add": 1}


def test_the_sdks_ranges(machine):
    run = machine.play(
        *("pop", "stop handle=9", "push name=outer", "push name=inner"),
        *("start handle=7 name=started", "mark name=here", "pop", "pop", "stop handle=7"),
        *("push name=aten::add, op_id = 3", "pop"),
    )
    check(run)


CALLS = (
    *("RangePop", "RangePushA outer", "RangePushA inner", "RangeStartA started", "MarkA here"),
    *("RangePop", "RangePop", "RangeStop", "RangePushA aten::add, op_id = 3", "RangePop"),
)


def test_the_real_libroctx64_delivers_ranges(machine):
    machine.variables["LD_PRELOAD"] = dependency("rocm/libroctx64.so.4")
    check(machine.play(*(f"older roctx{call}" for call in CALLS)))


def test_a_libroctx64_that_is_loaded_later_is_found(machine):
    with machine.start() as program:
        program.do(f"load {dependency('rocm/libroctx64.so.4')}")
        program.until(
            lambda: (
                program.do("older roctxMarkA here") or len(program.store.events(kinds=[Kind.MARK]))
            )
        )
