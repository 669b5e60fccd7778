"""The Textual application of `janus top`."""

from textual import events

from janusmon.session.machine import MachineWatch
from janusmon.tui.shell import CanvasApp, key_of, run_to_end
from janusmon.tui.theme import Theme
from janusmon.tui.top.screen import TopScreen, WatchChoice

_FIRST_LOOKS_S = 0.15


class TopApp(CanvasApp):
    def __init__(self, top: TopScreen, watch: MachineWatch, theme: Theme, ascii_only: bool) -> None:
        super().__init__(theme, ascii_only)
        self._top, self._machine = top, watch

    def on_mount(self) -> None:
        self._look()
        self.set_interval(_FIRST_LOOKS_S, self._look, repeat=5)
        self.set_interval(1, self._tick)

    def _look(self) -> None:
        self._top.take(self._machine.state())
        self._draw()

    def _tick(self) -> None:
        self._top.take(self._machine.state())
        self._top.remember()
        self._draw()

    def _draw(self) -> None:
        self.canvas.show(self._top.draw(*self.size))

    def on_resize(self, event: events.Resize) -> None:
        self.canvas.show(self._top.draw(*event.size))

    def on_key(self, event: events.Key) -> None:
        if not self._top.finished:
            self._top.press(key_of(event))
            self._draw()
        if self._top.finished:
            self.exit()


def choose(
    top: TopScreen, watch: MachineWatch, theme: Theme, ascii_only: bool
) -> WatchChoice | None:
    """Show the list until the user picks something to watch, or quits."""
    run_to_end(lambda: TopApp(top, watch, theme, ascii_only))
    return top.choice
