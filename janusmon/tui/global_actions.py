"""The keys and commands that change what every screen shows."""

import re
from decimal import Decimal

from janusmon.analysis.steps.lookup import LedgerStep
from janusmon.model.errors import JanusError
from janusmon.model.intervals import Window
from janusmon.tui.keys import Action
from janusmon.tui.state import Reference, ViewState
from janusmon.tui.timeline.selection import Selection
from janusmon.tui.timeline.surroundings import numbered_step

_TIME = re.compile(r"(\d{1,12}(?:\.\d*)?|\.\d+) *(ns|us|µs|ms|s|min|h)?")
_UNIT_NS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9}
_UNIT_NS |= {"min": 60 * 10**9, "h": 3600 * 10**9}


def act(state: ViewState, action: Action) -> bool:
    """Returns whether the action is one of these."""
    if action is Action.FREEZE:
        if not state.run.live:
            raise JanusError("The run has ended, so there is nothing to freeze.")
        (state.thaw if state.frozen else state.freeze)()
    elif action in (Action.NEXT_RANK, Action.PREVIOUS_RANK):
        _step_scope(state, action.sign)
    elif action is Action.BASELINE:
        _set_baseline(state)
    else:
        return False
    return True


def widen(state: ViewState) -> bool:
    """Undo one thing that narrows the screens. Returns whether there was one."""
    if state.search or state.filter:
        state.search = state.filter = None
    elif state.marked:
        state.marked = None
    elif state.scope:
        state.narrow(None)
    else:
        return False
    return True


def command(state: ViewState, text: str) -> Selection | LedgerStep | None:
    """Carry out what was typed after a colon. Returns the place to go to, if it names one."""
    run = state.run
    if time := _TIME.fullmatch(text):
        time_ns = run.origin_ns + int(Decimal(time[1]) * _UNIT_NS[time[2] or "s"])
        if time_ns >= run.extent.end_ns:
            raise JanusError(f"The run ends at {run.time(run.extent.end_ns)}.")
        return Selection(Window(time_ns, time_ns))
    match text.split():
        case ["step", number] if number.isdecimal():
            return numbered_step(run, int(number))
        case ["rank", "all"]:
            state.narrow(None)
        case ["rank" | "pid" as word, number]:
            if (label := f"{word} {number}") not in [scope.label for scope in run.scopes]:
                raise JanusError(f"This run has no {label}.")
            state.narrow(label)
        case _:
            raise JanusError("Unknown command. Try step 12, a time such as 1.25s, or rank 3.")
    return None


def _step_scope(state: ViewState, step: int) -> None:
    labels: list[str | None] = [None, *(scope.label for scope in state.run.scopes)]
    if len(labels) <= 2 and state.scope is None:
        raise JanusError("This run has only one rank or process.")
    at = labels.index(state.scope) if state.scope in labels else 0
    state.narrow(labels[(at + step) % len(labels)])


def _set_baseline(state: ViewState) -> None:
    run = state.run
    window = state.marked or (run.extent if run.live else None)
    if window is None:
        raise JanusError(
            "Mark a range on the timeline with m first, or start with --baseline FILE."
        )
    label = f"{run.time(window.start_ns, 10**6)} to {run.time(window.end_ns, 10**6)}"
    state.reference, state.marked = Reference(run.store, label, window), None
    state.say(f"The baseline is {label}. 7 compares what follows with it.")
