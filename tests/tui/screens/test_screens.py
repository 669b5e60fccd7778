"""What each screen says of runs whose answers are known, and of real traces."""

import json

import pytest
from msgspec.structs import replace

from janusmon.model.events import Kind
from janusmon.model.facts import End, Notice
from janusmon.model.units import duration
from janusmon.session.files import open_files
from tests.support.programs import MS, Program, S
from tests.support.screens import User, add_gauges, train, training
from tests.support.warps import add_launch

SIZES = [(80, 24), (160, 45)]


@pytest.mark.parametrize("size", SIZES)
def test_the_overview_has_the_step_its_parts_the_finding_kernels_and_bandwidth(size):
    text = User(training(), size).text
    for part in ("Step 52.4 ms", "compute 20.4 ms", "copy 2.00 ms", "idle 30.0 ms", "= 52.4 ms"):
        assert part in text
    for part in ("host-starved", "load batch", "gemm", "240 ms", "4.00 GB/s", "1 cell = "):
        assert part in text


def test_a_healthy_run_has_no_bottleneck():
    run = Program()
    for _ in range(10):
        run.launch("gemm", 20 * MS)
    assert "No bottleneck found" in User(run.finish()).text


def test_a_run_with_no_device_work_says_why_and_shows_the_hosts_ranges():
    run = Program()
    run.host("parse", 30 * MS)
    user = User(run.finish())
    assert "No CUDA, OpenCL" in user.text
    assert "[parse" in user.row("main")
    assert "30.0 ms" in user.row("> parse")


@pytest.mark.parametrize(
    ("key", "metric"), [("1", "kernel_time"), ("5", "transfer_bw"), ("6", "warps"), ("8", "memory")]
)
def test_a_screen_names_the_metric_that_was_left_out(key, metric):
    run = Program()
    run.writer.describe(replace(run.writer.info, metrics=("ranges",)))
    assert f"--metrics left out {metric}" in User(run.finish()).press(key)


@pytest.mark.parametrize(
    ("end", "label"),
    [
        (End(exit_code=0), "ENDED exit 0"),
        (End(signal=9), "ENDED SIGKILL"),
        (End(cut=True), "CUT SHORT"),
    ],
)
def test_the_status_line_says_how_the_run_ended(end, label):
    assert label in User(Program().finish(end)).text.splitlines()[0]


def test_a_replay_is_labelled():
    run = Program()
    run.writer.describe(replace(run.writer.info, replay=True))
    assert "REPLAY" in User(run.finish()).text.splitlines()[0]


def test_warnings_come_first_and_every_notice_can_be_read():
    run = train(Program())
    for number in range(5):
        run.writer.notify(Notice(f"notice {number}", warning=number == 3))
    user = User(run.finish())
    assert "notice 3" in user.text.splitlines()[2]
    assert "shows all 5" in user.text
    assert all(f"notice {number}" in user.press("1", "!") for number in range(5))


def test_kernels_sort_filter_group_and_lead_to_the_longest_instance():
    run = train(Program())
    run.launch("relu", 7 * MS)
    user = User(run.finish())
    user.press("3")
    assert user.row(">").startswith("> gemm")
    user.press("<", "<", "<", "<")
    assert "▾calls" in user.text
    assert user.row("> ").startswith("> relu")
    assert "took 7.00 ms" in " ".join(user.press("enter").split())
    assert "gemm" in user.press("escape", "t") and user.row("> ").startswith("> forward")
    user.press("t")
    text = user.type("\\rel")
    assert "filter rel" in text.splitlines()[0]
    assert "gemm" not in text


def test_gaps_are_split_by_cause_and_lead_to_the_timeline():
    user = User(training())
    assert "Idle 30.0 ms, 57% of a step" in user.press("4")
    assert user.row(">").split()[1:5] == ["load", "batch", "host", "busy"]
    user.press("enter")
    assert "idle 30.0 ms" in user.row(">GPU0")


def test_copies_have_their_bandwidth_in_the_table_and_the_chart():
    user = User(training())
    user.press("5")
    assert user.row(">").split()[1:10] == [
        "HtoD",
        "pinned",
        "12",
        "96.0",
        "MB",
        "24.0",
        "ms",
        "4.00",
        "GB/s",
    ]
    assert user.row("┤").startswith("4.00 GB/s")


def test_memory_shows_the_peak_and_goes_to_it():
    run = train(Program())
    for at_ms, size_bytes in [(10, 10**9), (200, 2 * 10**9), (201, -2 * 10**9)]:
        run.add(Kind.MEMORY, run.stream(), "", S + at_ms * MS, S + at_ms * MS, value=size_bytes)
    user = User(run.finish())
    assert "peak 3.00 GB" in user.press("8")
    assert "1.00 GB" in user.row(">")
    user.press("enter")
    assert user.viewer.screen.view.cursor_ns == S + 200 * MS


def test_a_baseline_adds_changes_and_noise_is_a_tilde():
    user = User(training(gemm_ns=25 * MS), baseline=training())
    assert user.row("  gemm").endswith("+5.00 ms")
    assert user.row("  relu").endswith("~")
    assert "52.4 ms > 57.4 ms" in user.press("7")
    assert "--baseline FILE" in User(training()).press("7")


def gauges_only():
    run = Program()
    run.writer.describe(replace(run.writer.info, metrics=("device_util", "host")))
    run.writer.notify(Notice("No kernels: janus did not start this process."))
    memory = {"memory_used_bytes": 61e9, "memory_total_bytes": 80e9}
    power = {"power_watts": 412, "power_limit_watts": 700, "throttle_bits": 4}
    add_gauges(run, 0, utilization_percent=93, temperature_celsius=71, **memory, **power)
    add_gauges(run, 1, name="Partitioned", **memory)
    add_gauges(run, None, cpu_percent=180, rss_bytes=2e9)
    return run.finish()


@pytest.mark.parametrize("size", SIZES)
def test_a_run_of_gauges_opens_on_them_and_unknown_is_not_zero(size):
    user = User(gauges_only(), size)
    for figure in ("93%", "61.0/80.0 GB", "412/700 W", "71°C"):
        assert figure in user.row("GPU0")
    for part in ("did not start this", "throttled by its power cap", "Utilisation", "CPU 180%"):
        assert part in user.text
    assert user.row("GPU1").count("n/a") >= 3
    assert "0%" not in user.row("GPU1")
    assert "Utilisation" not in user.press("j")


def test_ranks_are_side_by_side_and_then_one_at_a_time(tmp_path):
    for rank in range(3):
        run = train(Program(tmp_path / f"{rank}.janus", rank, key=f"rank {rank}"))
        run.launch(f"only_on_{rank}", 30 * MS)
        run.finish()
    user = User(open_files([tmp_path]), (160, 45))
    assert all(f"r{rank} GPU0" in user.text and f"only_on_{rank}" in user.text for rank in range(3))
    for keys, rank in ((["tab", "j", "enter"], 1), (["r"], 2), (["R", "R"], 0)):
        text = user.press(*keys)
        assert f"rank {rank}" in text.splitlines()[0]
        assert [f"only_on_{each}" in text for each in range(3)] == [
            each == rank for each in range(3)
        ]
    assert "only_on_2" in user.type(":rank all")
    assert "no rank 7" in user.type(":rank 7")


def test_148_sms_fit_80x24_and_unfold_down_to_nested_sections():
    run = Program()
    add_launch(run, slow=lambda sm, block, warp: 3 if (sm, warp) == (17, 1) else 1)
    user = User(run.finish())
    assert "148 SMs, 1,184 warps, 100,640 sections" in user.press("2", "j", ".", "enter")
    bars = "".join(user.row(f" SM {first}-").split()[-1] for first in (0, 50, 100))
    assert (len(bars), bars.index("█"), bars.count("█")) == (148, 17, 1)
    assert user.row(">").startswith(">▾SM 17")
    assert user.row("   load").endswith("SM 17 b17 w1")
    text = user.press("tab", "j", "j", "enter", "enter", *"wwww")
    assert "\n>  ▾w1" in text
    assert "[tile" in text and "[load" in text


def test_a_real_warp_trace_opens_on_its_sms(traces):
    user = User(open_files([traces / "intra-kernel/gemm-per-warp.json.gz"]))
    assert "4 SMs, 32 warps, 12,352 sections" in user.text
    assert "nanoseconds" in user.text


@pytest.mark.parametrize("name", ["kineto/a100-nccl.json.gz", "kineto/h100-bert.json.gz"])
def test_the_top_kernel_of_a_real_trace_has_its_known_total(traces, name):
    expected = json.loads((traces / "expected.json").read_text())
    top = expected[name]["top_kernels"][0]
    user = User(open_files([traces / name]))
    user.press("3")
    *_, time, unit, _, calls = user.row("> ").split()
    assert (f"{time} {unit}", calls) == (duration(top["total_ns"]), f"{top['count']:,}")


@pytest.mark.parametrize(
    "name",
    [
        "kineto/cpu-only.json.gz",
        "kineto/mi250-toy.json.gz",
        "nsys/h100-2gpu.sqlite",
        "awkward/names-are-text.json",
    ],
)
def test_real_and_awkward_traces_draw_as_plain_text_on_every_screen(traces, name):
    user = User(open_files([traces / name]), (160, 45))
    for key in ["enter", *"1345678i!2j.fcej.", "enter"]:
        assert user.press(key).replace("\n", "").isprintable()


def test_a_gap_that_the_first_step_cuts_has_one_length_and_one_cause_everywhere():
    run = Program()
    for step in range(6):
        run.launch("gemm", 10 * MS)
        run.sync()
        run.host("log", (2 if step else 40) * MS)
        run.step()
        run.host("load", 5 * MS)
    user = User(run.finish())
    user.press("4")
    cause = user.row(" cause     host")
    assert user.row("> ").endswith("45.0 ms")
    assert "idle 45.0 ms" in user.press("enter")
    assert user.row(" cause     host") == cause
    assert "idle 45.0 ms" in user.press("j", "k", "l")
    assert user.row(" cause     host") == cause
