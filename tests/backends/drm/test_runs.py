"""Cards' gauges through the real `janus run`."""

import json
import os

import pytest

from benchmarks.support.building import compile_with_core
from janusmon.model.events import Kind
from tests.support.cards import Kernel
from tests.support.commands import analyze, record

CARDS = "amd-rx6900xt amd-rx9070 amd-phoenix intel-a380-i915 intel-b580 intel-tigerlake"
CLOCKS = {
    "core_clock_hz": "sm_clock_mhz",
    "core_clock_max_hz": "sm_clock_max_mhz",
    "memory_clock_hz": "memory_clock_mhz",
}


@pytest.mark.parametrize("card", CARDS.split())
def test_a_copy_of_a_real_card_gives_its_readings(traces, tmp_path, card):
    devices = traces.parent / "devices"
    if not devices.is_dir():
        pytest.skip("there is no folder of devices beside JANUS_TRACES")
    expected = json.loads((devices / "expected.json").read_text())[card]
    environment = os.environ | {"JANUS_SYSFS": str(devices / "sysfs" / card)}
    store, _ = record(tmp_path, "sleep", 1, env=environment)
    (device,) = store.catalog.devices
    for key in ("driver", "pci_id", "gpu_metrics_version"):
        assert device.properties.get(key) == expected.pop(key)
    assert device.properties["pci"] == expected.pop("pci_address")
    name = expected.pop("card")
    expected["throttle_bits"] = expected.pop("throttled")
    wanted = {
        CLOCKS.get(key, key): [value / 1e6 if key in CLOCKS else value] * 3
        for key, value in expected.items()
        if value is not None
    }
    rows = [row for row in analyze(tmp_path / "run.janus")["gauges"] if row["device"] == name]
    assert {row["name"]: [row["min"], row["mean"], row["max"]] for row in rows} == wanted


ADAPTER = r"""
#include <unistd.h>
#include "janus.h"

int main(void) {
    janus_metrics();
    for (int64_t index = 0; index < 2; index++) {
        int64_t facts[] = {index, janus_name("Its own name"), janus_name("uuid"),
                           janus_name("0000:20:00.0"), index ? 1 : JANUS_ABSENT};
        uint32_t keys = janus_name("index $name $uuid $pci partition");
        int64_t lane[] = {JANUS_LANE_STREAM, 1, janus_fields(JANUS_DEVICE, keys, facts, 5)};
        struct janus_event kernel = {.start_ns = janus_now(), .kind = JANUS_KERNEL};
        kernel.name = janus_name("k");
        kernel.lane = janus_fields(JANUS_LANE, janus_name("kind ident device"), lane, 3);
        kernel.end_ns = janus_now();
        janus_emit(&kernel);
    }
    sleep(2);
}
"""


def test_kernels_and_gauges_of_one_address_are_of_one_device(tmp_path, monkeypatch):
    kernel = Kernel(tmp_path, monkeypatch)
    for number in (1, 2):
        kernel.card(number, "amdgpu", {"gpu_busy_percent": 10 * number})
    (tmp_path / "adapter.c").write_text(ADAPTER)
    store, _ = record(tmp_path, compile_with_core(tmp_path / "adapter.c", tmp_path))
    report = analyze(tmp_path / "run.janus")
    busy = {x["device"]: x["mean"] for x in report["gauges"] if x["name"] == "utilization_percent"}
    assert busy == {"card1": 10, 0: 20}
    assert [(x["device"], x["name"]) for x in report["devices"]] == [
        (index, "Its own name") for index in (0, 1)
    ]
    assert len(store.events(kinds=[Kind.KERNEL])) == 2
