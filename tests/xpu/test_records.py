"""What Intel's real PTI and loader deliver to a recording, over the stand-in driver."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from benchmarks.support.building import ROOT
from janusmon.capture import sockets
from janusmon.model.events import CALLS, WORK, Direction, Flag, Kind
from janusmon.model.hardware.vendors import computes_on_host
from janusmon.session.files import open_files
from janusmon.session.live import LiveSession
from tests.support.building import compile_c, compile_sanitized
from tests.support.commands import JANUS, dependency, wait_for
from tests.support.stores import names, notices
from tests.xpu.building import PROGRAMS, RELEASES, library_path

# Of scenes.everything. The stand-in takes a nanosecond for each byte, or for each group.
EVERYTHING = [
    ("Memcpy HtoD", 0, Direction.HtoD | Flag.PAGEABLE, 10_001, 10_001),
    ("shapes::AddOne<float>", 0, 0, -1, 20_002),
    ("Memset", 0, 0, 30_003, 30_003),
    ("Memcpy DtoH", 0, Direction.DtoH | Flag.PINNED, 40_004, 40_004),
    ("gemm", 1, 0, -1, 50_005),
    ("Memcpy DtoD", 0, Direction.DtoD, 6006, 6006),
    ("Memcpy PtoP", 0, Direction.PtoP, 7007, 7007),
    ("Memcpy", 0, 0, 8008, 8008),
    ("Memcpy HtoH", 1, Direction.HtoH | Flag.PAGEABLE, 9009, 9009),
]


def in_order(store, *kinds):
    events = store.events(kinds=kinds)
    return events[events.corr.argsort(kind="stable")]


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_delivers_exactly_what_ran(play, release):
    store, result = play("everything", LD_LIBRARY_PATH=library_path(release))
    began_ns, ended_ns, thread = json.loads(result.stdout)
    catalog, work, launches = store.catalog, in_order(store, *WORK), in_order(store, Kind.LAUNCH)
    devices = [catalog.devices[catalog.lanes[lane].device] for lane in work.lane]
    assert [
        (catalog.names[each.name], device.index, each.flags, each.value, each.duration_ns)
        for each, device in zip(work.rows(), devices, strict=True)
    ] == EVERYTHING
    assert [catalog.lanes[lane].ident for lane in work.lane] == [1, 1, 2, 2, 3, 1, 1, 1, 3]
    assert catalog.attrs[work.attrs[6]] == {"src_device": 0, "dst_device": 1}

    assert launches.corr.tolist() == work.corr.tolist()
    assert began_ns < launches.start_ns.min() < work.end_ns.max() < ended_ns
    assert names(store, Kind.SYNC) == {"zeCommandListHostSynchronize": 3}
    assert names(store, Kind.CALL)["zeMemAllocDevice"] == 2
    assert {catalog.lanes[lane].ident for lane in store.events(kinds=CALLS).lane} == {thread}

    assert [(each.api, each.name, each.properties["pci"]) for each in catalog.devices] == [
        ("xpu", "Stand-in GPU", "0000:03:00.0"),
        ("xpu", "Stand-in GPU", "0000:3a:00.0"),
    ]
    assert devices[0].properties["driver"] == "xe"  # so it is the card that the gauges describe
    assert devices[1].properties["memory_bytes"] == 12 << 30
    assert not store.losses
    assert not notices(store)
    assert "warning" not in result.stderr


def test_the_tiles_of_a_card_are_devices_of_their_own(play):
    store, _ = play("everything", STANDIN_TILES="1")
    lanes = [store.catalog.lanes[lane] for lane in in_order(store, Kind.KERNEL).lane]
    tiles = [store.catalog.devices[lane.device].properties for lane in lanes]
    assert [(each["pci"], each["partition"]) for each in tiles] == [
        ("0000:03:00.0", 0),
        ("0000:03:00.0", 1),
    ]


def test_an_integrated_gpu_is_not_taken_for_the_hosts_cores(play):
    store, _ = play("simple", STANDIN_INTEGRATED="1")
    [device] = store.catalog.devices
    assert device.properties["unified_memory"]
    assert not computes_on_host(device)


@pytest.mark.parametrize("release", RELEASES[1:])  # the first gives a list's work only once
def test_a_list_that_is_run_again_is_put_down_to_the_call_that_ran_it(play, release):
    store, _ = play("replays", LD_LIBRARY_PATH=library_path(release))
    first, second, _, again, once_more = in_order(store, Kind.LAUNCH).corr.tolist()
    kernels = store.events(kinds=[Kind.KERNEL])
    assert kernels.corr.tolist() == [first, second, again, again, once_more, once_more]
    assert not store.losses


def test_what_fails_or_never_ends_is_counted_and_not_shown_as_work(play):
    store, _ = play("trouble")
    assert names(store, Kind.KERNEL) == {"fine": 1}
    assert sum(loss.count for loss in store.losses if loss.reason == "untimed") == 2
    errors = [store.catalog.attrs[each].get("error") for each in in_order(store, Kind.CALL).attrs]
    assert errors == [None, 0x78000004, 0x70000001, None]
    assert not names(store, Kind.SYNC)  # it ran out of patience
    assert "ZE_RESULT_ERROR_DEVICE_LOST" in notices(store)
    stuck_ns = in_order(store, Kind.LAUNCH).start_ns[-1]
    assert [loss.start_ns for loss in store.losses if loss.end_ns > loss.start_ns] == [stuck_ns]


@pytest.mark.parametrize("release", RELEASES[1:])
def test_threads_that_launch_while_their_records_are_read_lose_none(play, release):
    store, _ = play("crowd", LD_LIBRARY_PATH=library_path(release))
    kernels = in_order(store, Kind.KERNEL)
    assert names(store, Kind.KERNEL) == {f"kernel{number}": 10_000 for number in range(4)}
    assert Counter(kernels.duration_ns.tolist()) == dict.fromkeys(range(1, 101), 400)
    launches = in_order(store, Kind.LAUNCH)
    assert len(launches) == len(set(kernels.corr)) == 40_000
    # PTI gives a launch the wrong id if another thread collects its work before it has returned.
    assert len(set(kernels.corr) - set(launches.corr)) < 100
    assert not store.losses


@contextmanager
def running(scene, environment, path):
    """Gives the program's input, and a function that waits for a condition on a live store."""
    command = [*JANUS, "run", "-o", path, sys.executable, PROGRAMS / "scenes.py", scene]
    settings = {"stdin": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen(command, env=os.environ | environment, **settings) as program,
        closing(LiveSession(*wait_for(sockets.live_runs))) as session,
    ):
        yield program.stdin, lambda holds: wait_for(lambda: session.poll() or holds(session.store))
    assert program.returncode == 0


def watermark_ns(store):
    return max((each.complete_until_ns or 0 for each in store.progress.values()), default=0)


def test_work_that_nobody_waits_for_arrives_live_and_at_exit(machine, tmp_path):
    with running("no_wait", machine, tmp_path / "run.janus") as (lines, until):
        print("live 5000", file=lines)
        until(lambda store: names(store, Kind.KERNEL) == {"live": 1})
        now_ns = time.monotonic_ns()
        until(lambda store: watermark_ns(store) > now_ns)
        print("last 300000000", file=lines)
    store = open_files([tmp_path / "run.janus"]).store
    assert store.events(kinds=[Kind.KERNEL]).duration_ns.tolist() == [5000, 300_000_000]
    assert not store.losses


def test_an_old_pti_is_asked_for_finished_work_only_at_exit(machine, tmp_path):
    """It would write to memory that it has freed."""
    old = machine | {"LD_LIBRARY_PATH": library_path(RELEASES[0])}
    with running("no_wait", old, tmp_path / "run.janus") as (lines, until):
        for count in (1, 2, 3):
            print("late 5000", file=lines)
            until(lambda store, count=count: names(store, Kind.LAUNCH).total() == count)
        until(lambda store: not names(store, Kind.KERNEL))
    assert names(open_files([tmp_path / "run.janus"]).store, Kind.KERNEL) == {"late": 3}


def test_the_time_of_unfinished_work_is_not_idle(machine, tmp_path):
    with running("no_wait", machine, tmp_path / "run.janus") as (lines, until):
        print("stuck 1", file=lines)
        until(lambda store: names(store, Kind.LAUNCH))
        launched_ns = time.monotonic_ns()
        print("refused 1", file=lines)  # whose record shows that time has passed
        until(lambda store: names(store, Kind.CALL)["zeCommandListAppendLaunchKernel"])
        assert until(watermark_ns) < launched_ns


def test_tracing_stops_before_pti_takes_all_the_memory(machine, tmp_path):
    limited = machine | {"JANUS_PTI_LIMIT_MB": "1"}
    with running("endless", limited, tmp_path / "run.janus") as (_, until):
        until(lambda store: "JANUS_PTI_LIMIT_MB" in notices(store))
    store = open_files([tmp_path / "run.janus"]).store
    assert names(store, Kind.KERNEL)
    assert any(loss.end_ns > loss.start_ns for loss in store.losses)


def test_the_account_of_launches_survives_any_order_and_a_long_run(tmp_path):
    rest = [path for path in ROOT.glob("agents/xpu/*.c") if path.name != "records.c"]
    arguments = f"-I{ROOT}/agents/xpu", "-O0", PROGRAMS / "accounts.c", *rest
    subprocess.run(compile_sanitized(tmp_path / "accounts", "undefined", *arguments), check=True)


def test_the_declarations_of_level_zero_match_intels_headers(tmp_path):
    folders = f"-I{ROOT}/agents/xpu", f"-I{dependency('xpu/headers')}"
    assert compile_c(tmp_path / "abi.o", "-c", *folders, PROGRAMS / "abi.c").exists()
