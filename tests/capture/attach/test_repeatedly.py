"""Attaching and detaching again and again changes nothing. Each program checks its own results.

JANUS_ATTACHES is how many times in all. `make test-attach` makes it 500.
"""

import os

import pytest

from janusmon.model.events import Kind
from janusmon.session.live import LiveSession
from tests.support.attaching import Foreign, attached, collecting, is_recording
from tests.support.commands import wait_for

KINDS = ["malloc", "dlopen", "vectors", "epoll", "timeouts", "fork"]
EACH = -(-int(os.environ.get("JANUS_ATTACHES", 64)) // (len(KINDS) + 2))
PROCESSES = 4  # only a process's first attach loads the library

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("kind", KINDS)
def test_a_c_program_is_unharmed(busy, kind):
    with collecting() as collector:
        for first in range(PROCESSES):
            with Foreign(busy, kind) as program:
                for _ in range(first, EACH, PROCESSES):
                    with attached(program.pid, collector):
                        wait_for(lambda: is_recording(program.pid))
                assert int(program.finish()) > 0


@pytest.mark.parametrize("loading", ["in place", "workers"])
def test_training_is_unharmed_and_has_steps_each_time(training, tmp_path, loading):
    options = ["", "record_shapes", "with_stack,profile_memory"]
    with collecting(tmp_path / "run.janus") as collector, Foreign(*training, loading) as program:
        session = LiveSession(collector.view_socket)

        def steps():
            session.poll()
            return session.store.totals().where(Kind.STEP).count

        for turn in range(EACH):
            with attached(program.pid, collector, JANUS_HOOK=options[turn % 3]):
                wait_for(lambda: program.ask("originals() != at_first") == "True")
                before = steps()
                wait_for(lambda: steps() > before + 16)  # noqa: B023
            wait_for(lambda: program.ask("originals() == at_first") == "True")
        assert session.store.quality().skipped == 0
        assert [each.text for each in session.store.notices if "PyTorch" in each.text] == []
        session.close()
        assert int(program.finish()) > EACH
