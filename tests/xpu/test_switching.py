"""When the adapter starts, when it stays out or stands aside, and that the program runs on."""

import json
import os
import subprocess
import sys

import pytest

from janusmon.backends.protocol import Tracing
from janusmon.backends.xpu import BACKEND
from janusmon.model.events import Kind
from janusmon.model.metrics import METRICS
from janusmon.session.files import open_files
from tests.support.commands import record
from tests.support.stores import names, notices
from tests.support.watched import torch_python
from tests.xpu import building
from tests.xpu.building import PROGRAMS, RELEASES, library_path
from tests.xpu.test_sycl import with_dpctl


def injected(environment, metrics=METRICS, switches=()):
    environment = dict(environment)
    assert not BACKEND.inject(
        environment, Tracing(["true"], metrics, dict.fromkeys(switches, True))
    )
    return environment


@pytest.fixture
def card(monkeypatch, tmp_path):
    monkeypatch.setenv("JANUS_SYSFS", str(building.sysfs(tmp_path)))


def test_nothing_is_set_on_a_machine_without_the_hardware(monkeypatch, tmp_path):
    monkeypatch.setenv("JANUS_SYSFS", str(tmp_path))
    assert injected({}) == {}
    assert BACKEND.start_in_process() == "this machine has no Intel GPU"
    assert "XPTI_SUBSCRIBERS" in injected({"JANUS_PTI": "libpti_view.so.1"})


def test_the_switch_and_the_metrics_leave_pti_alone_even_inside_another_run(card):
    assert injected({}, switches=["--no-pti"]) == injected({}, metrics=["memory"]) == {}
    assert not {"XPTI_SUBSCRIBERS", "XPTI_TRACE_ENABLE"} & set(
        injected(injected({}), switches=["--no-pti"])
    )
    assert BACKEND.start_in_process() == "PTI is left to another tool"


def test_other_subscribers_are_kept_but_pti_is_not(card):
    ours = injected({})["XPTI_SUBSCRIBERS"]
    theirs = {"XPTI_SUBSCRIBERS": "libtool.so,/lib/libpti_view.so.0", "XPTI_TRACE_ENABLE": "1"}
    assert injected(injected(theirs))["XPTI_SUBSCRIBERS"] == f"libtool.so,{ours}"
    assert injected(theirs | {"XPTI_TRACE_ENABLE": "0"})["XPTI_SUBSCRIBERS"] == ours


def test_real_sycl_starts_the_adapter_with_its_devices_and_not_before(machine, tmp_path):
    script = f"""
import runpy, sys
import dpctl
assert "libze_loader" not in open("/proc/self/maps").read()
dpctl.SyclQueue("opencl:cpu")
sys.path.insert(0, "{PROGRAMS}")
import level_zero
level_zero.start_sycl = lambda: None
sys.argv[1:] = ["simple"]
runpy.run_path("{PROGRAMS}/scenes.py")
"""
    sycl = with_dpctl() | {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
    sycl["LD_LIBRARY_PATH"] += f":{machine['LD_LIBRARY_PATH']}"
    store, _ = record(tmp_path, sys.executable, "-c", script, env=os.environ | machine | sycl)
    assert names(store, Kind.KERNEL) == {"simple": 3}


@pytest.mark.parametrize("release", RELEASES[1:])
def test_with_the_loader_and_no_driver_the_program_runs_on(play, tmp_path, release):
    variables = {"ZE_ENABLE_ALT_DRIVERS": "/absent.so", "LD_LIBRARY_PATH": library_path(release)}
    store, result = play("nothing", **variables)
    assert result.stdout == "ran\n"
    assert [(each.warning, each.text.split(";")[0]) for each in store.notices] == [
        (False, "No XPU kernels: Level Zero finds no GPU")
    ]


@pytest.mark.parametrize(
    ("named", "said"),
    [("", "PTI was not found"), ("/absent.so", "does not load"), ("libm.so.6", "is not PTI")],
)
def test_without_pti_the_program_runs_on_and_one_line_says_why(play, named, said):
    store, _ = play("simple", LD_LIBRARY_PATH=library_path(None), JANUS_PTI=named)
    [notice] = store.notices
    assert notice.warning
    assert said in notice.text


def test_an_early_pti_that_cannot_find_its_core_is_explained(play):
    named = building.DEPS / "pti-0.17/lib/libpti_view.so.0"
    store, _ = play("simple", LD_LIBRARY_PATH=library_path(None), JANUS_PTI=str(named))
    assert "LD_LIBRARY_PATH" in notices(store)


@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_forked_child_exits_with_its_status_and_output(play, release):
    store, result = play("fork", LD_LIBRARY_PATH=library_path(release))
    assert result.stdout == "buffered by the child\n7\n"
    assert names(store, Kind.KERNEL) == {"simple": 6}
    assert all(each.clean for each in store.progress.values())


def test_pti_does_not_become_the_programs_itt_collector(play):
    _, result = play("environment", "--metrics=kernel_time")
    assert "libjanus_xpu" in result.stdout
    assert "libpti" not in result.stdout


def assert_undisturbed(result):
    theirs = json.loads(result.stdout)
    assert [0 < age_s < 600 for age_s in theirs["ages_s"]] == [True] * 3  # so on PTI's own clock
    assert not theirs["foreign"]


def test_a_profiler_that_came_first_keeps_pti(play):
    store, result = play("second")
    assert_undisturbed(result)
    assert "another profiler in the program has PTI" in notices(store)


def test_a_profiler_that_takes_pti_is_noticed(play):
    store, _ = play("displaced")
    assert "taken over PTI" in notices(store)
    assert any(loss.end_ns > loss.start_ns for loss in store.losses)


def test_the_switch_leaves_pti_to_another_profiler(play):
    store, result = play("other_profile", "--no-pti")
    assert_undisturbed(result)
    assert not notices(store)


def test_the_adapter_stands_aside_for_pytorchs_profiler(play):
    store, result = play("pytorch", python=torch_python())
    assert_undisturbed(result)
    assert names(store, Kind.KERNEL) == {"before": 3, "after": 3}
    assert "XPU was left to it" in notices(store)
    assert any(loss.end_ns > loss.start_ns for loss in store.losses)


def test_profiles_start_late_and_leave_pti_as_they_found_it(machine, tmp_path):
    command = [sys.executable, PROGRAMS / "scenes.py", "profiles"]
    settings = {"cwd": tmp_path, "env": os.environ | machine, "stdout": subprocess.PIPE}
    assert_undisturbed(subprocess.run(command, check=True, timeout=120, **settings))
    for name in ("first", "second"):
        store = open_files([tmp_path / f"{name}.janus"]).store
        assert names(store, Kind.KERNEL) == {name: 3}
        assert not store.losses


def test_work_that_outlasts_a_profile_does_not_crash_the_next(machine, tmp_path):
    command = [sys.executable, PROGRAMS / "scenes.py", "abandoned"]
    subprocess.run(command, check=True, timeout=120, cwd=tmp_path, env=os.environ | machine)
    assert names(open_files([tmp_path / "second.janus"]).store, Kind.KERNEL) == {"simple": 3}
