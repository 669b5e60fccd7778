"""Gauges, through the real bindings and collector, from a stand-in libnvidia-ml."""

import os
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import psutil
import pytest

from janusmon.capture import sockets
from janusmon.model.events import Kind
from janusmon.session.live import LiveSession
from tests.cuda.machine import uuid, warnings
from tests.support.commands import JANUS, analyze, wait_for

MIB = 1 << 20
ALL_ONES = 2**64 - 1
PLAIN = {
    "uuid": uuid("a0"),
    "name": "Plain GPU",
    "capability": "8 0",
    "utilization": "40 10",
    "memory": "1000 300 50",
    "celsius": 55,
    "limit_milliwatts": 300_000,
    "rx_kb": 5,
}


def gauges(store):
    """The latest value of each gauge, by the key of its device."""
    catalog, found = store.catalog, {}
    events = store.events(kinds=[Kind.GAUGE]).by_start()
    for lane, name, value in zip(events.lane, events.name, events.sample.tolist(), strict=True):
        if (device := catalog.lanes[lane].device) is not None:
            found.setdefault(catalog.devices[device].key, {})[catalog.names[name]] = value
    return found


def until_gauge(running, name, key=PLAIN["uuid"]):
    running.until(lambda: name in gauges(running.store).get(key, {}))
    return gauges(running.store)[key]


def answers_of(gpu):
    """What NVML answered, from a <gpu> or <mig_device> of `nvidia-smi -q -x`."""

    def numbers(scale, *paths):
        texts = [gpu.findtext(path, "N/A").split()[0] for path in paths]
        return "!3" if "N/A" in texts else " ".join(str(round(float(x) * scale)) for x in texts)

    memory = [f"fb_memory_usage/{part}" for part in ("total", "used", "reserved")]
    return {
        "uuid": gpu.findtext("uuid"),
        "name": gpu.findtext("product_name"),
        "mig": "1 1" if gpu.findtext("mig_mode/current_mig") == "Enabled" else "!3",
        "memory": numbers(MIB, *memory),
        "utilization": numbers(1, "utilization/gpu_util", "utilization/memory_util"),
        "milliwatts": numbers(1000, "gpu_power_readings/power_draw"),
        "limit_milliwatts": numbers(1000, "gpu_power_readings/current_power_limit"),
        "celsius": numbers(1, "temperature/gpu_temp"),
        "sm_mhz": numbers(1, "clocks/sm_clock"),
        "memory_mhz": numbers(1, "clocks/mem_clock"),
        "max_sm_mhz": numbers(1, "max_clocks/sm_clock"),
        "rx_kb": numbers(1, "pci/rx_util"),
        "tx_kb": numbers(1, "pci/tx_util"),
    }


def test_a_real_gpus_answers_read_as_nvidia_smi_prints_them(machine, traces):
    gpu = answers_of(ElementTree.parse(traces / "nvidia-smi/rtx3080.xml").find("gpu"))
    machine.set_gpus(gpu | {"reasons": 1})
    with machine.start() as running:
        assert until_gauge(running, "power_limit_watts", gpu["uuid"]) == {
            "utilization_percent": 0,
            "memory_activity_percent": 37,
            "memory_used_bytes": 1128 * MIB,
            "memory_total_bytes": 10240 * MIB,
            "power_watts": 22.8,
            "power_limit_watts": 336,
            "temperature_celsius": 31,
            "sm_clock_mhz": 210,
            "sm_clock_max_mhz": 2100,
            "memory_clock_mhz": 405,
            "throttle_bits": 1,
            "pcie_rx_bytes_per_s": 6_000_000,
            "pcie_tx_bytes_per_s": 1_000_000,
        }
        assert [device.name for device in running.store.catalog.devices] == [gpu["name"]]


def test_under_mig_utilisation_is_unknown_and_busy_time_comes_from_kernels(machine, traces):
    real = ElementTree.parse(traces / "nvidia-smi/a100-mig.xml").find("gpu")
    slices = [
        answers_of(each) | {"uuid": uuid(f"5{number}", "MIG")}
        for number, each in enumerate(real.iter("mig_device"))
    ]
    machine.set_gpus(answers_of(real) | {"slices": slices})
    machine.variables["STANDIN_GPUS"] = "52:a0:80:0"
    with machine.start() as running:
        running.do("kernel start=0 ns=7000 name=k")
        own = until_gauge(running, "sm_clock_mhz", uuid("52", "MIG"))
        assert (own["memory_used_bytes"], own["memory_total_bytes"]) == (12 * MIB, 19968 * MIB)
        everything = gauges(running.store)
        assert everything[real.findtext("uuid")]["power_watts"] == 67
        assert not any("utilization_percent" in each for each in everything.values())
        assert len(running.store.catalog.devices) == 5
        assert any("MIG" in notice.text for notice in running.store.notices)
        running.end()
    [device] = [each for each in analyze(machine.recording)["devices"] if each["busy_ns"]]
    assert (device["device"], device["busy_ns"]) == (0, 7000)


def test_unified_memory_is_the_systems_and_has_no_pcie_figures(machine):
    machine.set_gpus(PLAIN | {"name": "NVIDIA GB10", "memory": "!3"})
    with machine.start() as running:
        found = until_gauge(running, "power_limit_watts")
        assert found["memory_total_bytes"] == psutil.virtual_memory().total
        assert "pcie_rx_bytes_per_s" not in found
        assert running.store.catalog.devices[0].properties["unified_memory"]


def test_an_undecodable_name_and_unavailable_sizes_cost_only_themselves(machine):
    odd = PLAIN | {"name": "\udcf8\udc95\udca0", "memory": f"1000 {ALL_ONES} 0"}
    machine.set_gpus(odd)
    with machine.start() as running:
        machine.set_gpus(odd | {"processes": f"{running.pid} {ALL_ONES}", "tx_kb": 1})
        found = until_gauge(running, "pcie_tx_bytes_per_s")
        assert (found["utilization_percent"], found["memory_total_bytes"]) == (40, 1000)
        assert not {"memory_used_bytes", "process_memory_bytes"} & found.keys()
        assert running.store.catalog.devices[0].name is None
        assert not warnings(running.store)


def test_the_programs_memory_is_its_own_and_unknown_behind_host_pids(machine):
    beyond_any_pid = (1 << 22) + 1
    machine.set_gpus(PLAIN | {"processes": f"{beyond_any_pid} 900"})
    with machine.start() as running:
        assert "process_memory_bytes" not in until_gauge(running, "power_limit_watts")
        running.until(lambda: any("container" in each.text for each in running.store.notices))
        machine.set_gpus(PLAIN | {"processes": f"{running.pid} 200 {os.getpid()} 900"})
        assert until_gauge(running, "process_memory_bytes")["process_memory_bytes"] == 200


@pytest.mark.parametrize(("error", "words"), [(18, "Reboot"), (9, "modprobe"), (999, "nvidia-smi")])
def test_a_driver_that_does_not_start_is_one_line_and_kernels_go_on(machine, error, words):
    machine.set_gpus(PLAIN, init=f"!{error}")
    with machine.start() as running:
        running.do("kernel name=k")
        [warning] = running.until(lambda: warnings(running.store))
        assert words in warning
        running.until(lambda: len(running.store.events().only(Kind.KERNEL)))
        assert running.end() == 0


def test_an_old_driver_answers_through_its_older_functions(machine):
    machine.set_gpus(PLAIN | {"reasons": 4}, old=True)
    with machine.start("--gpm") as running:
        found = until_gauge(running, "power_limit_watts")
        assert (found["throttle_bits"], found["memory_used_bytes"]) == (4, 350)
        [warning] = running.until(lambda: warnings(running.store))
        assert "--gpm needs Hopper" in warning


def test_gauges_and_kernels_join_by_uuid_when_devices_are_reordered(machine):
    gpus = [PLAIN | {"uuid": uuid(f"a{n}"), "celsius": 50 + n} for n in range(3)]
    machine.set_gpus(*gpus)
    machine.variables |= {"CUDA_VISIBLE_DEVICES": "2,1", "STANDIN_GPUS": "a2:a2:80:0,a1:a1:80:0"}
    with machine.start() as running:
        until_gauge(running, "temperature_celsius")
        running.do("kernel device=0 name=first", "kernel device=1 name=second")
        running.until(lambda: len(running.store.events().only(Kind.KERNEL)) == 2)
        catalog, found = running.store.catalog, gauges(running.store)
        celsius = {each.index: found[each.key]["temperature_celsius"] for each in catalog.devices}
        assert celsius == {0: 52, 1: 51, "smi:0": 50}
        kernels = running.store.events().only(Kind.KERNEL).by_start()
        keys = [catalog.devices[catalog.lanes[lane].device].key for lane in kernels.lane]
        assert keys == [uuid("a2"), uuid("a1")]


def test_a_gpu_that_is_lost_is_named_and_the_others_go_on(machine):
    other = PLAIN | {"uuid": uuid("a1")}
    machine.set_gpus(PLAIN, other)
    with machine.start() as running:
        until_gauge(running, "temperature_celsius")
        machine.set_gpus(PLAIN | {"lost": 1}, other | {"sm_mhz": 900})
        until_gauge(running, "sm_clock_mhz", uuid("a1"))
        [warning] = running.until(lambda: warnings(running.store))
        assert warning.startswith("GPU 0 (Plain GPU) is lost")


@pytest.mark.parametrize("options", [["--gpm"], []])
def test_nvlink_is_a_rate_and_activity_is_opt_in(machine, options):
    machine.set_gpus(PLAIN | {"link_rx": 1e6, "link_tx": 0, "activity": "81.5 42 17"})
    with machine.start(*options) as running:
        until_gauge(running, "sm_active_percent" if options else "temperature_celsius")
        found = until_gauge(running, "nvlink_rx_bytes_per_s")
        assert found["nvlink_rx_bytes_per_s"] == pytest.approx(1.024e9, rel=0.4)
        assert found["nvlink_tx_bytes_per_s"] == 0
        activity = [found.get(f"{unit}_active_percent") for unit in ("sm", "tensor", "dram")]
        assert activity == ([81.5, 42, 17] if options else [None] * 3)


def test_attaching_to_a_foreign_process_shows_gauges_and_says_why_no_kernels(machine):
    waits = [sys.executable, "-c", "input()"]
    with subprocess.Popen(waits, stdin=subprocess.PIPE) as foreign:
        machine.set_gpus(PLAIN | {"processes": f"{foreign.pid} 123"})
        attach = [*JANUS, "attach", str(foreign.pid)]
        with subprocess.Popen(attach, env=machine.environment, stdout=subprocess.DEVNULL):
            try:
                with closing(LiveSession(*wait_for(sockets.live_runs))) as session:

                    def own_bytes():
                        session.poll()
                        found = gauges(session.store).get(PLAIN["uuid"], {})
                        return found.get("process_memory_bytes")

                    assert wait_for(own_bytes) == 123
                    [warning] = warnings(session.store)
                    assert "no kernels" in warning
            finally:
                foreign.communicate(b"\n")
