"""The first and last rows: the state of the run, the screens, and the keys that apply."""

import signal
from collections.abc import Sequence
from typing import TypeAlias

from janusmon.model.units import size
from janusmon.store.store import Store
from janusmon.tui.draw.text import Line, StyledText, inked, joined, labelled, length, spread
from janusmon.tui.state import ViewState

Keys: TypeAlias = Sequence[tuple[str, str]]

_LATE_NS = 2_000_000_000
_TITLE_CELLS = 16


def status_line(state: ViewState, width: int) -> Line:
    """On a narrow screen the title is cut, and then the figures go, last first."""
    store = state.session.store
    others = store.other_runs
    title = [StyledText(store.info.title), StyledText(f" and {others} more" * (others > 0), "dim")]
    left = [StyledText(" janus ", "accent bold"), StyledText(" "), *title]
    facts = [_condition(state), _losses(state), *_narrowing(state), *_freshness(state)]
    room = width - min(length(left), len(" janus  ") + _TITLE_CELLS) - 2
    last = [*joined(facts, width=max(room, min(width - 1, 36))), StyledText(" ")]
    return inked(spread(left if length(last) + 8 < width else [], last, width), "shaded")


def _condition(state: ViewState) -> Line:
    replay = [StyledText("REPLAY ", "warning bold")] * state.session.store.info.replay
    if not state.run.live:
        return [*replay, _ending(state.session.store)]
    if state.frozen:
        recording = " (still recording)" * (state.session.recorded_bytes is not None)
        return [*replay, StyledText("FROZEN", "accent bold"), StyledText(recording)]
    minutes, seconds = divmod((state.run.extent.end_ns - state.run.origin_ns) // 10**9, 60)
    hours = f"{minutes // 60}:" if minutes >= 60 else ""
    clock = StyledText(f"{hours}{minutes % 60:02}:{seconds:02}")
    return [*(replay or [StyledText("LIVE ", "good bold")]), clock]


def _ending(store: Store) -> StyledText:
    end = store.end
    if end is None or end.cut:
        return StyledText("CUT SHORT", "warning bold")
    if end.signal:
        names = {each.value: each.name for each in signal.Signals}
        return StyledText(f"ENDED {names.get(end.signal, f'signal {end.signal}')}", "bad bold")
    if end.exit_code is not None:
        return StyledText(f"ENDED exit {end.exit_code}", "bad bold" if end.exit_code else "bold")
    imported = store.info.origin != "live" and not store.info.replay
    return StyledText(f"TRACE {store.info.origin}" if imported else "ENDED", "bold")


def _losses(state: ViewState) -> Line:
    quality = state.session.store.quality()
    lost = quality.dropped + quality.untimed + quality.skipped
    return labelled("lost", f"{lost:,}", "bad bold" if lost else "")


def _freshness(state: ViewState) -> list[Line]:
    lag_ns, recorded_bytes = state.session.lag_ns, state.session.recorded_bytes
    parts = []
    if lag_ns is not None:
        parts.append(labelled("lag", f"{lag_ns / 1e9:.1f} s", "warning bold" * (lag_ns > _LATE_NS)))
    if recorded_bytes is not None and state.run.live:
        parts.append(labelled("REC", size(recorded_bytes)))
    return parts


def _narrowing(state: ViewState) -> list[Line]:
    """Whatever makes the screens show less than the whole run."""
    labels = [
        state.scope,
        state.filter and f"filter {state.filter.text[:12]}",
        state.marked and "marked",
        "sampled" * state.session.store.is_sampled,
    ]
    return [[StyledText(label, "warning")] for label in labels if label]


def key_line(keys: Keys, width: int = 1 << 30) -> Line:
    parts = ([StyledText(key, "accent bold"), StyledText(f" {what}")] for key, what in keys)
    return joined(parts, width=width)


def hint_line(hints: Keys, width: int) -> Line:
    """As many of the screen's keys as fit, then always help and quit."""
    last = [*key_line([("?", "help"), ("q", "quit")], width), StyledText(" ")]
    first = [StyledText(" "), *key_line(hints, width - length(last) - 3)]
    return inked(spread(first, last, width), "shaded")
