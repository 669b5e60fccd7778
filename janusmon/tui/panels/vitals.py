"""The latest gauges, in a few words."""

from janusmon.model.catalog import Catalog
from janusmon.model.gauges import Gauge, throttled_by
from janusmon.tui import gauges
from janusmon.tui.draw.charts import meter
from janusmon.tui.draw.text import Line, StyledText, joined, labelled, right
from janusmon.tui.gauges import LatestGauges, Readings
from janusmon.tui.timeline.rows import device_name

INKS = {Gauge.UTILIZATION: "compute", Gauge.MEMORY_USED: "comm", Gauge.POWER: "copy"}
_ALARMING = {Gauge.MEMORY_USED: 0.9, Gauge.TEMPERATURE: 0.85}  # shares of the ceiling


def against_limit(readings: LatestGauges, device: int | None, name: str) -> str:
    """Such as 412/700 W; the value alone where it has no limit."""
    value, limit = readings.text(device, name), readings.ceiling(device, name)
    if limit is None or " " not in value:
        return value
    shown_limit = gauges.show(name, limit)
    number, unit = value.split()
    return f"{number if shown_limit.endswith(' ' + unit) else number + unit}/{shown_limit}"


def metered(readings: LatestGauges, device: int, name: Gauge, bar_cells: int, cells: int) -> Line:
    value, limit = readings.latest(device, name), readings.ceiling(device, name)
    alarming = bool(value and limit and name in _ALARMING and value >= _ALARMING[name] * limit)
    text = against_limit(readings, device, name)
    figure = right([StyledText(text, "bad bold" * alarming)], cells)
    if not bar_cells:
        return figure
    bar = meter(value, limit, bar_cells, "bad" if alarming else INKS[name])
    return joined([bar, figure], " ")


def throttling(readings: LatestGauges, device: int) -> Line:
    """Why the clocks are held down; empty if they are not."""
    causes = throttled_by(int(readings.latest(device, Gauge.THROTTLE) or 0))
    return [StyledText(f"throttled by {causes}", "warning bold")] if causes else []


def device_line(readings: Readings, catalog: Catalog, device: int, width: int) -> Line:
    parts = [
        [StyledText(f" {device_name(catalog, device)}", "bold")],
        labelled("util", readings.text(device, Gauge.UTILIZATION)),
        labelled("memory", against_limit(readings, device, Gauge.MEMORY_USED)),
        throttling(readings, device),
        [StyledText(against_limit(readings, device, Gauge.POWER))],
        [StyledText(readings.text(device, Gauge.TEMPERATURE))],
    ]
    return joined(parts, width=width)


def host_line(readings: Readings, width: int) -> Line:
    names = {"CPU": Gauge.CPU, "RSS": Gauge.RSS, "threads": Gauge.THREADS}
    parts = [labelled(label, readings.text(None, name)) for label, name in names.items()]
    return joined([[StyledText(" host", "bold")], *parts], width=width)
