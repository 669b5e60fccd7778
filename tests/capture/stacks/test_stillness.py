"""When stacks are asked for."""

import numpy as np

from janusmon.capture.stacks.stillness import Stillness
from janusmon.model.events import Kind

TICK_NS = 100_000_000


def asked(seconds, recorded, open_since=lambda tick: None):
    """The times, in seconds, at which a process that records this at each tick is read."""
    stillness, found = Stillness(0), []
    for tick in range(1, 10 * seconds + 1):
        stillness.recorded(np.array(recorded(tick), dtype=np.uint8))
        since = [at * TICK_NS for at in [open_since(tick)] if at is not None]
        stillness.inside(np.full(len(since), Kind.SYNC, np.uint8), np.array(since, np.int64))
        if stillness.due(tick * TICK_NS) is not None:
            found.append(tick / 10)
    return found


def test_a_healthy_loop_is_never_read_however_long_its_steps():
    assert asked(100, lambda tick: [Kind.OP, Kind.STEP]) == []
    assert asked(100, lambda tick: [Kind.OP, *[Kind.STEP] * (tick % 80 == 0)]) == []


def test_a_silent_process_is_read_ever_more_seldom_though_its_frames_keep_coming():
    assert asked(200, lambda tick: [Kind.FRAME]) == [1, 2, 4, 8, 16, 32, 64, 124, 184]


def test_another_threads_events_hide_neither_a_wait_nor_a_late_step():
    assert asked(8, lambda tick: [Kind.COUNTER], lambda tick: 30 if tick >= 30 else None) == [
        *(4, 5, 7)
    ]
    assert asked(6, lambda tick: [Kind.OP, *[Kind.STEP] * (tick <= 30)]) == [4.1, 5.1]


def test_a_program_that_pauses_all_the_time_is_seldom_read_but_a_longer_pause_always_is():
    found = asked(304, lambda tick: [Kind.OP] * (tick % 12 == 0 and tick <= 3000))
    assert len(found) < 45
    assert found[-2:] == [302, 304]
