"""Why the device was idle, and its longest gaps."""

from janusmon.analysis.common.results import Diagnosis, Gap
from janusmon.model.events import WORK
from janusmon.model.units import duration
from janusmon.tui.draw.layout import beside, explanation, sized, split
from janusmon.tui.draw.table import NameCell, TableView, ViewColumn, figure
from janusmon.tui.draw.text import Line
from janusmon.tui.keys import Action
from janusmon.tui.panels import facts
from janusmon.tui.panels.idle import idle_causes
from janusmon.tui.panels.notices import no_device_work
from janusmon.tui.screens.base import LIST_KEYS, Hints, Screen
from janusmon.tui.search import Pattern
from janusmon.tui.timeline.details import Details, gap_facts
from janusmon.tui.timeline.rows import device_name
from janusmon.tui.timeline.selection import Selection

_DETAIL_ROWS = 5


def _host_code(gap: Gap) -> str:
    host = gap.host
    return host.parts[0][0] if host and host.parts else ""


def _words(gap: Gap) -> str:
    return " ".join([gap.cause.text, gap.after, *(gap.host.stack if gap.host else ())])


class Gaps(Screen):
    name = "Gaps"

    def __post_init__(self) -> None:
        self._table: TableView[Gap] = TableView(lambda gap: (gap.device, gap.window))

    def draw(self, width: int, height: int) -> list[Line]:
        state, run = self.state, self.state.run
        if (diagnosis := state.diagnosis()) is None:
            return explanation("Analysing…", [], width)
        wanted = state.filter
        gaps = [gap for gap in diagnosis.gaps if not wanted or wanted.matches(_words(gap))]
        self._table.fill(self._columns(diagnosis), gaps)
        if not diagnosis.gaps:
            reason = f"The device was never idle in {diagnosis.detail_scope}."
            reason = reason if run.span(*WORK) else no_device_work(state)
            return explanation("No gaps.", [reason], width)
        main, side = split(width)
        lines = idle_causes(diagnosis, main)[: height // 3]
        room = height - (0 if side else _DETAIL_ROWS)
        lines += self._table.draw("Longest gaps", main, room - len(lines))
        if (gap := self._table.selected) is None:
            return lines
        title = f"Idle {duration(gap.window.duration_ns)} on every stream"
        details = Details(title, gap_facts(run, gap), run.time(gap.window.start_ns))
        if side:
            return beside(lines, facts.full(details, side), main, height)
        return sized(lines, room) + facts.brief(details, width, _DETAIL_ROWS)

    def _columns(self, diagnosis: Diagnosis) -> list[ViewColumn[Gap]]:
        run, several = self.state.run, len(diagnosis.devices) > 1

        def device(gap: Gap) -> str:
            return device_name(run.catalog, gap.device, True)

        return [
            ViewColumn(
                "host", lambda x: NameCell(_host_code(x) or "-"), order=_host_code, least=22
            ),
            ViewColumn("cause", lambda x: x.cause.text, 21, lambda x: x.cause, 1, left=True),
            ViewColumn("next work", lambda x: NameCell(x.after, "dim"), drop=4, least=20),
            ViewColumn("device", device, 8, lambda x: x.device or 0, 2, present=several),
            ViewColumn(
                "at", lambda x: run.time(x.window.start_ns, 10**6), 10, lambda x: x.window, 3
            ),
            figure("idle", lambda x: x.window.duration_ns),
        ]

    def hints(self) -> Hints:
        return [("Enter", "show me"), ("jk", "gap"), *LIST_KEYS, ("y", "copy")]

    def act(self, action: Action) -> bool:
        if action is Action.ENTER and (gap := self._table.selected):
            self.go.show(Selection(gap.window, gap.lane, idle=True))
            return True
        return self._table.act(action)

    def find(self, pattern: Pattern, step: int) -> bool:
        return self._table.find(lambda gap: pattern.matches(_words(gap)), step)
