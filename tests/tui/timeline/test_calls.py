"""Sampled Python frames on the timeline."""

from janusmon.model.events import Kind
from janusmon.model.intervals import Window
from janusmon.report.drawing.timeline import timeline
from janusmon.tui.timeline import seek
from tests.support.programs import MS, Program, S
from tests.support.sampling import sample, sampled_training
from tests.support.screens import User


def looping():
    """For 6 s `main` calls `read`, and then `write`. Each changes line every 20 ms."""
    run = Program()
    run.host("job", 6 * S)
    sample(
        run,
        [
            (S + at * 20 * MS, S + (at + 1) * 20 * MS, [f"a.py({at % 2}): {x}" for x in names])
            for at, names in enumerate([("main", "read")] * 200 + [("main", "write")] * 100)
        ],
    )
    return run.finish()


def test_a_call_is_one_box_in_the_terminal_and_on_the_page():
    store = looping()
    text = User(store).press("2")
    assert [text.count(f"[a.py: {name}─") for name in ("main", "read", "write")] == [1, 1, 1]
    page = timeline(store, Window(S, 7 * S), None, [])
    drawn = [page["names"][at][0] for at in page["lanes"][0]["events"]["name"]]
    assert drawn == ["job", "a.py: main", "a.py: read", "a.py: write"]


def test_the_keys_go_from_call_to_call_and_give_its_whole_length():
    user = User(looping())
    user.press("2", "j", "w", "w", "w")
    assert "took 4.00 s" in " ".join(user.type("/read").split())
    assert "─ a.py: write" in user.press(".")
    assert "took 2.00 s" in " ".join(user.text.split())
    assert "─ a.py: read" in user.press(",")


def test_a_call_is_not_shown_inside_a_frame_that_had_returned():
    store = sampled_training(Program(), 5, 31 * MS, 22 * MS).finish()
    launch, sync = (store.events(kinds=[kind]).row(1) for kind in (Kind.LAUNCH, Kind.SYNC))
    assert seek.stack(store, launch) == []
    assert seek.stack(store, sync) == ["train.py: <module>", "train.py: main"]
