"""The rows and columns of the devices and of the programs, for a screen or a pipe."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from janusmon.analysis.common.labels import counted
from janusmon.backends.protocol import GpuState
from janusmon.model.gauges import Gauge
from janusmon.model.hardware.vendors import vendor_of
from janusmon.model.units import UNKNOWN, size
from janusmon.session.machine import MachineState
from janusmon.session.programs import ListedProgram
from janusmon.tui.draw.table import NameCell, ViewColumn, figure
from janusmon.tui.draw.text import Line, StyledText, dim, fit, inked, length, plain, right
from janusmon.tui.gauges import LatestGauges, show
from janusmon.tui.panels import vitals

_Row = TypeVar("_Row")
_MODEL_CELLS = 19


class DeviceRow(LatestGauges):
    def __init__(self, state: GpuState, is_host: bool = False) -> None:
        self.state, self.key, self.is_host = state, state.device.key, is_host
        index = str(state.device.index)
        self.label = vendor_of(state.device).label * index[0].isdigit() * (":" not in index) + index

    def latest(self, device: int | None, name: str) -> float | None:
        return self.state.gauges.get(name)


class ProgramRow(NamedTuple):
    program: ListedProgram
    gpus: list[DeviceRow]
    gpu_percent: float | None  # of the GPU that it keeps busiest
    gpu_bytes: float | None

    @property
    def where(self) -> str:
        labels = ",".join(gpu.label for gpu in self.gpus)
        return f"{len(self.gpus)} GPUs" if len(self.gpus) > 1 else labels


def device_rows(machine: MachineState) -> list[DeviceRow]:
    return [*map(DeviceRow, machine.gpus), DeviceRow(machine.host, is_host=True)]


def program_rows(machine: MachineState, devices: Sequence[DeviceRow]) -> list[ProgramRow]:
    """Runs first, then those that hold most of the GPUs, then the busiest."""
    rows = []
    for program in machine.programs:
        gpus = [gpu for gpu in devices if not gpu.state.users.keys().isdisjoint(program.pids)]
        uses = [[x for pid, x in gpu.state.users.items() if pid in program.pids] for gpu in gpus]
        shares = [_known_sum(x.utilization_percent for x in each) for each in uses]
        busiest = max((min(share, 100) for share in shares if share is not None), default=None)
        size_bytes = _known_sum(x.memory_bytes for each in uses for x in each)
        rows.append(ProgramRow(program, gpus, busiest, size_bytes))
    return sorted(rows, key=_prominence)


def _known_sum(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _prominence(row: ProgramRow) -> tuple[float, ...]:
    """Coarse, so that rows do not change places with every sample."""
    program, busy = row.program, (row.program.cpu_percent or 0) >= 10
    gigabytes = (row.gpu_bytes or 0) // 1e9
    return (
        not program.run,
        not row.gpus,
        -gigabytes,
        not busy,
        program.kind != "PyTorch",
        program.pid,
    )


def device_columns(bar: int, wide: bool) -> list[ViewColumn[DeviceRow]]:
    def name(row: DeviceRow) -> Line:
        model = row.state.device.name or ""
        if not wide and len(model) > _MODEL_CELLS:
            model = model.partition(" ")[2] or model  # without its maker
        return [StyledText(f"{row.label:<5} ", "bold"), StyledText(model)]

    def gauge(title: str, key: Gauge, cells: int, bar: int, drop: int) -> ViewColumn[DeviceRow]:
        def cell(row: DeviceRow) -> Line:
            if row.state.asleep:
                return dim("asleep" * (key == Gauge.UTILIZATION))
            if row.latest(0, key) is None:
                never = row.is_host and key != Gauge.UTILIZATION
                return right(dim("" if never else UNKNOWN), cells + bar + bool(bar))
            line = vitals.metered(row, 0, key, bar, cells)
            held = key == Gauge.SM_CLOCK and vitals.throttling(row, 0)
            return inked(line, "warning") if held else line

        gap = 2 * wide * bool(bar)  # so that a figure is not read with the next column's meter
        return ViewColumn(title, cell, cells + bar + bool(bar) + gap, None, drop, left=bool(bar))

    return [
        ViewColumn("device", name, least=20),
        gauge("utilisation", Gauge.UTILIZATION, 4, bar + bool(bar), 0),
        gauge("memory", Gauge.MEMORY_USED, 13, bar, 1),
        gauge("power", Gauge.POWER, 10, bar * wide // 2, 2),
        gauge("temp", Gauge.TEMPERATURE, 5, 0, 3),
        gauge("clock", Gauge.SM_CLOCK, 14, 0, 5),
    ]


def program_columns(rows: Sequence[ProgramRow], with_gpus: bool) -> list[ViewColumn[ProgramRow]]:
    def command(row: ProgramRow) -> Line:
        program = row.program
        return [StyledText(program.command, "" if program.is_mine else "dim")]

    def kind(row: ProgramRow) -> Line:
        return [StyledText(row.program.kind, "good bold" if row.program.run else "dim")]

    def of_gpus(
        title: str, value: Callable[[ProgramRow], float | None], name: Gauge, cells: int, drop: int
    ) -> ViewColumn[ProgramRow]:
        def cell(row: ProgramRow) -> str:
            return show(name, value(row)) if row.gpus else ""

        return ViewColumn(title, cell, cells, lambda x: -(value(x) or 0), drop, present=with_gpus)

    shared = not all(row.program.is_mine for row in rows)
    return [
        ViewColumn("command", command, least=26),
        ViewColumn("kind", kind, 9, drop=1, left=True),
        ViewColumn("pid", lambda x: str(x.program.pid), 7, lambda x: x.program.pid, 3),
        ViewColumn("user", _user, 8, _user, 2, left=True, present=shared),
        ViewColumn("GPU", lambda x: x.where, 6, lambda x: x.where or "~", 1, present=with_gpus),
        of_gpus("util", lambda x: x.gpu_percent, Gauge.UTILIZATION, 5, 1),
        of_gpus("GPU mem", lambda x: x.gpu_bytes, Gauge.MEMORY_USED, 8, 0),
        figure("CPU", lambda x: x.program.cpu_percent, lambda x: show(Gauge.CPU, x), 5),
        figure("RSS", lambda x: x.program.rss_bytes, size, 8, 4),
        figure("age", lambda x: x.program.age_s, age, 7, 5),
    ]


def _user(row: ProgramRow) -> str:
    return row.program.user or UNKNOWN


def age(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    length_s, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "s"))
    return f"{max(seconds, 0) // length_s:.0f} {unit}"


def remarks(machine: MachineState, devices: Sequence[DeviceRow]) -> list[tuple[str, str]]:
    """What the tables cannot say, with its ink."""
    held: dict[str, list[str]] = {}
    for row in devices:
        if why := plain([vitals.throttling(row, 0)]):
            held.setdefault(why, []).append(row.label)
    found = [(f"{', '.join(labels)}: {why}", "warning") for why, labels in held.items()]
    found += [(notice.text, "warning" if notice.warning else "dim") for notice in machine.notices]
    if not machine.rounds:
        found.append(("Looking for GPUs…", "dim"))
    elif not machine.gpus and not found:
        found.append(("No NVIDIA, AMD or Intel GPU was found.", "dim"))
    return found


def as_text(machine: MachineState) -> str:
    """Nothing is cut, and the command comes last."""
    devices = device_rows(machine)
    rows = program_rows(machine, devices)
    command, *others = program_columns(rows, bool(machine.gpus))
    said = [[StyledText(text)] for text, _ in remarks(machine, devices)]
    programs = _aligned([*others, command], rows)
    return plain([*_aligned(device_columns(0, True), devices), *said, [], *programs])


def _whole(cell: str | Line | NameCell) -> str:
    if isinstance(cell, NameCell):
        return cell.name
    return cell if isinstance(cell, str) else plain([cell]).strip()


def _aligned(columns: Sequence[ViewColumn[_Row]], rows: Sequence[_Row]) -> list[Line]:
    lines: list[Line] = [[] for _ in range(len(rows) + 1)]
    for column in (each for each in columns if each.present):
        cells = [[StyledText(_whole(x))] for x in (column.title, *map(column.cell, rows))]
        place, width = fit if column.left or not column.width else right, max(map(length, cells))
        for line, cell in zip(lines, cells, strict=True):
            line += [*place(cell, width), StyledText("  ")]
    return lines


def about(row: ProgramRow) -> str:
    program = row.program
    facts = [program.user, program.age_s and f"running for {age(program.age_s)}"]
    facts += [counted(len(program.pids), "process", "processes")] * (len(program.pids) > 1)
    facts += ["on " + ", ".join(gpu.label for gpu in row.gpus)] * bool(row.gpus)
    facts += [program.run and program.run.path and f"recording to {program.run.path}"]
    return " · ".join(str(fact) for fact in facts if fact)
