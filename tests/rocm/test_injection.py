"""How the adapter gets into a program, and that the program runs on when it cannot."""

import json
import os
import signal
import subprocess
import sys

import pytest
from msgspec.structs import replace

from janusmon.backends.checks import Check
from janusmon.backends.installed import agent_path
from janusmon.backends.protocol import Tracing
from janusmon.backends.rocm import BACKEND, checks, injection
from janusmon.doctor.self_test import self_test
from janusmon.model.events import Kind
from janusmon.model.metrics import METRICS
from tests.cuda.machine import kernels, warnings
from tests.support.commands import janus
from tests.support.watched import Recording

TOOLS, SDK = "ROCP_TOOL_LIBRARIES", "ROCPROFILER_REGISTER_LIBRARY"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    monkeypatch.setattr(injection, "KFD", str(tmp_path / "kfd"))
    (tmp_path / "kfd").touch()
    return tmp_path / "kfd"


def injected(environment, metrics=METRICS, **switches):
    environment = dict(environment)
    assert BACKEND.inject(environment, Tracing(["program"], metrics, switches)) == []
    return environment


def test_nothing_is_set_without_the_driver_the_metrics_or_the_wish(driver):
    assert set(injected({})) > {TOOLS, SDK}
    assert injected({}, ("ranges",)) == {}
    assert injected(injected({}), **{"--no-rocprofiler": True}) == {}
    assert injected(injected({})) == injected({})
    driver.unlink()
    assert injected({}) == {}


def test_the_users_tools_stay_first_and_keep_their_sdk(driver):
    ours = agent_path("libjanus_rocm.so")
    assert injected({TOOLS: "/a.so"}) == {TOOLS: f"/a.so:{ours}:"}
    assert injected({SDK: "/sdk.so"}) == {SDK: "/sdk.so", TOOLS: f"{ours}:"}


def test_a_path_that_the_sdk_would_split_is_not_given_to_it(driver, monkeypatch):
    monkeypatch.setattr(injection, "agent_path", lambda name: f"/a:b/{name}")
    (notice,) = injection.add(environment := {}, ["program"])
    assert environment == {} and "colon in /a:b/" in notice.text


def test_a_container_that_may_lack_our_files_is_not_given_their_paths(driver):
    command = ["srun", "/usr/bin/apptainer", "exec", "image.sif", "python"]
    (notice,) = injection.add(environment := {}, command)
    assert environment == {} and "to which apptainer does not" in notice.text


def test_without_the_forwarder_register_would_abort_the_program(machine):
    environment = machine.environment | {TOOLS: str(agent_path("libjanus_rocm.so"))}
    result = subprocess.run(machine.player, env=environment, input=b"", capture_output=True)
    assert result.returncode == -signal.SIGABRT


def break_sdk(machine, how):
    if how.startswith("STANDIN"):
        machine.variables.update([how.split("=")])
        return
    sdk = machine.own_copy()
    if how == "old":
        sdk.with_suffix("").symlink_to(sdk.rename(sdk.with_suffix(".0")))
    else:
        sdk.unlink()
    if how == "damaged":
        sdk.write_text("not a library")


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("missing", "there is no rocprofiler-sdk in"),
        ("old", "rocprofiler-sdk is version 0 in"),
        ("damaged", "rocprofiler-sdk does not load"),
        ("STANDIN_VERSION=20100", "the program has rocprofiler-sdk 2.1"),
        ("STANDIN_CONFLICT=1", "rocprofiler-sdk refused to start (status 12)"),
        ("STANDIN_GPUS=0", "rocprofiler-sdk finds no GPU"),
    ],
)
def test_the_program_runs_on_and_one_line_says_why_there_are_no_kernels(machine, how, reason):
    break_sdk(machine, how)
    store, result = machine.run("kernel", "say done")
    (warning,) = warnings(store)
    assert warning.startswith(f"No ROCm kernels: {reason}")
    assert result.stdout == "done\n" and not kernels(store)


def test_an_sdk_that_the_program_has_loaded_is_used_and_no_second_one(machine):
    sdk = machine.own_copy()
    renamed = sdk.rename(machine.folder / "librocprofiler-sdk-0a1b2c3d.so.1")
    sdk.write_text("another ROCm's")
    script = "import ctypes, sys; [*map(ctypes.CDLL, sys.argv[1:])][-1].standin_do(b'kernel')"
    hip, machine.player = sdk.with_name("libamdhip64.so.7"), sys.executable
    store, _ = machine.run(preload=["-c", script, renamed, hip])
    assert (kernels(store), warnings(store)) == (["kernel"], [])


def test_the_switch_leaves_the_sdk_alone(machine):
    store, _ = machine.run("kernel", options=["--no-rocprofiler"])
    assert (kernels(store), warnings(store)) == ([], [])


PROFILES = """
import ctypes, sys, janusmon
hip = ctypes.CDLL(sys.argv[1])
if sys.argv[2] == "late":
    hip.standin_do(b"kernel")
for name in "first", "second":
    with janusmon.profile(activities=["rocm"], output=f"{name}.janus"):
        hip.standin_do(b"kernel count=3 name=" + name.encode())
    hip.standin_do(b"kernel name=between")
"""


@pytest.mark.parametrize("when", ["early", "late"])
def test_profile_traces_a_program_that_has_not_started_hip_and_else_says_why(machine, when):
    command = [sys.executable, "-c", PROFILES, machine.player.with_name("libamdhip64.so.7"), when]
    subprocess.run(command, env=machine.environment, cwd=machine.folder, check=True)
    for name in "first", "second":
        run = Recording(machine.folder / f"{name}.janus")
        assert run.counts(Kind.KERNEL) == ({name: 3} if when == "early" else {})
        assert ("ROCm has already started" in run.notices) == (when == "late")
        assert not run.store.unsettled


def doctor(machine, *options, status=0):
    environment = machine.environment | {"ROCM_PATH": str(machine.player.parents[1])}
    environment["OCL_ICD_VENDORS"] = os.devnull
    found = json.loads(
        janus("doctor", "--format=json", *options, env=environment, status=status).stdout
    )
    ours = [x for x in found["checks"] if x["topic"] == "rocm" or "(rocm)" in x["found"]]
    return found["works"]["rocm_kernels"], ours


def test_the_doctor_finds_rocm_and_its_self_test_passes(machine):
    works, (found, tested) = doctor(machine, "--self-test")
    assert works and found["found"].endswith("librocprofiler-sdk.so.1")
    assert tested["status"] == "ok" and "20 kernels" in tested["found"]


def test_the_doctor_says_where_the_sdk_is_missing(machine):
    break_sdk(machine, "missing")
    works, (found,) = doctor(machine)
    assert not works and found["found"].endswith(f"no rocprofiler-sdk in {machine.player.parent}")


@pytest.mark.parametrize(
    ("kernel", "status"), [("__amd_rocclr_copyBuffer", "ok"), ("x", "problem")]
)
def test_the_self_test_takes_hips_copy_kernels_for_copies(machine, monkeypatch, kernel, status):
    monkeypatch.setattr(checks, "_listing", lambda: {"devices": ["GPU"]})
    (device,) = checks.self_test_devices([Check("rocm", "ok", "")])
    variables = machine.environment | {"ROCM_PATH": str(machine.player.parents[1])}
    device = replace(device, environment=variables | {"STANDIN_BLITS": kernel})
    assert self_test(device).status == status


STEPS = """
import ctypes, os, sys, janusmon
hip, core = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(os.environ["JANUS_CORE_LIBRARY"])
for step in range(200):
    if core.janus_tracing() & 0xFF:
        print(step)
    hip.standin_do(b"kernel count=20 name=%d" % step)
    hip.standin_do(b"kernel api=none name=%d" % step)
    for line in b"copy", b"call api=hipStreamSynchronize", b"mark name=here":
        hip.standin_do(line)
    hip.standin_do(b"allocate address=%d bytes=8" % (8 + 8 * step))
    janusmon.step()
"""


def test_untraced_steps_keep_only_their_ranges_and_memory_and_the_sdk_is_not_restarted(machine):
    hip, machine.player = machine.player.with_name("libamdhip64.so.7"), sys.executable
    run = machine.play(preload=["-c", STEPS, hip], options=["--max-overhead=0.01%"])
    traced = run.result.stdout.split()
    assert 6 <= len(traced) < 200
    assert run.counts(Kind.KERNEL) == dict.fromkeys(traced, 21)
    each = [len(run.rows(kind)) / len(traced) for kind in (Kind.LAUNCH, Kind.COPY, Kind.SYNC)]
    assert each == [21, 1, 1]
    assert len(run.rows(Kind.MARK, name="here")) == len(run.rows(Kind.MEMORY)) == 200
    assert not run.store.losses and not run.store.unsettled
    assert "its own cost for each launch stays in every step" in run.notices


@pytest.mark.parametrize("layered", [False, True])
def test_work_that_the_opencl_layer_records_is_not_recorded_twice(machine, layered):
    libraries = machine.own_copy().parent
    runtime = (libraries / "libamdhip64.so.7").rename(libraries / "libamdocl64.so.2")
    loaded = [agent_path("libjanus_opencl.so")] * layered + [runtime]
    script = """
import ctypes, sys
runtime = [*map(ctypes.CDLL, sys.argv[1:])][-1]
for line in b"kernel api=none", b"allocate api=none address=8 bytes=8", b"kernel name=by HIP":
    runtime.standin_do(line)
"""
    machine.player = sys.executable
    run = machine.play(preload=["-c", script, *loaded])
    assert run.counts(Kind.KERNEL) == {"by HIP": 1} | ({} if layered else {"kernel": 1})
    assert len(run.rows(Kind.MEMORY)) == (not layered)
