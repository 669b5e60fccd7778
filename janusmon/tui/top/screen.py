"""The screen of `janus top`, and what its keys do."""

import os
from collections import deque
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.labels import counted
from janusmon.model.bars import heights
from janusmon.model.events import Floats
from janusmon.model.gauges import Gauge
from janusmon.session.machine import MachineState
from janusmon.session.programs import ListedProgram
from janusmon.tui import status
from janusmon.tui.draw.cells import Cells
from janusmon.tui.draw.charts import AXIS, HEADROOM, area
from janusmon.tui.draw.layout import WIDE, abreast, chart_columns, rule, sized
from janusmon.tui.draw.table import TableView, ViewColumn
from janusmon.tui.draw.text import Line, StyledText, dim, fit, inked, joined, paragraphs, spread
from janusmon.tui.gauges import show
from janusmon.tui.keys import ACTIONS, Action
from janusmon.tui.panels.vitals import INKS
from janusmon.tui.prompt import Prompt
from janusmon.tui.timeline.viewport import round_up
from janusmon.tui.top import tables
from janusmon.tui.top.tables import DeviceRow, ProgramRow

_MIN_WIDTH, _MIN_HEIGHT = 40, 10
_CHART_ROWS = 5, 12  # the least and the most, with the title
_ENOUGH_ROWS = 18  # of programs, beyond which they scroll to leave room for the charts
_SPARK_CELLS = 30
_HISTORY = 200  # samples
_NOTHING = "Nothing is running. `janus monitor python train.py` starts a program and watches it."
_TRACING = (
    "janus would pause it and its children briefly to load its agent, and record them to a file "
    "in this folder until you leave. A program on a GPU may pause for seconds, and stay slower "
    "afterwards. Watching its gauges does not touch it."
)
_OTHER_ANSWERS = ("g", "gauges only"), ("Esc", "cancel")
_HELP = (
    ("Enter", "watch a janus run; for any other process, ask whether to trace it"),
    ("j k", "down, up; or the arrows"),
    ("Tab", "move between the programs and the devices"),
    ("< >", "sort by another column"),
    ("/", "show only the programs that match; Esc shows all again"),
    ("q", "quit; from a run, come back to this list"),
)
_LEGEND = (
    "The programs are your janus runs, anybody's processes on a GPU, and your own that are Python "
    "or have been busy. Workers count with their parent.",
    "The load is how many threads wanted a core or a disk, over 1, 5 and 15 minutes. "
    "CPU is a share of one core, and RSS is the host's memory that a program holds. A GPU that is "
    "asleep is left asleep, and n/a is what a driver does not tell.",
)


class WatchChoice(NamedTuple):
    """What the user wants to watch."""

    program: ListedProgram
    trace: bool = False


class _Question(NamedTuple):
    program: ListedProgram
    obstacle: str | None  # why it cannot be traced


class _Chart(NamedTuple):
    title: str
    key: tuple[Hashable, Gauge]
    ink: str
    top: float | None = None


class TopScreen:
    def __init__(self, machine: MachineState) -> None:
        self.message = ""
        self.choice: WatchChoice | None = None
        self.finished = False
        self._devices: TableView[DeviceRow] = TableView(lambda row: row.key)
        self._programs: TableView[ProgramRow] = TableView(lambda row: row.program.key)
        self._history: dict[tuple[Hashable, Gauge], deque[float | None]] = {}
        self._on_devices = self._helping = False
        self._filter = ""
        self._prompt: Prompt | None = None
        self._asking: _Question | None = None
        self.take(machine)

    def resume(self, message: str) -> None:
        """Come back from a run. The charts start again, as nothing was sampled meanwhile."""
        self.message, self.choice, self.finished, self._history = message, None, False, {}

    def take(self, machine: MachineState) -> None:
        self._machine = machine
        self._device_rows = tables.device_rows(machine)
        self._rows = tables.program_rows(machine, self._device_rows)
        self._narrow(self._filter)

    def remember(self) -> None:
        """Add the latest values to the charts. Call it once a second."""
        latest: dict[tuple[Hashable, Gauge], float | None] = {
            (row.key, name): row.latest(0, name) for row in self._device_rows for name in INKS
        }
        for program in self._machine.programs:
            latest[program.key, Gauge.CPU] = program.cpu_percent
            latest[program.key, Gauge.RSS] = program.rss_bytes
        self._history = {key: self._history.get(key) or deque(maxlen=_HISTORY) for key in latest}
        for key, value in latest.items():
            self._history[key].append(value)

    def _narrow(self, text: str) -> None:
        def matches(row: ProgramRow) -> bool:
            each = row.program
            words = each.command, each.kind, each.user, *each.pids, *(x.label for x in row.gpus)
            return text.lower() in " ".join(map(str, words)).lower()

        self._filter = text
        columns = tables.program_columns(self._rows, any(row.gpus for row in self._rows))
        self._programs.fill(columns, list(filter(matches, self._rows)))

    def press(self, key: str) -> None:
        self.message, action = "", ACTIONS.get(key)
        if (asked := self._asking) is not None:
            self._asking = None
            if key == "g" or (key == "y" and not asked.obstacle):
                self._choose(WatchChoice(asked.program, trace=key == "y"))
        elif self._prompt is not None:
            self._prompt = self._prompt if self._prompt.press(key) else None
        elif self._helping or action is Action.HELP:
            self._helping = not self._helping
        elif action is None or not self._act(action):
            self.message = f"{key} does nothing here. ? lists the keys."

    def _act(self, action: Action) -> bool:
        if action is Action.QUIT:
            self.finished = True
        elif action in (Action.SEARCH, Action.FILTER):
            self._prompt = Prompt("filter: ", self._narrow, "part of a command, user, pid or GPU")
        elif action is Action.BACK:
            self._on_devices = False
            self._narrow("")
        elif action in (Action.NEXT_PANEL, Action.PREVIOUS_PANEL):
            self._on_devices = not self._on_devices
        elif action is Action.ENTER:
            self._enter()
        else:
            return (self._devices if self._on_devices else self._programs).act(action)
        return True

    def _enter(self) -> None:
        device, row = self._devices.selected, self._programs.selected
        if self._on_devices:
            self._on_devices = False
            self._narrow("" if device is None or device.is_host else device.label)
        elif row is not None and row.program.started_s is None:
            self.message = "That process is outside this container, or hidden from you."
        elif row is not None and row.program.run is not None:
            self._choose(WatchChoice(row.program))
        elif row is not None:
            self._asking = _Question(row.program, row.program.why_untraceable())

    def _choose(self, choice: WatchChoice) -> None:
        if choice.program.is_running():
            self.choice, self.finished = choice, True
        else:
            self.message = f"Process {choice.program.pid} has ended."

    def draw(self, width: int, height: int) -> list[Line]:
        if width < _MIN_WIDTH or height < _MIN_HEIGHT:
            body = [dim(" Terminal too small")]
        else:
            body = self._help(width) if self._helping else self._body(width - 1, height - 2)
        lines = [self._first_line(width), *sized(body, height - 2), self._last_line(width)]
        return [fit(line, width) for line in lines]

    def _first_line(self, width: int) -> Line:
        machine = self._machine
        runs = sum(program.run is not None for program in machine.programs)
        facts = [
            [StyledText(f"filter {self._filter[:20]}", "warning")] * bool(self._filter),
            [StyledText(counted(len(machine.gpus), "GPU"))] * bool(machine.gpus),
            [StyledText(counted(runs, "janus run"), "good bold")] * bool(runs),
            dim(" ".join(["load", *(f"{x:.1f}" for x in machine.loads)])) * bool(machine.loads),
        ]
        left = [StyledText(" janus top ", "accent bold"), StyledText(f" {os.uname().nodename}")]
        return inked(spread(left, [*joined(facts), StyledText(" ")], width), "shaded")

    def _last_line(self, width: int) -> Line:
        if self._asking is not None:
            keys = [("y", "trace it")] * (not self._asking.obstacle)
            line = [StyledText(" "), *status.key_line([*keys, *_OTHER_ANSWERS])]
        elif self._prompt is not None:
            line = self._prompt.line(width)
        elif self._helping:
            line = [StyledText(" "), *status.key_line([("Esc", "back")])]
        else:
            return status.hint_line(self._hints(), width)
        return inked(fit(line, width), "shaded")

    def _hints(self) -> status.Keys:
        if self._on_devices:
            return [("Enter", "its programs"), ("jk", "select"), ("Tab", "programs")]
        row = self._programs.selected
        hints = [("Enter", "watch" if row.program.run else "attach…")] if row else []
        hints += [("Esc", "show all")] * bool(self._filter)
        return [*hints, ("jk", "select"), ("/", "filter"), ("<>", "sort"), ("Tab", "devices")]

    def _help(self, width: int) -> list[Line]:
        keys = [[StyledText(f"  {key:<7}", "accent bold"), StyledText(x)] for key, x in _HELP]
        legend = paragraphs([(text, "") for text in _LEGEND], min(width - 1, 100), max_lines=None)
        return [rule("Keys", width), *keys, [], rule("What is shown", width), *legend]

    def _body(self, width: int, height: int) -> list[Line]:
        self._devices.fill(self._device_columns(width), self._device_rows)
        rows = min(len(self._device_rows) + 1, height // 2)
        lines = self._devices.draw("Devices", width, rows, self._on_devices)
        lines += paragraphs(tables.remarks(self._machine, self._device_rows), width)[: height // 6]
        details = self._details(width)[: max(height - len(lines) - 2, 0)]
        room = height - len(lines) - len(details)
        spare = room - max(len(self._programs.rows), 3) - 1
        chart_rows = min(max(spare, room - _ENOUGH_ROWS), _CHART_ROWS[1])
        charts = self._charts(width, chart_rows) if chart_rows >= _CHART_ROWS[0] else []
        table = self._programs.draw("Programs", width, room - len(charts), not self._on_devices)
        if not self._programs.rows and self._machine.rounds:
            table += paragraphs([("None matches." if self._rows else _NOTHING, "dim")], width)
        return lines + sized(table, room - len(charts)) + details + charts

    def _device_columns(self, width: int) -> list[ViewColumn[DeviceRow]]:
        def history(row: DeviceRow) -> Line:
            values = self._recent((row.key, Gauge.UTILIZATION), _SPARK_CELLS)
            return Cells.bars(heights(values, 100 * HEADROOM), "compute_soft").line()

        roomy = width >= 100 or not self._machine.gpus
        columns = tables.device_columns(14 if roomy else 6, width >= WIDE)
        if width >= WIDE:
            columns.insert(1, ViewColumn(f"last {_SPARK_CELLS} s", history, _SPARK_CELLS, drop=4))
        unwanted = () if self._machine.gpus else ("power", "temp", "clock")
        return [column for column in columns if column.title not in unwanted]

    def _recent(self, key: tuple[Hashable, Gauge], count: int) -> Floats:
        samples = list(self._history.get(key, ()))[-count:]
        return np.array([None] * (count - len(samples)) + samples, dtype=np.float64)

    def _details(self, width: int) -> list[Line]:
        """The selected program in full, or the question about it."""
        row = self._programs.selected
        if self._asking is not None:
            program, obstacle = self._asking
            title = f"{'Watch' if obstacle else 'Trace'} process {program.pid}?"
            text = (f"It cannot be traced. {obstacle}", "warning") if obstacle else (_TRACING, "")
            lines = paragraphs([(program.command, "bold")], width)
            lines += paragraphs([text], width, 2, 4)
            return [rule(title, width, focused=True), *lines]
        if self.message:
            said = [(line, "warning") for line in self.message.splitlines()]
            return [rule("Note", width), *paragraphs(said, width, 2, 4)]
        if row is None or self._on_devices:
            return []
        command = paragraphs([(row.program.command, "")], width)
        return [rule(f"Process {row.program.pid}", width), *command, dim(f"  {tables.about(row)}")]

    def _charts(self, width: int, height: int) -> list[Line]:
        (across, cells), charts = chart_columns(width), []
        for chart in self._wanted_charts()[:across]:
            values = self._recent(chart.key, cells - AXIS)
            peak, shown = np.nan_to_num(values).max(), partial(show, chart.key[1])
            top = chart.top if chart.top and peak <= chart.top else round_up(max(peak, 1) * 1.05)
            title = rule(chart.title, cells, f"last {cells - AXIS} s")
            charts.append([title, *area(values, top, height - 1, chart.ink, shown)])
        return abreast(charts, cells, height)

    def _wanted_charts(self) -> list[_Chart]:
        row = None if self._on_devices else self._programs.selected
        device = next(iter(row.gpus), self._device_rows[-1]) if row else self._devices.selected
        charts = _device_charts(device) if device else []
        if row is None:
            return charts
        cpu = _Chart("Its CPU", (row.program.key, Gauge.CPU), "host", 100)
        rss = _Chart("Its RSS", (row.program.key, Gauge.RSS), "host")
        return [*charts[:2], cpu, rss] if row.gpus else [cpu, rss, *charts]


def _device_charts(device: DeviceRow) -> list[_Chart]:
    owner = "Host" if device.is_host else device.label
    return [
        _Chart(f"{owner} {name.label.lower()}", (device.key, name), ink, device.ceiling(0, name))
        for name, ink in INKS.items()
        if device.latest(0, name) is not None
    ]
