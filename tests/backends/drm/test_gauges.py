"""Cards that are laid out as the kernel's documentation says, and not as any that we have."""

import struct
from pathlib import Path

import pytest

from janusmon.backends import backends
from janusmon.backends.drm import cards
from tests.support.cards import Kernel, metrics_table, sensors, write

MIB = 1 << 20


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    return Kernel(tmp_path, monkeypatch)


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are read."""
    names = []

    def watched(path, *arguments):
        names.append(Path(path).name)
        return open(path, *arguments)

    monkeypatch.setattr(cards, "open", watched, raising=False)
    return names


def test_only_whole_cards_of_the_drivers_are_listed(kernel):
    for number, driver in enumerate(["xe", "amdgpu", "nouveau", "i915"]):
        kernel.card(number, driver)
    write(kernel.sys, {"class/drm/card9/device/uevent": "MODALIAS=platform:amdgpu_xcp_0"})
    assert [card.pci for card in cards.cards(["amdgpu"])] == ["0000:10:00.0"]
    assert [card.folder.name for card in cards.cards(["i915", "xe"])] == ["card0", "card3"]


def test_with_no_card_no_sampler_is_started(kernel):
    kernel.card(0, "nouveau")
    assert [each.name for each in backends() if each.samplers({})] == ["cuda"]


def test_a_card_is_named_from_the_list_of_pci_ids(tmp_path, monkeypatch):
    entries = (
        "1002  AMD\n\t73a0  Navi 2 [Radeon 1]\n\t\t1002 73bf  Sub\n# x\n\t73bf  Navi\n8086  Intel"
    )
    write(tmp_path, {"pci.ids": entries + "\n\t7550  Other"})
    monkeypatch.setattr(cards, "_PCI_LISTS", [tmp_path / "absent", tmp_path / "pci.ids"])
    names = [cards.model_name(f"1002:{model}", "AMD") for model in ("73a0", "73bf", "7550")]
    assert names == ["AMD Radeon 1", "AMD Navi", "AMD 1002:7550"]


@pytest.mark.parametrize("driver", ["amdgpu", "i915", "xe"])
@pytest.mark.parametrize("content", [b"", b"N/A\n", b"\xff\xfe", b"18446744073709551615\n", None])
def test_what_cannot_be_read_is_unknown(kernel, driver, content):
    names = ["gpu_busy_percent", "mem_info_vram_used", "pp_dpm_sclk", "gpu_metrics"]
    names += ["tile0/gt0/freq0/act_freq", "tile0/gt0/freq0/throttle/status"]
    names += sensors(power1_average=0, power1_cap=0, energy1_input=0, temp1_input=0)
    files = {f"{name}/fails" if content is None else name: content or b"" for name in names}
    kernel.card(0, driver, files | sensors(temp1_label="edge"))
    sampler = kernel.sampler()
    assert kernel.sample(sampler) == kernel.sample(sampler) == {}


def instinct_table(minor, cycles, power, heat):
    counts = cycles, 0, power, heat, 0, 0
    if minor < 9:
        return metrics_table(
            (1, minor), 400, (14, "H", 31), (32 if minor == 6 else 40, "6I", *counts)
        )
    entries = [(2, 5, "H", [31]), (6, 7, "Q", [1]), (2, 40, "3H", [1, 2, 3])]
    entries += [(4, number, "I", [count]) for number, count in enumerate(counts, 9)]
    body = b"".join(
        struct.pack(f"<Q{shape}", kind << 20 | number << 10 | len(values), *values)
        for kind, number, shape, values in entries
    )
    return struct.pack("<HBBi", 8 + len(body), 1, 9, len(entries)) + body


@pytest.mark.parametrize("minor", [6, 7, 8, 9])
def test_an_instinct_has_other_sensors_and_counts_its_throttling(kernel, minor):
    files = sensors(power1_input=612_000_000, temp2_label="junction", temp2_input=71_000)
    files |= {"pp_dpm_sclk": "S: 95Mhz\n0: 500Mhz\n1: 1800Mhz *\n2: 2100Mhz"}
    device = kernel.card(1, "amdgpu", files | {"gpu_metrics": instinct_table(minor, 1000, 700, 50)})
    sampler = kernel.sampler()
    assert kernel.sample(sampler)["card1"] == {
        "memory_activity_percent": 31,
        "power_watts": 612,
        "temperature_celsius": 71,
        "hotspot_celsius": 71,
        "sm_clock_mhz": 1800,
        "sm_clock_max_mhz": 2100,
    }
    for counts, bits in [((2000, 710, 50), 0), ((3000, 1500, 50), 0x4), ((4000, 1500, 900), 0x20)]:
        write(device, {"gpu_metrics": instinct_table(minor, *counts)})
        assert kernel.sample(sampler)["card1"]["throttle_bits"] == bits


@pytest.mark.parametrize(
    "table", [metrics_table((1, 12), 200, (4, "196B", *[1] * 196)), instinct_table(9, 1, 1, 1)[:-1]]
)
def test_a_table_that_is_not_understood_is_not_guessed_at(kernel, table):
    kernel.card(0, "amdgpu", {"gpu_metrics": table})
    assert kernel.sample(kernel.sampler()) == {}


@pytest.mark.parametrize(
    ("bit", "busy", "watts", "celsius", "expected"),
    [
        (36, 2, 30, 54, 0),
        (36, 99, 200, 54, 0),
        (36, 99, 200, 105, 0x20),
        (0, 99, 120, 60, 0),
        (0, 99, 298, 60, 0x04),
        (16, 99, 298, 60, 0x08),
    ],
)
def test_a_radeons_throttle_bit_needs_a_gauge_that_agrees(
    kernel, bit, busy, watts, celsius, expected
):
    files = sensors(power1_average=watts * 10**6, power1_cap=300 * 10**6)
    files |= sensors(temp2_label="junction", temp2_input=celsius * 1000)
    table = metrics_table((1, 3), 120, (112, "Q", 1 << bit))
    kernel.card(0, "amdgpu", files | {"gpu_metrics": table, "gpu_busy_percent": busy})
    assert kernel.sample(kernel.sampler())["card0"]["throttle_bits"] == expected


@pytest.mark.parametrize(
    ("driver", "status", "reason"),
    [
        ("xe", "tile0/gt0/freq0/throttle/status", "tile0/gt0/freq0/throttle/reason_"),
        ("i915", "drm/card0/gt/gt0/throttle_reason_status", "drm/card0/gt/gt0/throttle_reason_"),
    ],
)
@pytest.mark.parametrize(("why", "bits"), [("pl1", 0x04), ("prochot", 0x20), ("vr_tdc", 0x08)])
def test_intels_throttle_reasons_are_translated(kernel, driver, status, reason, why, bits):
    kernel.card(0, driver, {status: 1, reason + why: 1})
    assert kernel.sample(kernel.sampler())["card0"] == {"throttle_bits": bits}


def test_an_old_i915_has_its_clocks_beside_the_card(kernel):
    kernel.card(0, "i915", {"drm/card0/gt_act_freq_mhz": 350})
    assert kernel.sample(kernel.sampler())["card0"] == {"sm_clock_mhz": 350}


def test_intels_power_is_the_growth_of_the_counter_that_grows(kernel):
    device = kernel.card(0, "i915", {"hwmon/hwmon1/name": "i915_gt0"} | sensors(name="i915"))
    sampler = kernel.sampler()

    def watts(card_joules, package_joules, after_s):
        write(device, sensors(energy1_input=card_joules * 10**6))
        write(device, sensors(energy2_input=package_joules * 10**6))
        return kernel.sample(sampler, after_s=after_s)["card0"].get("power_watts")

    assert watts(1000, 500, 1) is None
    assert watts(1300, 700, 2) == 150
    assert watts(1300, 790, 1) == 90
    assert watts(1300, 790, 1) is None
    assert watts(9000, 9000, 600) is None
    assert watts(10, 10, 1) is None


def test_an_inherited_client_counts_once_and_the_busiest_engine_is_shown(kernel):
    kernel.card(0, "i915")
    sampler = kernel.sampler()

    def gauges(compute_ms):
        shared = {"engine_compute": f"{compute_ms * 10**6} ns", "engine_capacity_compute": 4}
        shared |= {"engine_copy": "5 ns", "resident_local0": "3 MiB", "resident_system0": "9 MiB"}
        for pid, descriptor in [(10, 3), (10, 4), (11, 3)]:
            kernel.open(pid, descriptor, 0, client=1, **shared)
        kernel.open(11, 5, 0, client=2, resident_local0="1024 KiB")
        kernel.open(99, 3, 0, client=3, resident_local0="7 MiB")
        return kernel.sample(sampler, 10, 11)["card0"]

    assert gauges(1000) == {"process_memory_bytes": 4 * MIB}
    assert [gauges(ms)["utilization_percent"] for ms in (3000, 2000, 3400)] == [50, 0, 10]
    assert "this program's" in sampler.notices[0].text


def test_xe_counts_cycles_and_an_integrated_gpu_holds_the_hosts_memory(kernel):
    kernel.card(0, "xe")
    sampler, memory = kernel.sampler(), {"resident_system": 5, "resident_gtt": "2 KiB"}
    for cycles, total in [(100, 5000), (700, 6000)]:
        kernel.open(10, 3, 0, 1, cycles_ccs=cycles, total_cycles_ccs=total, **memory)
        found = kernel.sample(sampler, 10)["card0"]
    assert found == {"utilization_percent": 60, "process_memory_bytes": 2053}


def test_once_the_program_uses_a_card_the_others_are_left_alone(kernel):
    for number in (1, 2):
        kernel.card(number, "amdgpu", {"gpu_busy_percent": 9})
    kernel.compute(99, 1, 7 * MIB)
    for partition in (0, 3):
        kernel.compute(10, 2, MIB, partition)
    kernel.compute(10, 1, 0)
    sampler = kernel.sampler()
    assert kernel.sample(sampler, 5).keys() == {"card1", "card2"}
    expected = {"utilization_percent": 9, "process_memory_bytes": 2 * MIB}
    assert kernel.sample(sampler, 10) == {"card2": expected}


@pytest.mark.parametrize("driver", ["amdgpu", "i915", "xe"])
@pytest.mark.parametrize("status", ["suspended", "suspending"])
def test_nothing_that_would_wake_a_card_is_read(kernel, opened, driver, status):
    device = kernel.card(0, driver, {"power/runtime_status": status} | sensors(temp1_label="pkg"))
    kernel.open(10, 3, 0, 1, resident_vram0=5)
    sampler = kernel.sampler()
    assert kernel.sample(sampler, 10) == {}
    assert [state.asleep for state in sampler.survey()] == [True]
    assert set(opened) == {"uevent", "runtime_status", "product_name"} | set(opened) & {"pci.ids"}
    write(device, {"power/runtime_status": "active"})
    assert kernel.sample(sampler, 10) == {"card0": {"process_memory_bytes": 5}}


@pytest.mark.parametrize(
    ("screen", "busy", "reads"), [("disabled", 0, 2), ("enabled", 0, 9), ("disabled", 4, 9)]
)
@pytest.mark.parametrize("surveyed", [False, True])
def test_an_idle_card_is_given_time_to_fall_asleep(kernel, opened, screen, busy, reads, surveyed):
    power = {"power/control": "auto", "power/autosuspend_delay_ms": 5000}
    kernel.card(
        0, "amdgpu", power | {"gpu_busy_percent": busy, "drm/card0/card0-DP-1/enabled": screen}
    )
    sampler = kernel.sampler()
    if surveyed:
        sampler.survey()
        opened.clear()
    for _ in range(9):
        kernel.now_s += 1
        assert sampler.survey() if surveyed else sampler.sample([]) is not None
    assert opened.count("gpu_busy_percent") == reads
