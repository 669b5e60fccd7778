"""Every key, through Textual's Pilot, on an empty, a live and an ended run."""

import asyncio
import time
from contextlib import closing

import pytest

from janusmon.capture import sockets
from janusmon.capture.output.recorder import Recorder
from janusmon.capture.output.segments import Segments
from janusmon.capture.output.server import ViewerServer
from janusmon.model.facts import End, RunInfo
from janusmon.session.live import LiveSession
from janusmon.session.session import Session
from janusmon.tui.app import JanusApp
from janusmon.tui.keys import ACTIONS, HELP, Action
from janusmon.tui.theme import load_theme
from tests.support.programs import Program
from tests.support.screens import User, add_gauges, train
from tests.support.warps import add_launch

SCREENS = "123456789MKFio!?"
PROMPTS = (Action.SEARCH, Action.FILTER, Action.COMMAND)
KEYS = [key for key, action in ACTIONS.items() if action is not Action.QUIT]


def fill(run):
    train(run, steps=8)
    run.now = add_launch(run, start_ns=run.now, sms=4, blocks=6, rounds=2)
    add_gauges(run, seconds=0.5, utilization_percent=50, memory_used_bytes=1e9)
    return run


class LiveRun(Program):
    """Written by hand, and served as a collector serves it."""

    def __init__(self):
        super().__init__()
        self.recorder = Recorder(RunInfo("live", title="test program"), Segments())
        known, self.writer = self.catalog, self.recorder.writer
        self.catalog = self.writer.catalog
        self.catalog.source(known.sources[0])
        self.catalog.device(known.devices[0])
        self.tick()
        address = sockets.new_addresses()[0]
        self._listener = sockets.listen(address)
        ViewerServer(self._listener, self.recorder)
        self.session = LiveSession(address)

    def tick(self):
        self.recorder.tick(self.now)

    def close(self):
        self.session.close()
        self._listener.close()


@pytest.fixture
def live():
    with closing(LiveRun()) as run:
        yield run


@pytest.fixture(params=["empty", "live", "ended"])
def session(request):
    if request.param == "live":
        run = fill(request.getfixturevalue("live"))
        run.tick()
        run.session.poll()
        return run.session
    return Session((fill(Program()) if request.param == "ended" else Program()).finish())


def shown(app):
    return "\n".join(strip.text for strip in app.canvas.render_lines(app.canvas.size.region))


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.005)


async def press(pilot, *keys):
    app = pilot.app
    await pilot.press(*keys)
    await until(
        lambda: (
            app.engine.failure or (app.engine.idle and app.canvas.lines is app.engine.frame.lines)
        )
    )
    assert app.engine.failure is None
    assert not app.viewer.state.background.failures
    return shown(app)


@pytest.mark.slow
async def test_every_key_leaves_a_whole_screen(session):
    app = JanusApp(session, load_theme("dark"))
    async with app.run_test(size=(80, 24)) as pilot:
        for key in KEYS:
            before = await press(pilot, "2")
            screen = await press(pilot, "space" if key == " " else key)
            assert screen.startswith(" janus  test program")
            assert [len(line) for line in screen.splitlines()] == [80] * 24
            if ACTIONS[key] in PROMPTS:
                assert screen.splitlines()[-1] != before.splitlines()[-1]
                assert "q quit" in await press(pilot, "escape")


@pytest.mark.parametrize("size", [(160, 45), (40, 10)])
def test_every_key_works_on_every_screen(session, size):
    user = User(session, size)
    for screen in SCREENS:
        for action in set(map(ACTIONS.get, KEYS)) - {ACTIONS[key] for key in SCREENS}:
            user.viewer.press("1")
            user.viewer.press(screen)
            assert "Terminal too small" not in user.press(
                action.value[0], *["escape"] * (action in PROMPTS)
            )


@pytest.mark.parametrize("key", Action.QUIT.value)
async def test_quit_needs_no_answer_when_there_is_no_program_to_stop(session, key):
    app = JanusApp(session, load_theme("dark"))
    async with app.run_test() as pilot:
        await pilot.press(key)
        await until(lambda: app.return_code is not None)
    assert app.return_code == 0


async def test_a_live_run_is_followed_frozen_and_seen_to_end(live):
    app = JanusApp(live.session, load_theme("dark"))
    async with app.run_test(size=(80, 24)) as pilot:
        assert "No device work yet" in await press(pilot, "1")
        train(live, steps=6).tick()
        await until(lambda: "host-starved" in shown(app))
        assert "LIVE" in shown(app)

        assert "FROZEN" in await press(pilot, "space")
        live.launch("latecomer", 90_000_000)
        live.sync()
        live.tick()
        store = live.session.store
        await until(lambda: store.catalog.find_name("latecomer"))
        assert "latecomer" not in await press(pilot, "3")
        assert "latecomer" in await press(pilot, "space")

        live.recorder.finish(End(exit_code=3))
        await until(lambda: "ENDED exit 3" in shown(app))
        assert "latecomer" in shown(app)


def test_looking_back_freezes_a_live_timeline_and_capital_g_follows_again(live):
    train(live).tick()
    live.session.poll()
    user = User(live.session)
    assert "LIVE" in user.press("2", "w", "j")
    assert "FROZEN" in user.press("a")
    assert "LIVE" in user.press("G")


@pytest.mark.parametrize("first_screen", ["1", "o"])
def test_freezing_keeps_the_analysis_to_the_steady_steps_so_far(live, first_screen):
    live.launch("start-up", 1000)
    live.host("compile", 5_000_000_000)
    train(live, steps=40).tick()
    live.session.poll()
    user = User(live.session)
    user.press(first_screen)
    live.host("wait", 20_000_000_000 * (first_screen == "o"))
    live.tick()
    live.session.poll()
    user.viewer.refresh()
    user.viewer.press(" ")
    train(live, load_ns=90_000_000).tick()
    live.session.poll()
    assert "Idle 30.0 ms, 57% of a step" in user.press("4")
    assert "steps after the first" in user.text


def test_b_makes_the_run_so_far_the_baseline_of_what_follows(live):
    train(live, steps=40).tick()
    live.session.poll()
    user = User(live.session)
    assert "Waiting for work" in user.press("b", "7")
    train(live, steps=40, gemm_ns=25_000_000).tick()
    live.session.poll()
    user.viewer.refresh()
    assert "Mostly kernel gemm (+5.00 ms, +25.0%)" in user.press(" ")


async def test_y_copies_the_screen_as_text():
    app = JanusApp(Session(fill(Program()).finish()), load_theme("dark"))
    async with app.run_test() as pilot:
        await press(pilot, "3")
        assert "clipboard" in await press(pilot, "y")
        assert "relu" in app.clipboard


async def test_a_terminal_may_shrink_to_nothing_and_grow_again():
    app = JanusApp(Session(fill(Program()).finish()), load_theme("dark"))
    async with app.run_test() as pilot:
        for size in [(1, 1), (20, 4), (300, 3), (3, 90), (41, 11), (250, 70)]:
            await pilot.resize_terminal(*size)
            await press(pilot, "2", "w", "6")
        assert "4 SMs" in await press(pilot, "6")


def test_help_names_a_key_of_every_action():
    named = {key for rows in HELP.values() for keys, _ in rows for key in keys.split()}
    named = {*named, *"123456789", *(key.lower().replace("-", "+") for key in named)}
    named |= {" ", "escape"}
    obvious = {Action.PAGE_UP, Action.PAGE_DOWN, Action.PREVIOUS_PANEL}
    assert {ACTIONS[key] for key in named if key in ACTIONS} == set(Action) - obvious
    assert len(ACTIONS) == sum(len(action.value) for action in Action)
