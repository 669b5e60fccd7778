"""Starting, failing and ending: the program's output and status are never touched."""

import platform
import subprocess

import pytest

from janusmon.backends.installed import agent_path
from janusmon.model.events import Kind
from tests.cuda import building
from tests.cuda.machine import Machine, names_of, uuid, warnings
from tests.support.building import SANITIZERS
from tests.support.commands import ROOT, need, record


def test_the_tail_is_flushed_at_exit_and_a_forked_child_leaves_cupti_alone(machine):
    store, result = machine.run("kernel name=a", "fork", "kernel name=b", "exit 3", status=3)
    assert result.stdout == "child 0\n"
    assert names_of(store, store.events().only(Kind.KERNEL).by_start()) == ["a", "b"]
    assert not len(store.undelivered())


def test_the_time_before_an_abrupt_exit_is_missing_not_idle(machine):
    store, _ = machine.run("kernel endless=1 name=lost", "_exit 0")
    [launch] = store.events().only(Kind.LAUNCH).rows()
    assert min(state.complete_until_ns for state in store.progress.values()) <= launch.start_ns


def test_a_reset_of_the_device_flushes_first(machine):
    store, _ = machine.run("kernel name=k", "call api=cudaDeviceReset_v3020", "_exit 0")
    assert names_of(store, store.events().only(Kind.KERNEL)) == ["k"]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"STANDIN_SUBSCRIBE": 39}, ["another profiler", "--no-cupti"]),
        ({"STANDIN_SUBSCRIBE": 15}, ["CUPTI_ERROR_NOT_INITIALIZED", "janus doctor"]),
        ({"STANDIN_KERNELS": 35}, ["No CUDA kernels", "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"]),
        ({"JANUS_CUPTI": "/nowhere/libcupti.so"}, ["does not load", "JANUS_CUPTI"]),
        ({"JANUS_CUPTI": "libm.so.6"}, ["is not CUPTI 12 or later"]),
        ({"STANDIN_VERSION": 130000}, ["13.0.48", "13.0.85"]),
        ({"STANDIN_GPUS": "a0:a0:70:0"}, ["compute capability 7.0", "janus doctor"]),
        ({"CUDA_INJECTION64_PATH": "/other/tool.so"}, ["another tool", "CUDA_INJECTION64_PATH"]),
    ],
)
def test_one_line_says_what_is_wrong_and_the_program_runs_on(machine, variables, words):
    machine.variables |= variables
    store, result = machine.run("kernel name=k", "say hello", "exit 4", status=4)
    [warning] = warnings(store)
    assert all(word in warning for word in words), warning
    assert words[0] in " ".join(result.stderr.split())
    assert result.stdout == "hello\n"


def test_cupti_is_left_alone_after_it_fails(machine):
    store, _ = machine.run("kernel name=before", "flush", "fatal", "kernel name=after")
    assert names_of(store, store.events().only(Kind.KERNEL)) == ["before"]
    [warning] = warnings(store)
    assert "out of device memory" in warning
    assert len(store.undelivered())
    assert not len(store.open_events())


def test_no_cupti_leaves_it_unloaded(machine):
    store, result = machine.run("which", options=["--no-cupti"])
    assert result.stdout == "none\n"
    assert not warnings(store)


def test_devices_are_described_by_the_driver(machine):
    machine.variables["STANDIN_GPUS"] = "b1:b1:90:0,5c:b0:90:0,e0:e0:121:1"
    store, _ = machine.run(*(f"kernel device={ordinal} name=k" for ordinal in range(3)))
    whole, sliced, integrated = sorted(store.catalog.devices, key=lambda device: device.index)
    assert (whole.key, sliced.key) == (uuid("b1"), uuid("5c", "MIG"))
    assert integrated.properties["unified_memory"]
    # The stand-in answers most attributes with their own number in cuda.h.
    assert whole.properties == {
        "uuid": uuid("b1"),
        "memory_bytes": 80 << 30,
        "compute_capability": [9, 0],
        "unified_memory": False,
        "warp_size": 10,
        "sm_count": 16,
        "max_threads_per_sm": 39,
        "shared_bytes_per_sm": 81,
        "registers_per_sm": 82,
        "max_blocks_per_sm": 106,
    }


def test_the_adapter_exports_only_its_entry_points_and_links_nothing_of_nvidias():
    def show(*command):
        return subprocess.check_output([*command, agent_path("libjanus_cupti.so")], text=True)

    verbs = "start", "start_if_in_use", "stop", "step_aside", "come_back"
    switches = {f"janus_cupti_{verb}" for verb in verbs}
    exported = show("nm", "-D", "--defined-only", "--format=just-symbols").split()
    assert set(exported) == {"InitializeInjection", *switches}
    assert "libcu" not in show(need("readelf"), "--dynamic")


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_many_threads_are_clean_under_the_sanitizers(built, tmp_path, sanitizer):
    flags = (f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all")
    folder = built / sanitizer
    machine = Machine(built, tmp_path)
    machine.libraries = [building.driver(folder, *flags).parent]
    machine.variables = {
        "JANUS_CUPTI": building.cupti(folder, "13.0", *flags),
        "CUDA_INJECTION64_PATH": building.adapter(folder, ROOT / "agents", *flags),
    }
    script = [
        "threads thread=6 count=3000 stream=20 name=k",
        "stream",
        "record stream=20 event=64",
        "wait stream=21 event=64",
        "allocate kind=3 bytes=64 address=64",
        f"overhead kind={6 << 16}",
        "kernel endless=1 name=k",
        "threads thread=6 count=3000 stream=20 untimed=1 name=untimed",
        "finish",
        "adapter step_aside",
        "adapter come_back",
        "threads thread=6 count=3000 stream=20 device=1 name=k",
    ]
    # Older sanitizer runtimes cannot cope with newer kernels' address randomisation.
    command = ["setarch", platform.machine(), "-R", building.player(folder, *flags)]
    store, result = record(
        tmp_path, *command, options=["--no-cupti"], input="\n".join(script), env=machine.environment
    )
    assert "Sanitizer" not in result.stderr
    assert len(store.events().only(Kind.KERNEL)) == 36_001
    assert len(store.events().only(Kind.LAUNCH)) == 54_001
