"""What the user should know before trusting a screen, and why one may be empty."""

from janusmon.backends import traced_interfaces
from janusmon.model.events import RANGES, Kind
from janusmon.model.metrics import Metric
from janusmon.tui.draw.text import Line, StyledText, bulleted, dim, spread, wrap
from janusmon.tui.state import ViewState


def notice_lines(state: ViewState, width: int, max_lines: int) -> list[Line]:
    """As many as fit. If that is not all of them, the last line says where the rest are."""
    notices, lines = state.notices, []
    for notice in notices[:max_lines]:
        ink = "warning" if notice.warning else "dim"
        lines += bulleted(StyledText(" ! ", f"{ink} bold"), wrap(notice.text, width - 3, ink))
    if len(lines) > max_lines or len(notices) > max_lines:
        rest = f" shows all {len(notices)}" if len(notices) > 1 else " shows all"
        more = [StyledText("!", "accent bold"), *dim(rest)]
        return [*lines[: max_lines - 1], spread(lines[max_lines - 1], more, width)]
    return lines


def no_device_work(state: ViewState) -> str:
    run = state.run
    if reason := state.not_collected(Metric.KERNEL_TIME):
        return f"No kernels: {reason}"
    if run.span(Kind.WARP):
        return "This trace has warp events and no kernel records. 6 shows its SMs."
    if run.store.info.reported:
        return "This profile has totals and no timeline."
    if run.span(Kind.OP):
        return "No device work, so the host's operators stand in for it."
    if run.live:
        return "No device work yet. Kernels and copies appear once the program runs one."
    if run.store.info.origin != "live":
        return "This trace holds no kernels or copies" + (
            ", only the host's ranges." if run.span(*RANGES) else "."
        )
    *others, last = traced_interfaces()
    interfaces = f"{', '.join(others)} or {last}"
    return f"No {interfaces} work was seen. If there should be some, run `janus doctor`."
