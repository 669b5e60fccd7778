"""The run at a glance: the step, where its time goes, each stream, and the top kernels."""

from janusmon.analysis.common.results import DeviceDiagnosis, Diagnosis
from janusmon.model.events import RANGES, WORK, Kind
from janusmon.model.units import duration, rate
from janusmon.tui.background import Later
from janusmon.tui.draw.layout import beside, rule, share_rows, sized, split
from janusmon.tui.draw.table import TableView
from janusmon.tui.draw.text import Line, StyledText, dim, joined, labelled, paragraphs
from janusmon.tui.gauges import Readings
from janusmon.tui.keys import Action
from janusmon.tui.panels import budget, copies, occupancy, vitals
from janusmon.tui.panels.findings import FindingsTable
from janusmon.tui.panels.idle import idle_causes
from janusmon.tui.panels.kernels import TotalsTable
from janusmon.tui.panels.notices import no_device_work, notice_lines
from janusmon.tui.screens.base import Hints, Panels, Screen, applying
from janusmon.tui.search import Pattern
from janusmon.tui.snapshot import scope_label
from janusmon.tui.state import Listing
from janusmon.tui.timeline.jumps import instance_of
from janusmon.tui.timeline.plot import MARGINS
from janusmon.tui.timeline.rows import Row, Style, outline
from janusmon.tui.timeline.selection import Selection

_HEADING_ROWS = 4
_TOP_KERNELS = 10
_MAX_LANE_HEIGHT = 5
_SPARE_ROWS = 6  # from this many, ranges are listed under the kernels


class Overview(Screen):
    name = "Overview"

    def __post_init__(self) -> None:
        self._findings = FindingsTable()
        self._devices: TableView[DeviceDiagnosis] = TableView(lambda device: device.label)
        self._totals, self._ranges = TotalsTable(), TotalsTable()
        self._copies: TableView[copies.Route] = TableView(lambda route: (route.name, route.memory))
        self._panels = Panels()
        self._readings: Later[Readings] = Later(self.state.background)

    def draw(self, width: int, height: int) -> list[Line]:
        state, run = self.state, self.state.run
        main, side = split(width)
        grid = occupancy.recent_grid(state, max(main - MARGINS, 2))
        readings = self._readings.get(state.scope, lambda: Readings(run, grid), (grid, run.version))
        diagnosis = state.diagnosis()
        title = self._fill(diagnosis, state.listing(), side)
        top = self._top(diagnosis, main, height)
        foot = [] if side else self._foot(readings, main)
        lanes, room = occupancy.lanes(run), height - len(top) - len(foot)
        tall = self._lane_height(lanes, room)
        advice = [] if side else self._findings.advice(main, 2)
        finding_rows, device_rows, total_rows, lane_rows = self._share(
            room, len(advice), len(lanes) * tall, bool(title)
        )
        if finding_rows <= len(self._findings.rows) + len(advice):
            advice = self._findings.advice(main, 1)
        focus = self._panels.focus
        findings = self._findings.panel(main, finding_rows - len(advice), focus is self._findings)
        tall = max(min(tall, (lane_rows - 1) // max(len(lanes), 1)), 1)
        owners = "Ranks" if len(run.scopes) > 1 else "Devices"
        lines = [
            *(findings + advice)[:finding_rows],
            *self._devices.draw(owners, main, device_rows, focus is self._devices),
            *occupancy.panel(state, lanes, grid, readings, lane_rows, tall),
            *self._totals.draw(title, main, total_rows, focus is self._totals),
        ]
        listing, spare = state.listing(), room - len(lines)
        if listing and listing.tables.ranges and title == "Kernels" and spare >= _SPARE_ROWS:
            self._ranges.fill_ranges(listing.tables, state.comparison())
            lines += self._ranges.draw("Ranges and operators", main, spare, focused=False)
        if side:
            return beside(top + lines, self._side(readings, side, height), main, height)
        return top + sized(lines, room) + foot

    def _fill(self, diagnosis: Diagnosis | None, listing: Listing | None, side: int) -> str:
        """Returns the title of the table of totals; nothing if there is none."""
        state, title = self.state, ""
        self._findings.fill_from(diagnosis)
        devices = diagnosis.devices if diagnosis else ()
        self._devices.fill(budget.device_columns(), devices if len(devices) > 1 else ())
        if listing is not None:
            self._copies.fill(copies.COLUMNS, copies.routes(listing))
            if listing.kernel_ns or state.run.span(Kind.KERNEL):
                title = "Kernels"
                self._totals.fill_kernels(state, listing)
            elif state.run.span(*RANGES):
                title = "Ranges and operators"
                self._totals.fill_ranges(listing.tables, state.comparison())
        self._panels.offer(
            [self._findings, self._devices, self._totals, *[self._copies] * bool(side)]
        )
        return title

    def _top(self, diagnosis: Diagnosis | None, width: int, height: int) -> list[Line]:
        state, run = self.state, self.state.run
        working = bool(run.span(*WORK) or run.open.is_kind(*WORK).any())
        lines = notice_lines(state, width, max(height // 10, 1) * (1 if working else 2))
        if not working:
            lines += paragraphs([(no_device_work(state), "bold")], width, 1, None)
        if diagnosis is not None and diagnosis.devices:
            unsealed = None if diagnosis.steps else state.unsealed_steps()
            lines += budget.left_out(diagnosis, width)
            lines.append(budget.headline(diagnosis, unsealed, state.comparison(), width))
            lines += budget.summary(diagnosis, width)
            lines += [[]] if unsealed else budget.loss(diagnosis, run.live, width)
        elif working:
            lines += [dim(" Analysing…"), [], []]
        return lines

    def _share(self, room: int, advice: int, lanes: int, totals: bool) -> list[int]:
        """Rows for findings, devices, totals and lanes. Many devices crowd out their lanes."""
        diagnosis, devices = self.state.diagnosis(), len(self._devices.rows)
        analysed = diagnosis is not None and bool(diagnosis.devices or diagnosis.findings)
        bodies = [
            (max(len(self._findings.rows) + self._findings.is_clear, 1) + advice) * analysed,
            devices,
            len(self._totals.rows) * totals,
            lanes,
        ]
        least = [3 + min(advice, 2), max(min(devices + 1, room - 8), 3), 3, max(devices + 1, 3)]
        return share_rows(room, [body and body + 1 for body in bodies], least)

    def _lane_height(self, lanes: list[Row], room: int) -> int:
        """A few streams get taller bars, out of rows that the tables can spare."""
        others = len(self._findings.rows) + len(self._devices.rows) + _HEADING_ROWS
        spare = room - others - min(len(self._totals.rows), max(room // 3, _TOP_KERNELS))
        devices = any(row.style is Style.DEVICE for row in lanes)
        return max(min(spare // len(lanes), _MAX_LANE_HEIGHT), 1) if devices else 1

    def _foot(self, readings: Readings | None, width: int) -> list[Line]:
        rates = [
            labelled(
                f"{x.name} {x.memory}".strip(),
                rate(x.bytes_per_s) if x.bytes_per_s else duration(x.total_ns),
            )
            for x in self._copies.rows
            if x.match.kinds != (Kind.MEMSET,)
        ]
        lines = [joined([[StyledText(" Copies", "bold")], *rates], width=width)] if rates else []
        return lines + self._vitals(readings, width)[:1]

    def _vitals(self, readings: Readings | None, width: int) -> list[Line]:
        if readings is None:
            return []
        catalog = self.state.run.catalog
        lines = [vitals.device_line(readings, catalog, each, width) for each in readings.devices]
        return lines + [vitals.host_line(readings, width)] * readings.has(None, "rss_bytes")

    def _side(self, readings: Readings | None, width: int, height: int) -> list[Line]:
        focus, foot = self._panels.focus, []
        if self._copies.rows:
            foot += [[], *self._copies.draw("Copies", width, height // 5, focus is self._copies)]
        if lines := self._vitals(readings, width):
            foot += [[], rule("Gauges", width, "i shows all"), *lines[: height // 5]]
        lines = self._findings.explained(width)[: height - len(foot)]
        diagnosis = self.state.diagnosis()
        idle = [[], *idle_causes(diagnosis, width)] if diagnosis and diagnosis.devices else []
        lines += idle * (len(lines + idle + foot) <= height) + foot
        return lines[1:] if lines and not lines[0] else lines

    def hints(self) -> Hints:
        run, focused = self.state.run, self._panels.focus is not None
        finding = self._findings.selected
        return applying(
            (focused, "Enter", "show me"),
            (finding and finding.stacks, "F", "stacks"),
            (self.state.following, "Space", "freeze"),
            (True, "9", "worst step"),
            (len(run.scopes) > 1, "K", "late rank"),
            (run.span(Kind.OP), "M", "top module"),
            (len(run.scopes) > 1, "r", "one rank"),
            (focused, "Tab", "panel"),
            (run.span(Kind.GAUGE) is not None, "i", "gauges"),
            (run.store.info.origin == "live", "o", "output"),
            (True, "/", "search"),
            (True, "\\", "filter"),
        )

    def act(self, action: Action) -> bool:
        focus, finding = self._panels.focus, self._findings.selected
        if action is Action.FLAME and finding and finding.stacks:
            self.go.show_stacks()
            return True
        if action is not Action.ENTER or focus is None:
            return self._panels.act(action)
        if focus is self._findings and finding:
            self.go.show(instance_of(self.state.run, finding))
        elif focus is self._devices and (device := self._devices.selected):
            self._narrow_to(device)
        elif (row := focus.selected) is not None:
            self.go.show_longest(row.match)
        return True

    def _narrow_to(self, device: DeviceDiagnosis) -> None:
        """A rank is shown alone. A device of the only process is shown on the timeline."""
        run, catalog = self.state.run, self.state.run.catalog
        rows = (x for x in outline(run) if x.style is Style.DEVICE and x.owner == device.device)
        lane = next((row.lanes[0] for row in rows), None)
        labels = [scope.label for scope in run.scopes]
        own = None if lane is None else scope_label(catalog.sources, catalog.lanes[lane].source)
        own = own or next((x for x in labels if f"{x} " in f"{device.label} "), None)
        if len(labels) > 1 and self.state.scope is None and own in labels:
            self.state.narrow(own)
        else:
            self.go.show(Selection(run.activity, lane))

    def find(self, pattern: Pattern, step: int) -> bool | None:
        if self._panels.focus is not self._totals:
            return None
        return self._totals.find(lambda entry: pattern.matches(entry.name), step)
