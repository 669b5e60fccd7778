"""The Textual application: keys go to the engine, and its frames come back to the canvas."""

from functools import partial

from textual import events
from textual.message import Message

from janusmon.session.session import Session
from janusmon.tui.engine import Engine
from janusmon.tui.shell import CanvasApp, key_of, run_to_end
from janusmon.tui.theme import Theme
from janusmon.tui.viewer import ScreenImage, Viewer


class JanusApp(CanvasApp):
    class Drawn(Message):
        """The engine has a new frame."""

    def __init__(
        self,
        session: Session,
        theme: Theme,
        ascii_only: bool = False,
        baseline: Session | None = None,
    ) -> None:
        super().__init__(theme, ascii_only)
        self.viewer = Viewer(session, baseline)
        # Analyses would fight the first frame for the interpreter, so they wait until it is shown.
        self.viewer.state.background.allowed.clear()
        self.engine = Engine(self.viewer, lambda: self.post_message(self.Drawn()))
        self._frame: ScreenImage | None = None

    def on_mount(self) -> None:
        self.viewer.resize(*self.size)
        self.engine.start()

    def on_unmount(self) -> None:
        self.engine.stop()

    def on_resize(self, event: events.Resize) -> None:
        self.engine.submit(partial(self.viewer.resize, *event.size))

    def on_key(self, event: events.Key) -> None:
        self.engine.submit(partial(self.viewer.press, key_of(event)))

    def on_paste(self, event: events.Paste) -> None:
        self.engine.submit(partial(self.viewer.paste, event.text))

    def on_janus_app_drawn(self) -> None:
        frame, before = self.engine.frame, self._frame
        if self.engine.failure is not None or (frame is not None and frame.finished):
            self.exit()
        elif frame is not None and frame is not before:
            self._frame = frame
            self.canvas.show(frame.lines)
            if before is None:
                self.call_after_refresh(self.viewer.state.background.allowed.set)
            if frame.clipping is not None and frame.clipping is not (before and before.clipping):
                self.copy_to_clipboard(frame.clipping)


def show(session: Session, theme: Theme, ascii_only: bool, baseline: Session | None) -> None:
    """Run until the user quits. An error or a signal takes effect once the terminal is restored."""
    app = run_to_end(lambda: JanusApp(session, theme, ascii_only, baseline))
    if app.engine.failure is not None:
        raise app.engine.failure
