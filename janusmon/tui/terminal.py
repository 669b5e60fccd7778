"""Gives the UI the user's terminal, whatever was redirected."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from janusmon.model.errors import JanusError

_STDIN, _STDERR = 0, 2


@contextmanager
def whole_terminal() -> Iterator[None]:
    """Textual reads standard input and draws on standard error, so both must be the terminal."""
    with ExitStack() as undo:
        for descriptor in (_STDIN, _STDERR):
            if not os.isatty(descriptor):
                saved = os.dup(descriptor)
                undo.callback(os.close, saved)
                undo.callback(os.dup2, saved, descriptor)
                terminal = _open_terminal()
                os.dup2(terminal, descriptor)
                os.close(terminal)
        yield


def _open_terminal() -> int:
    try:
        return os.open("/dev/tty", os.O_RDWR)
    except OSError as error:
        raise JanusError(f"the UI needs a terminal: {error.strerror}") from None
