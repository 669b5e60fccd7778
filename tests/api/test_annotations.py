"""Scopes, marks, counters, steps and streams."""

import asyncio
import inspect
import pickle
import struct

import pytest

import janusmon
from janusmon.api import absent, streams
from janusmon.model.events import Direction, Flag, Kind

EVERYTHING = """
    @janusmon.scope("f")
    def f():
        with janusmon.scope("g"), janusmon.stream("s").kernel("k", bytes=1, flops=2):
            janusmon.mark("m")
            janusmon.counter("c", 1)
        with janusmon.stream("s").transfer("HtoD", 1):
            janusmon.step()
        janusmon.record_kernel("k", 1, 2)
        return 7
    assert f() == 7
"""


def test_unmonitored_annotations_load_nothing_heavy_and_leave_nothing(alone, runtime_folder):
    result = alone(EVERYTHING + "    print(*sys.modules, len(os.listdir('/proc/self/task')))")
    *modules, threads = result.stdout.split()
    assert not {"numpy", "textual", "msgspec", "cupy", "pynvml", "torch"} & set(modules)
    assert threads == "1"
    assert not list(runtime_folder.iterdir())


def test_annotations_do_nothing_without_the_extension(alone):
    forget = """
    for name in [name for name in sys.modules if name.startswith("janusmon")]:
        del sys.modules[name]
    sys.modules["janusmon._native"] = None
    import janusmon, janusmon.session.files
    assert janusmon.scope.__module__ == "janusmon.api.absent"
    """
    alone(forget + EVERYTHING)


def test_the_absent_extension_has_every_function_of_the_real_one():
    from janusmon import _native

    assert {name for name in dir(_native) if name[0] != "_"} <= set(dir(absent))


def test_directions_are_numbered_as_in_recordings():
    assert {each.name: each.value for each in Direction} == streams._DIRECTIONS


def test_a_scope_lies_between_the_programs_own_stamps(watched):
    run = watched("""
        stamps = [time.monotonic_ns()]
        try:
            with janusmon.scope("naïve \\udc80"):
                stamps.append(time.monotonic_ns())
                janusmon.mark("here")
                janusmon.counter("loss", 0.25)
                janusmon.step()
                stamps.append(time.monotonic_ns())
                raise KeyError
        except KeyError:
            print(json.dumps([*stamps, time.monotonic_ns()]))
    """)
    before, first, last, after = run.printed
    scope, mark, counter, step = run.rows(Kind.RANGE, Kind.MARK, Kind.COUNTER, Kind.STEP)
    assert before <= scope.start_ns <= first <= mark.start_ns
    assert step.start_ns <= last <= scope.end_ns <= after
    assert (scope.name, mark.name, counter.name) == ("naïve \\udc80", "here", "loss")
    assert struct.pack("q", counter.value) == struct.pack("d", 0.25)


def test_one_scope_object_serves_recursion_and_threads(watched):
    run = watched("""
        import threading
        shared, barrier = janusmon.scope("shared"), threading.Barrier(4)
        def descend(depth):
            with shared:
                janusmon.mark(f"{depth}")
                barrier.wait()
                if depth < 299:
                    descend(depth + 1)
        threads = [threading.Thread(target=descend, args=[0]) for _ in range(4)]
        [each.start() for each in threads], [each.join() for each in threads]
    """)
    scopes = run.rows(Kind.RANGE)
    assert len(scopes) == 1200
    assert len({scope.lane for scope in scopes}) == 4
    for lane in {scope.lane for scope in scopes}:
        ends = [scope.end_ns for scope in scopes if scope.lane == lane]
        assert len(ends) == 300
        assert ends == sorted(ends, reverse=True)
    assert run.store.quality().unfinished == 0


def test_overlapping_coroutines_keep_their_own_times(watched):
    run = watched("""
        import asyncio
        @janusmon.scope("task")
        async def task(name, gate, other):
            janusmon.mark(name)
            await gate.wait()
            other.set()
        async def main():
            first, second = asyncio.Event(), asyncio.Event()
            asyncio.get_running_loop().call_later(0.01, first.set)
            await asyncio.gather(task("a", first, second), task("b", second, first))
        asyncio.run(main())
    """)
    first, second = run.rows(Kind.RANGE)
    assert first.start_ns < second.start_ns < first.end_ns < second.end_ns


def test_a_generator_is_not_charged_for_its_consumer(watched):
    run = watched("""
        import asyncio
        @janusmon.scope("plain")
        def plain():
            yield from range(2)
        @janusmon.scope("async")
        async def later():
            for item in plain():
                yield item
        async def main():
            async for _ in later():
                janusmon.mark("consumer")
        asyncio.run(main())
    """)
    assert run.counts() == {"plain": 3, "async": 3}
    marks = [mark.start_ns for mark in run.rows(Kind.MARK)]
    assert len(marks) == 2
    assert not any(
        each.start_ns < at < each.end_ns for each in run.rows(Kind.RANGE) for at in marks
    )


def test_a_scope_may_end_on_another_thread_and_is_the_parents_after_a_fork(watched):
    run = watched("""
        import threading
        def suspended():
            with janusmon.scope("moved"):
                yield
        generator = suspended()
        next(generator)
        thread = threading.Thread(target=list, args=[generator])
        thread.start(), thread.join()
        with janusmon.scope("across"):
            child = os.fork()
        if not child:
            with janusmon.scope("child"):
                sys.exit()
        os.wait()
        print(json.dumps([os.getpid(), child]))
    """)
    parent, child = run.printed
    found = [(row.name, row.pid, row.lane.ident) for row in run.rows(Kind.RANGE)]
    assert found == [("moved", parent, parent), ("across", parent, parent), ("child", child, child)]
    assert run.store.quality().unfinished == 0


def test_a_killed_program_shows_the_scope_that_it_was_in(watched):
    run = watched('with janusmon.scope("stuck"): os.kill(os.getpid(), 9)', status=137)
    assert [run.store.catalog.names[name] for name in run.store.open_events().name] == ["stuck"]


def test_decorated_generators_keep_the_whole_protocol():
    closed = []

    @janusmon.scope("echo")
    def echo():
        """Its own."""
        try:
            given = yield 1
            try:
                yield given
            except KeyError:
                yield "caught"
            return "done"
        finally:
            closed.append(True)

    generator = echo()
    assert [next(generator), generator.send(2), generator.throw(KeyError)] == [1, 2, "caught"]
    with pytest.raises(StopIteration, match="done"):
        next(generator)
    next(generator := echo())
    generator.close()
    assert closed == [True, True]
    assert inspect.isgeneratorfunction(echo)
    assert (echo.__name__, echo.__doc__) == ("echo", "Its own.")


async def test_a_decorated_async_generator_is_closed_with_its_wrapper():
    closed = asyncio.Event()

    @janusmon.scope("echo")
    async def echo():
        try:
            yield (yield 1)
        finally:
            await asyncio.sleep(0)
            closed.set()

    generator = echo()
    assert [await anext(generator), await generator.asend(2)] == [1, 2]
    await generator.aclose()
    assert closed.is_set()


def test_methods_of_every_sort_can_be_decorated_and_spans_pickled():
    class Example:
        plain = janusmon.scope("a")(lambda self: self)
        static = janusmon.scope("b")(staticmethod(lambda: 1))
        of_class = pickle.loads(pickle.dumps(janusmon.scope("c")))(classmethod(lambda cls: cls))

    example = Example()
    assert (example.plain(), example.static(), example.of_class()) == (example, 1, Example)


def test_stream_work_has_its_sizes_and_a_launch(watched):
    run = watched("""
        with janusmon.stream("compute", device="npu").kernel("gemm", bytes=4096, flops=2e9):
            pass
        with janusmon.stream("copy", device="npu").transfer("DtoH", 512):
            pass
        with janusmon.stream("compute").kernel("plain"):
            pass
    """)
    gemm, copy, plain = run.rows(Kind.KERNEL, Kind.COPY)
    devices = run.store.catalog.devices
    assert (gemm.name, gemm.value, gemm.attrs) == ("gemm", 4096, {"flops": 2_000_000_000})
    assert (copy.value, copy.flags & Flag.DIRECTION) == (512, Direction.DtoH)
    assert (plain.value, plain.attrs) == (-1, {})
    assert [(each.lane.ident, devices[each.lane.device].name) for each in (gemm, copy, plain)] == [
        ("compute", "npu"),
        ("copy", "npu"),
        ("compute", "cpu"),
    ]
    assert [each.corr for each in run.rows(Kind.LAUNCH)] == [gemm.corr, copy.corr, plain.corr]


def test_recorded_work_keeps_its_times_and_bad_times_are_counted(watched):
    run = watched("""
        now = time.monotonic_ns()
        janusmon.record_kernel("k", now - 900, now - 400, stream="s")
        janusmon.record_transfer("HtoD", 64, now - 300, now - 100)
        janusmon.record_kernel("backwards", now, now - 1)
        print(now)
    """)
    work = run.rows(Kind.KERNEL, Kind.COPY)
    assert [(run.printed - each.start_ns, run.printed - each.end_ns) for each in work] == [
        (900, 400),
        (300, 100),
    ]
    assert run.store.quality().untimed == 1


def test_only_the_chosen_metrics_are_recorded(watched):
    run = watched(EVERYTHING, options=["--metrics=transfer_bw"])
    assert set(run.store.events().kind) == {Kind.COPY, Kind.LAUNCH, Kind.STEP}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: janusmon.scope(len), TypeError, "must be a str"),
        (lambda: janusmon.scope("a")(int), TypeError, "only a function"),
        (lambda: janusmon.mark(b"a"), TypeError, "must be a str"),
        (lambda: janusmon.counter("a", "1"), TypeError, "real number"),
        (lambda: janusmon.stream(1).kernel("a"), TypeError, "must be a str"),
        (lambda: janusmon.stream("a").kernel(None), TypeError, "must be a str"),
        (lambda: janusmon.stream("a").kernel("k", bytes=-1), ValueError, "bytes must be"),
        (lambda: janusmon.stream("a").kernel("k", flops=float("nan")), ValueError, "flops must"),
        (lambda: janusmon.stream("a").transfer("up", 1), ValueError, "HtoD"),
        (lambda: janusmon.record_kernel("k", 0.5, 1.5), TypeError, "integer"),
        (lambda: janusmon.tensor("a", [1]), TypeError, "NumPy, CuPy or PyTorch"),
    ],
)
def test_a_mistake_is_refused_even_when_unmonitored(call, error, words):
    with pytest.raises(error, match=words):
        call()
