"""Idle time by its cause."""

from collections import Counter

from janusmon.analysis.common.results import Cause, Diagnosis, HostCause
from janusmon.model.units import duration, percent
from janusmon.tui.draw.charts import meter
from janusmon.tui.draw.layout import rule
from janusmon.tui.draw.text import Line, StyledText, dim, fit, indented, joined, labelled


def idle_causes(diagnosis: Diagnosis, width: int) -> list[Line]:
    devices, steps = diagnosis.devices, len(diagnosis.steps or ())
    by_cause: Counter[Cause] = sum((Counter(x.idle_by_cause) for x in devices), Counter())
    idle_ns, span_ns = by_cause.total(), sum(device.budget.span_ns for device in devices)
    each = len(devices) * (steps or 1)
    whole = "a step" if steps else "the time" if len(devices) == 1 else "a device's time"
    title = f"Idle {duration(idle_ns / each)}, {percent(idle_ns, span_ns)} of {whole}"
    lines = [rule(title, width, diagnosis.scope)]
    waits = any(each.cause == HostCause.WAITING_FOR_INPUT for each in diagnosis.findings)
    for cause, time_ns in by_cause.most_common():
        figures = StyledText(f"{duration(time_ns / each):>9}{percent(time_ns, idle_ns):>5}")
        bar = meter(time_ns, idle_ns, max(width - 49, 0), "warning")
        text = "no request, or host busy" if waits and cause == Cause.HOST else cause.text
        lines.append([*fit([StyledText(f"  {text}")], 27), *bar, figures, *dim(" of idle")])
    if len(devices) == 1 and (device := devices[0]).launch_delay_p50_ns is not None:
        delay = f"p50 {duration(device.launch_delay_p50_ns)}"
        delay += f", p95 {duration(device.launch_delay_p95_ns)}"
        depth = f"mean {device.queue_depth_mean or 0:.1f}, max {device.queue_depth_max}"
        queue = labelled("launch delay", delay), labelled("queue depth", depth)
        lines += indented([joined(queue, width=width - 2)], 2)
    return lines
