"""While the program runs, and as it forks and ends."""

import os
import time

import pytest

from janusmon.model.events import Kind
from tests.cuda.machine import kernels, open_work, warnings
from tests.rocm import building
from tests.support.building import SANITIZERS, compile_c
from tests.support.cards import Kernel
from tests.support.commands import ROOT, analyze


def test_work_arrives_as_it_ends_and_a_stuck_kernel_is_named(machine):
    with machine.start() as program:
        program.do("kernel name=first")
        program.until(lambda: kernels(program.store) == ["first"])
        program.until_current()
        program.do("kernel stream=4 hold=1 name=stuck")
        stuck_ns = time.monotonic_ns()
        program.do("kernel stream=5 name=beside", "call api=hipStreamSynchronize stream=4 hold=1")
        program.until(lambda: open_work(program.store) == [("stuck", 4)])
        program.until(lambda: len(program.store.open_events().only(Kind.SYNC)))
        program.until(lambda: kernels(program.store) == ["first", "beside"])
        assert program.watermark_ns < stuck_ns
        program.do("finish")
        program.until(lambda: "stuck" in kernels(program.store) and not open_work(program.store))
        program.until_current()


def test_work_with_no_record_is_no_hang_once_it_is_known_to_have_finished(machine):
    with machine.start() as program:
        program.do(*(f"kernel stream={stream} untimed=1" for stream in (1, 2, 3)))
        for line, left in [
            ("nothing", [1, 2, 3]),
            ("kernel stream=1", [2, 3]),
            ("call api=hipStreamSynchronize stream=2", [3]),
            ("call api=hipDeviceSynchronize stream=-1", []),
        ]:
            program.do(line)
            program.until(lambda left=left: sorted(x for _, x in open_work(program.store)) == left)
        program.until_current()


def test_a_sync_of_one_gpu_or_a_graphs_other_branch_proves_nothing(machine):
    with machine.start() as program:
        program.do("kernel device=0 hold=1 name=stuck", "kernel device=1 name=other")
        program.do("call api=hipStreamSynchronize", "call api=hipDeviceSynchronize stream=-1")
        program.do("kernel api=hipGraphLaunch handle=8 stream=2 nodes=2 hold=2 name=branch")
        program.until(lambda: sorted(open_work(program.store)) == [("branch", 2), ("stuck", 0)])


def test_the_cards_gauges_join_its_kernels_and_feed_the_rules(machine, monkeypatch):
    memory = {"mem_info_vram_used": 95 << 30, "mem_info_vram_total": 100 << 30}
    card = Kernel(machine.folder, monkeypatch).card(1, "amdgpu", memory)
    (card / "uevent").write_text("DRIVER=amdgpu\nPCI_ID=1002:75A0\nPCI_SLOT_NAME=0000:0c:00.0")

    def samples():
        gauges = program.store.events(kinds=[Kind.GAUGE])
        return (gauges.name == program.store.catalog.find_name("memory_used_bytes")).sum()

    with machine.start() as program:
        program.do("kernel name=first")
        program.until(lambda: kernels(program.store))
        before = samples()
        program.until(lambda: samples() > before + 1)
        program.do("kernel name=last")
        assert program.end() == 0
    report = analyze(machine.recording)
    assert {x["device"] for x in report["gauges"] if x["name"] == "memory_used_bytes"} == {0}
    (finding,) = (x for x in report["findings"] if x["rule"] == "memory-pressure")
    assert finding["summary"].endswith("is 95% full")


def test_times_stay_right_across_a_suspend(machine):
    with machine.start() as program:
        program.do("kernel name=before")
        program.until(lambda: kernels(program.store))
        program.do("suspend", "kernel name=after")
        program.until(lambda: len(kernels(program.store)) == 2)
        work, calls = (program.store.events(kinds=[x]) for x in (Kind.KERNEL, Kind.LAUNCH))
        assert (work.start_ns > calls.start_ns - 1e6).all()
        assert (work.start_ns < calls.end_ns + 1e6).all()


def test_work_that_ends_during_the_exit_is_recorded_and_no_flush_follows(machine):
    machine.variables["STANDIN_LINGER_US"] = 300_000
    run = machine.play("kernel hold=1 name=last")
    assert run.counts(Kind.KERNEL) == {"last": 1}
    assert analyze(run.path)["quality"]["complete"]


def test_a_forked_child_records_its_own_work_and_not_its_parents(machine):
    run = machine.play(
        *("kernel name=parent", "fork nothing"),
        *("kernel name=parent", "allocate address=8 bytes=8", "fork kernel name=child"),
    )
    assert run.result.stdout.split() == ["child", "0"] * 2
    assert run.counts(Kind.KERNEL) == {"parent": 2, "child": 1}
    assert len({row.pid for row in run.rows(Kind.KERNEL)}) == 2
    assert len(run.rows(Kind.MEMORY)) == 1
    assert analyze(run.path)["quality"]["untimed"] == 0


def test_a_failing_flush_ends_tracing_with_one_line(machine):
    machine.variables["STANDIN_NO_FLUSH"] = 1
    store, _ = machine.run("kernel")
    assert [text[:24] for text in warnings(store)] == ["ROCm tracing has stopped"]


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_many_threads_under_the_sanitizers(machine, built, sanitizer):
    flag, agents = f"-fsanitize={sanitizer}", ROOT / "agents"
    sources = [path for part in ("rocm", "core", "public") for path in agents.glob(f"{part}/*.c")]
    adapter = compile_c(
        machine.folder / "adapter.so",
        *("-O0", "-shared", "-fPIC", "-Wno-tsan", flag, "-fno-sanitize-recover=all"),
        f"-I{agents}/public",
        *(path for path in sources if path.name != "forwarder.c"),
    )
    player = building.player(built, flag, "-DREAL_CLOCK")
    sdk = player.with_name("librocprofiler-sdk.so.1")
    machine.player = "env"
    run = machine.play(
        *("threads nodes=4 count=3000", "unload", "copy", "allocate address=8 bytes=8"),
        *("threads nodes=4 count=1000 api=hipGraphLaunch handle=8", "push", "pop"),
        *("kernel untimed=1 count=7", "call api=hipStreamSynchronize fails=719"),
        preload=[
            *(f"ROCP_TOOL_LIBRARIES={adapter}", f"ROCPROFILER_REGISTER_LIBRARY={sdk}"),
            *("ASAN_OPTIONS=detect_leaks=0", "setarch", os.uname().machine, "-R", player),
        ],
    )
    assert run.counts(Kind.KERNEL) == {"kernel": 16000}
