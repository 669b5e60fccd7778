"""The screens, by the question that they answer. The second row and the menu are made from it."""

from typing import NamedTuple

from janusmon.tui.draw.text import Line, StyledText, dim, joined, length, spread
from janusmon.tui.keys import Action
from janusmon.tui.screens.about import About
from janusmon.tui.screens.base import Screen
from janusmon.tui.screens.compare import Compare
from janusmon.tui.screens.copies import Copies
from janusmon.tui.screens.flame import FlameScreen
from janusmon.tui.screens.gaps import Gaps
from janusmon.tui.screens.gauges import Gauges
from janusmon.tui.screens.kernels import Kernels
from janusmon.tui.screens.memory import Memory
from janusmon.tui.screens.model import ModelScreen
from janusmon.tui.screens.output import Output
from janusmon.tui.screens.overview import Overview
from janusmon.tui.screens.ranks import RanksScreen
from janusmon.tui.screens.sms import SMs
from janusmon.tui.screens.steps import StepsScreen
from janusmon.tui.screens.timeline import Timeline


class Answer(NamedTuple):
    action: Action
    screen: type[Screen]
    tells: str


QUESTIONS: dict[str, list[Answer]] = {
    "Why is it slow?": [
        Answer(Action.OVERVIEW, Overview, "Where the time goes, and what to try"),
        Answer(Action.TIMELINE, Timeline, "What ran when, on each stream and thread"),
        Answer(Action.GAPS, Gaps, "When the device was idle, and why"),
        Answer(Action.FLAME, FlameScreen, "What the host was doing, with Python's stacks"),
    ],
    "Which step was worst?": [
        Answer(Action.STEPS, StepsScreen, "Every step in one chart, with its stalls named"),
        Answer(Action.COMPARE, Compare, "What changed since a baseline"),
    ],
    "What costs most?": [
        Answer(Action.MODEL, ModelScreen, "Time and FLOP/s by module, phase and operator"),
        Answer(Action.KERNELS, Kernels, "Totals, percentiles and occupancy"),
        Answer(Action.SMS, SMs, "The blocks and warps of one launch"),
        Answer(Action.COPIES, Copies, "Transfers and their bandwidth"),
    ],
    "Which rank or GPU is in trouble?": [
        Answer(Action.RANKS, RanksScreen, "Who came late to the collectives"),
        Answer(Action.GAUGES, Gauges, "Utilisation, power, temperature and throttling"),
        Answer(Action.MEMORY, Memory, "Allocations and the peak"),
    ],
    "What else happened?": [
        Answer(Action.OUTPUT, Output, "What the program printed"),
        Answer(Action.ABOUT, About, "What was lost or assumed; devices and processes"),
    ],
}


def tab_line(current: Screen, width: int) -> Line:
    """Where room is short, each question but the current one shows only its first screen."""
    groups = [*QUESTIONS.values()]
    own = [x for x in groups if any(isinstance(current, answer.screen) for answer in x)]

    def tab(answer: Answer) -> Line:
        key, name = answer.action.value[0], answer.screen.name
        if isinstance(current, answer.screen):
            return [StyledText(f" {key} {name} ", "accent badge")]
        return [StyledText(f" {key}", "accent"), *dim(f" {name} ")]

    def row(shown: list[list[Answer]]) -> Line:
        return joined(([x for answer in group for x in tab(answer)] for group in shown), "│")

    folded = [x if x in own else x[:1] for x in groups if x in own or x is not groups[-1]]
    alone = [[x for x in group if isinstance(current, x.screen)] for group in own]
    more = [StyledText(":", "accent bold"), *dim(" more ")]
    lines = map(row, (groups, folded, own))
    return spread(next((x for x in lines if length(x + more) < width), row(alone)), more, width)
