"""NVIDIA's GPUs in `janus top`, from the stand-in libnvidia-ml."""

import os

import pytest

from tests.cuda.machine import uuid
from tests.support.cards import write
from tests.support.commands import janus

GPU = {"uuid": uuid("a0"), "name": "Plain GPU", "utilization": "40 10", "celsius": 55}
GPU |= {"memory": "8000 2000 0"}


def top(machine):
    text = janus("top", env=machine.environment).stdout
    return [" ".join(line.split()) for line in text.splitlines()]


def test_gpus_slices_and_their_processes_are_listed(machine):
    pid, outside = os.getpid(), 1 << 23
    used = {"processes": f"{pid} 2000000000 {outside} 1000000000", "busiest": f"{pid} 35"}
    sliced = {"uuid": uuid("a1"), "name": "Sliced", "mig": "1 1"}
    piece = {"uuid": uuid("b0", "MIG"), "name": "Slice", "memory": "9000 3000 0"}
    machine.set_gpus(GPU | used, sliced | {"slices": [piece]})
    lines = top(machine)
    assert lines[1] == "GPU0 Plain GPU 40% 2.00/8.00 kB n/a 55°C n/a"
    assert lines[3].startswith("GPU1/0 Slice n/a 3.00/9.00 kB")
    assert any(f"{pid} " in line and "GPU0 35% 2.00 GB" in line for line in lines)
    assert any(f"{outside} n/a GPU0 n/a 1.00 GB" in x and "cannot be seen" in x for x in lines)


@pytest.mark.parametrize("status", ["suspended", "active"])
def test_nvml_is_not_started_for_a_gpu_that_is_asleep(machine, tmp_path, status):
    machine.set_gpus(GPU | {"utilization": "0 0"})
    machine.variables["JANUS_SYSFS"] = tmp_path
    files = {"power/runtime_status": status, "power/control": "auto", "uevent": "PCI_ID=10DE:FFFF"}
    write(tmp_path / "bus/pci/drivers/nvidia/0000:01:00.0", files)
    if status == "suspended":
        machine.variables["STANDIN_NVML"].unlink()  # so that any call crashes
    expected = "01:00.0 NVIDIA 10de:ffff asleep" if status == "suspended" else "GPU0 Plain GPU 0%"
    assert top(machine)[1].startswith(expected)
