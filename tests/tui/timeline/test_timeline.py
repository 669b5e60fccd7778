"""Moving about in time, on runs whose every event is known."""

import numpy as np
import pytest

from janusmon.model.events import Event, Events, Kind, sample_bits
from janusmon.model.facts import Loss, Progress
from janusmon.store.busy import Grid
from janusmon.tui.snapshot import Snapshot
from janusmon.tui.timeline.plot import Plot
from janusmon.tui.timeline.rows import outline
from janusmon.tui.timeline.seek import Match, seek
from tests.support.programs import MS, US, Program, S
from tests.support.screens import User, train, training


@pytest.fixture
def user():
    user = User(training())
    user.press("2")
    return user


def device_row(store, grid):
    run = Snapshot.take(store)
    cells, figure, _ = Plot(run, grid, 0).draw(outline(run)[:1])[0]
    return "".join(cells.glyphs), figure


def kernels(*spans):
    run = Program()
    for start_ns, end_ns in spans:
        run.add(Kind.KERNEL, run.stream(), "k", start_ns, end_ns)
    return run


def test_blank_means_no_work_and_a_full_block_no_gap():
    run = kernels((0, MS), (MS, 2 * MS - 1), (3 * MS, 3 * MS + 1), (4 * MS + MS // 2, 5 * MS))
    assert device_row(run.finish(), Grid(0, MS, 5)) == ("█▇ ▁▄", "50%")


def test_overlapping_work_counts_once():
    run = kernels((0, MS // 2), (0, MS // 2), (MS, 2 * MS))
    assert device_row(run.finish(), Grid(0, MS, 2)) == ("▄█", "75%")


def test_lost_and_undelivered_time_is_not_idle():
    run = kernels((0, MS), (3 * MS, 4 * MS))
    run.writer.lose(Loss("dropped", 7, run.source, MS, 3 * MS))
    run.writer.progress(run.source, Progress(complete_until_ns=4 * MS))
    run.writer.reach(6 * MS - 1)
    store = run.finish()
    assert device_row(store, Grid(0, MS, 7)) == ("█╳╳█░░ ", "100%")
    assert "lost 7" in User(store).text


def test_the_label_of_unfinished_work_shows_that_it_is_cut():
    run = kernels((0, MS))
    stuck = Event(MS, MS, Kind.KERNEL, run.stream(), run.catalog.name("stuck"))
    run.writer.progress(run.source, Progress(open=(stuck,)))
    run.writer.reach(S)
    seen = Snapshot.take(run.finish())

    def stream_row(cells):
        return "".join(Plot(seen, Grid(MS, MS, cells), 0).draw(outline(seen))[1].cells.glyphs)

    assert stream_row(23) == "░ stuck: not finished ░"
    assert stream_row(17) == "░ stuck: not f… ░"


def test_work_that_never_ends_is_named_and_found():
    run = train(Program(), steps=4)
    stuck = Event(run.now, run.now, Kind.KERNEL, run.stream(), run.catalog.name("stuck"))
    run.writer.progress(run.source, Progress(open=(stuck,)))
    run.writer.reach(run.now + 20 * S)
    user = User(run.finish())
    assert "hang" in user.row(">")
    assert "not finished after 20.0 s" in user.press("enter")
    assert "stuck: not finished" in user.row("s7")


def test_enter_on_a_finding_shows_its_gap_and_the_hosts_stack():
    user = User(training())
    assert "host-starved" in user.row(">")
    user.press("enter")
    assert "idle 30.0 ms" in user.row(">GPU0")
    assert "[load batch" in user.row(" main")
    assert user.row(" host  ").split() == ["host", "load", "batch"]
    assert "Where the time goes" in user.press("escape")


def test_stepping_visits_each_event_of_the_lane_in_order(user):
    user.press("j")
    titles = []
    for key in "....,,":
        user.press(key)
        titles.append(user.text.splitlines()[-6].split()[1])
    assert titles == ["Memcpy", "gemm", "relu", "Memcpy", "relu", "gemm"]
    assert "No earlier event" in user.press(",", ",")


def test_c_goes_from_a_kernel_to_its_launch_and_back(user):
    user.type("/gemm")
    kernel = user.viewer.screen.selection.event
    user.press("c")
    launch = user.viewer.screen.selection.event
    assert (launch.kind, launch.corr) == (Kind.LAUNCH, kernel.corr)
    assert user.row(">").startswith("> api")
    assert "forward" in user.row(" host  ")
    user.press("c")
    assert user.viewer.screen.selection.event == kernel


def test_zoom_keeps_the_cursor_and_round_cells_and_ctrl_o_undoes_a_jump(user):
    timeline = user.viewer.screen
    user.type(":0.25s")
    for key in "wwwwwwss":
        user.press(key)
        grid = timeline.view.grid
        assert timeline.view.cursor_ns == S + 250 * MS
        assert 0 <= timeline.view.cursor < grid.cells
        assert str(grid.cell_ns).rstrip("0") in "125"
        assert grid.start_ns % grid.cell_ns == 0
    before = timeline.view
    user.press("e")
    assert timeline.view != before
    user.press("ctrl+o")
    assert timeline.view == before


def test_step_keys_and_the_step_command_agree(user):
    assert "Step 5: 52.4 ms" in user.type(":step 5")
    assert "Step 7: " in user.press("]", "]")
    assert "Step 6: " in user.press("[")
    assert "the complete ones are 0 to 11" in user.type(":step 99")
    assert "Unknown command" in user.type(":jump")


def test_e_takes_gaps_longest_first():
    run = Program()
    for idle_ms in (0, 5, 40, 20):
        run.host(f"wait_{idle_ms}ms", idle_ms * MS)
        run.launch(f"k{idle_ms}", 2 * MS)
        run.sync()
    user = User(run.finish())
    assert "Gap 1 of 3: idle 40.0 ms" in user.press("e")
    assert "Gap 2 of 3: idle 20.0 ms" in user.press("e")
    assert "wait_20ms" in user.row(" host  ")
    assert "Gap 1 of 3" in user.press("E")


def test_a_gap_is_not_blamed_on_the_host_when_work_was_queued():
    run = Program()
    run.launch("first", MS)
    run.launch("second", MS, not_before=S + 50 * MS)
    run.host("unrelated", 60 * MS)
    text = User(run.finish()).press("e")
    assert "queued, not running" in text
    assert " host " not in text


def test_a_marked_range_is_what_the_tables_cover(user):
    user.type(":step 5")
    assert "marked" in user.press("m").splitlines()[0]
    user.press("3")
    assert user.row("> gemm").split()[-4:] == ["20.0", "ms", "98%", "1"]
    user.press("escape")
    assert user.row("> gemm").split()[-4:] == ["240", "ms", "98%", "12"]


def test_two_cursor_points_mark_the_cells_between_them(user):
    user.press("m", "l", "l", "m")
    assert user.state.marked.duration_ns == 3 * user.viewer.screen.view.grid.cell_ns


def test_a_search_hit_is_underlined_however_short(user):
    user.type("/RELU")
    stream = next(line for line in user.lines if "s7" in "".join(span.text for span in line))
    assert sum(span.cells for span in stream if "underline" in span.ink) in range(12, 25)
    assert "Nothing here matches nope" in user.type("/nope")


def test_labels_stay_in_their_boxes_even_with_wide_characters():
    run = Program()
    for name in ("卷积" * 40, "b" * 80):
        run.launch(name, 10 * MS)
    user = User(run.finish())
    user.press("2")
    first, second = user.row("s7").split("[")[1:]
    assert set(first.partition("]")[0]) <= set("卷积─")
    assert set(second.partition("]")[0]) == {"b", "…"}


def test_a_deep_stack_that_spans_the_screen_is_folded():
    run = train(Program())
    for depth in range(30):
        run.add(Kind.FRAME, run.thread(), f"frame_{depth}", depth, run.now + S - depth)
    user = User(run.finish())
    assert "[load batch" in user.press("enter")
    assert "<frame_28" in user.row("28 up")


def test_a_counter_keeps_its_value_between_samples():
    run = train(Program())
    run.add(Kind.COUNTER, run.thread(), "loss", S, S, value=int(sample_bits(0.25)))
    user = User(run.finish())
    user.press("enter")
    assert user.row(" loss").endswith("0.25")


def test_a_selected_kernel_does_not_turn_the_devices_bars_into_a_gap(user):
    user.type("/gemm")
    user.press("f")
    assert "█" in user.row(">GPU0")
    assert not any("badge" in x.ink for line in user.lines for x in line if "█" in x.text)


def test_a_tensor_is_shown_with_its_statistics():
    run = train(Program(), steps=2)
    attrs = {"shape": [32, 10], "dtype": "float32", "min": -1.5, "max": 2.0, "nan_count": 3}
    run.add(Kind.TENSOR, run.thread(), "logits", S + 60 * MS, S + 60 * MS, attrs)
    user = User(run.finish())
    text = user.type("/logits")
    assert "◆NaN logits" in user.row("marks")
    assert "shape 32×10, dtype float32" in text
    assert "min -1.5, max 2, nan count 3" in text


def test_enter_on_an_event_shows_its_whole_name():
    run, name = Program(), "void ns::k<" + "Argument, " * 40 + "Last>(int)"
    run.launch(name, MS)
    assert "Last>(int)" in User(run.finish()).press("2", "j", ".", "enter")


def test_seeking_across_blocks_agrees_with_a_sorted_list():
    run, chance = Program(), np.random.default_rng(1)
    starts_ns = np.sort(chance.integers(0, 10 * S, 400_000))
    lanes = np.where(chance.random(len(starts_ns)) < 0.0001, run.stream(9), run.stream())
    run.writer.add(Events.of(starts_ns, end_ns=starts_ns + US, kind=Kind.KERNEL, lane=lanes))
    store, rare = run.finish(), Match((Kind.KERNEL,), [run.stream(9)])
    expected = starts_ns[lanes == run.stream(9)].tolist()
    for forward, origin in ((True, 0), (False, 11 * S)):
        found = []
        while origin := seek(store, rare, origin, forward):
            found.append(origin.start_ns)
        assert found == (expected if forward else expected[::-1])
