"""What every Textual application of janus does with the terminal and with signals."""

import asyncio
import gc
import signal
from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType

from janusmon.store.heap import use_one_heap
from janusmon.tui.canvas import Canvas
from janusmon.tui.palette import Palette
from janusmon.tui.terminal import whole_terminal
from janusmon.tui.theme import Theme

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_RESTORE_PATIENCE_S = 5


class CanvasApp(App[None], inherit_bindings=False):
    TITLE = "janus"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+z", "suspend_process")]

    def __init__(self, theme: Theme, ascii_only: bool) -> None:
        super().__init__(ansi_color=True)
        self.canvas = Canvas(Palette(theme, not self.no_color, ascii_only))
        self.ended_by: signal.Signals | None = None

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        """Textual calls this as well as a subclass's own."""
        self.app_resume_signal.subscribe(self, lambda _: self.canvas.refresh())
        if not self.is_headless:
            for number in _ENDING_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, self._end_by, number)

    def _end_by(self, number: signal.Signals) -> None:
        self.ended_by = number
        signal.alarm(_RESTORE_PATIENCE_S)  # writing to a terminal that is gone can block for ever
        self.exit()


def key_of(event: events.Key) -> str:
    return event.character if event.is_printable and event.character else event.key


_App = TypeVar("_App", bound=CanvasApp)


def run_to_end(make: Callable[[], _App]) -> _App:
    """A signal that ends it takes effect once the terminal is restored."""
    handlers = {number: signal.getsignal(number) for number in _ENDING_SIGNALS}
    use_one_heap()
    with whole_terminal():
        app = make()
        gc.freeze()  # or each full collection would go through all the imports, and stall a frame
        # Without the mouse, the terminal's own selection and scroll wheel keep working.
        app.run(mouse=False)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if app.ended_by is not None:
        signal.alarm(0)
        signal.raise_signal(app.ended_by)
    return app
