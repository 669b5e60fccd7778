"""The Steps screen, and what the other screens say of the ledger."""

import pytest

from janusmon.analysis.steps.filling import filled_ledger
from janusmon.model.events import Kind
from janusmon.recording.files import FileMedium
from janusmon.session import watch
from janusmon.session.files import open_files
from janusmon.store.store import Store
from janusmon.tui import background
from janusmon.tui.draw.charts import AXIS
from janusmon.tui.palette import Palette
from janusmon.tui.theme import load_theme
from tests.support.programs import MS, Program, S
from tests.support.screens import User, train, training
from tests.support.training import Training


def planted(steps, ranks=1):
    run = Training(steps, ranks).pause("torch.save", range(99, steps, 100), 300 * MS, ranks - 1)
    return run.pause("reindex", [437], 2 * S).slow(range(620, 690), 1.5)


@pytest.fixture(scope="module")
def store():
    return planted(1200).store()


class Growing(Program):
    def __init__(self):
        super().__init__()
        self.file.flush()
        self.store = Store()
        self.store.live = True
        self.store.add(FileMedium(self.file))

    def arrive(self):
        self.writer.reach(self.now)
        self.writer.flush()
        self.file.flush()
        self.store.advance()

    def show(self, user):
        self.arrive()
        user.viewer.refresh()
        return user.text


def test_each_outlier_is_marked_over_its_own_steps_and_named(store):
    user = User(store, (100, 30))
    assert "bar: mean of 15" in user.press("9")
    marks = user.row("CCCC")[AXIS:]
    assert marks.index("B") == 437 // 15
    assert {at for at, x in enumerate(marks) if x == "C"} == {*range(620 // 15, 690 // 15)}
    assert {at for at, x in enumerate(marks) if x == "A"} == {n // 15 for n in range(99, 1200, 100)}
    assert all(name in user.row("┌") for name in ("checkpoint", "reindex", "slow stretch (gemm)"))
    assert user.row(" B Step 437").split()[-3:] == ["2.00", "s", "7%"]


def test_one_stall_shows_above_the_checkpoints_that_share_every_bar():
    run = Training(20_000, layers=1, layer_ns=20 * MS).pause("reindex", [7001], 3 * S)
    user = User(run.pause("torch.save", range(99, 20_000, 100), S).store())
    assert "bar: mean of 300" in user.press("9")
    assert user.row("AAAA")[AXIS:] == "A" * 23 + "B" + "A" * 43
    assert user.row("3.02 s ┤")[AXIS:] == "▃" * 23 + "█" + "▃" * 43


def test_a_bar_is_stacked_in_eighths_with_colour_and_in_glyphs_without():
    user = User(training())
    user.press("9")
    lines = user.lines[4:16]  # 12 rows up to 60 ms, of 20.4 ms compute, 2 ms copy and 30 ms idle
    theme, column = load_theme("dark"), AXIS + 16

    def cells(coloured):
        strips = [Palette(theme, coloured, False).strip(line) for line in reversed(lines)]
        return [next(iter(strip.crop(column, column + 1))) for strip in strips]

    assert "".join(cell.text for cell in cells(False)) == "████·······" + " "
    assert "".join(cell.text for cell in cells(True)) == "████▃█████▄" + " "
    assert [cell.style.color.name for cell in cells(True)[3:6]] == [
        theme.compute,
        theme.copy,
        theme.idle,
    ]


@pytest.mark.parametrize(
    ("keys", "step"),
    [
        ("j", 437),
        ("jj", 655),
        ("jjk", 437),
        ("g]]", 2),
        ("G[", "1,198"),
        ("ge", 437),
        ("gllll", 99),
        ("gj.", 199),
        ("jwwwwwl", 438),
        ("jwwwwwd0", 454),
    ],
)
def test_keys_lead_to_one_step(store, keys, step):
    assert f"─ Step {step}: " in User(store).press("9", *keys)


def test_enter_draws_the_step_above_a_usual_one_at_the_same_scale(store):
    user = User(store, (100, 30))
    user.press("9", "j", "j", "enter")
    slow, usual = (line for line in user.text.splitlines() if "s7 comp" in line)
    assert "Step 655: 30.0 ms" in user.text
    assert "[step 690: 20.0 ms" in user.row("Usual")
    start = user.row("[step 655").index("[step 655")
    assert abs(usual.index("[") - start) <= 1
    assert usual.count("[gemm") == 4
    assert (len(usual) - start) * 1.5 == pytest.approx(
        user.row("[step 655").index("]", start) - start, abs=3
    )
    assert slow.count("[gemm") >= 4
    assert "Usual" in user.press("w")
    assert "Usual" not in user.type(":step 3")
    assert "─ Step 655: " in user.press("escape")


def test_of_many_ranks_the_one_that_stalled_is_described_and_opened():
    user = User(planted(700, ranks=8).store())
    user.press("9", "j", "k")
    assert "rank 7" in user.row("idle 300 ms")
    user.press("enter")
    assert "[torch.save" in user.row(">r7 main")
    assert "exposed comm 302 ms" in user.press("escape", "r")


def test_a_step_whose_events_have_expired_is_still_listed_and_says_so():
    run = planted(1200)
    whole, store = run.store(), Store()
    store.add(run.record(from_step=1000))
    store.ledger = filled_ledger(whole)
    user = User(store)
    expired = "Step 437 took 2.02 s. Its events have expired"
    assert expired in user.type(":step 437")
    assert "host code +2.00 s" in user.row("why")
    assert "Step 1100: 20.0 ms" in user.type(":step 1100")
    assert expired in user.press("9", "g", "e", "enter")


def test_a_live_run_shows_its_step_at_once_and_its_first_sealed_steps_without_a_rest(monkeypatch):
    monkeypatch.setattr(background, "_MIN_REST_S", 1000)
    monkeypatch.setattr(watch, "_MAX_WAIT_S", 0)
    run = train(Growing(), steps=5)
    run.arrive()
    user = User(run.store)
    assert "Step 52.4 ms" in user.text
    assert "Lost" not in user.text
    assert "so far: data loading" in train(run, steps=55).show(user)


def test_the_chart_follows_a_live_run_until_the_cursor_is_moved(monkeypatch):
    monkeypatch.setattr(background, "_MIN_REST_S", 0)
    monkeypatch.setattr(background, "_REST_PER_CPU_S", 0)
    run = Growing()
    user = User(run.store)
    assert "No step yet" in user.press("9")
    assert "─ Step 39: " in train(run, steps=60).show(user)
    assert "─ Step 59: " in train(run, steps=20).show(user)
    user.press("[")
    assert "─ Step 58: " in train(run, steps=20).show(user)
    assert "─ Step 79: " in user.press("G")


def test_the_overview_says_what_the_whole_run_lost_and_to_what(store):
    lost = User(store, (120, 30)).row("Lost")
    assert (
        lost == " Lost 6.32 s (21% of 30.3 s): saving a checkpoint 3.60 s, host code 2.00 s, "
        "slow stretches 700 ms"
    )


def test_guessed_steps_say_so_and_a_run_without_any_says_how_to_mark_them():
    run = Program()
    for _ in range(20):
        run.host("think", 2 * MS, Kind.RANGE)
        run.launch("gemm", 10 * MS)
        run.sync()
    user = User(run.finish())
    assert "guessed" in user.row("p95")
    assert "guessed from the" in user.press("9")
    assert "guessed" not in User(training()).text
    assert "janusmon.step()" in User(Program().finish()).press("9")


def test_the_overview_says_what_is_left_out():
    run = train(Program())
    run.launch("epilogue", 10 * S)
    assert "! Most of the work came in the 10.0 s after the last step" in User(run.finish()).text


def test_waiting_for_input_is_no_bottleneck_and_no_loss():
    run = Training(50).pause("request", range(50), 100 * MS, cause="waiting-for-input")
    text = User(run.store()).text
    assert "No bottleneck found." in text
    assert "Waiting for input" in text
    assert "host-starved" not in text
    assert "(<1% of " in text


def test_a_lone_step_is_not_compared_with_a_usual_one(traces):
    user = User(open_files(sorted((traces / "kineto/dlrm-8rank").iterdir())))
    user.press("9")
    assert "the only step" in user.row("Step 10:")
    assert "usual" not in user.text
