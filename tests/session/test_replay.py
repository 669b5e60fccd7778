"""A replay, seen through its socket as any viewer sees a live run."""

import json
import time
from contextlib import closing

from janusmon.capture import sockets
from janusmon.model.events import Kind
from janusmon.session.live import LiveSession
from janusmon.session.replay import Replay
from tests.support.commands import janus, wait_for
from tests.support.traces import kernel, read, span, spelled_out, timeline

HOUR_US = 3_600_000_000


def polled(session):
    session.poll()
    return session.store


def test_a_replay_delivers_every_event_and_takes_its_recorded_time(tmp_path):
    store = read(tmp_path / "t.json", [kernel("k", 1 + 10_000 * at, 5000) for at in range(101)])
    began = time.monotonic()
    with closing(Replay(store, speed=2)) as replay, closing(LiveSession(replay.address)) as session:
        assert sockets.live_runs() == [replay.address]
        wait_for(lambda: not polled(session).live)
        assert time.monotonic() - began >= 0.5
        assert session.store.info.replay
        assert spelled_out(session.store) == spelled_out(store)
        assert session.store.quality() == store.quality()
    assert sockets.live_runs() == []


def test_nothing_arrives_before_its_time_and_what_has_begun_is_open(tmp_path):
    events = [kernel("first", 1, 5), span("epoch", 1, HOUR_US), kernel("late", HOUR_US, 5)]
    store = read(tmp_path / "t.json", events)
    with closing(Replay(store, speed=1)) as replay, closing(LiveSession(replay.address)) as session:
        assert wait_for(lambda: timeline(polled(session))) == [("first", 1000, 6000)]
        assert session.store.open_events().kind.tolist() == [Kind.RANGE]
        assert session.store.live


def test_with_no_terminal_a_replay_says_what_it_is_and_ends(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps([kernel("k", 1, HOUR_US)]))
    assert "replay" in janus("replay", tmp_path / "t.json", "--speed=1e6").stderr
    assert "--speed" in janus("replay", tmp_path / "t.json", "--speed=0", status=2).stderr
