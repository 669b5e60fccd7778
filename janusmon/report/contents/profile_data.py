"""An analysis as the JSON of `janus profile analyze`. Every key here is public."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

from janusmon.analysis.common.communication import CollectiveTotal, RankTotal
from janusmon.analysis.common.results import (
    Analysis,
    DeviceDiagnosis,
    Diagnosis,
    Finding,
    Gap,
    HostCode,
    KernelShape,
    Steps,
    ThreadStacks,
)
from janusmon.analysis.common.totals import Budget, GaugeTotal, StreamTotal
from janusmon.model.catalog import Catalog
from janusmon.report.contents import model_data

SCHEMA = 1

Data = dict[str, Any]

_BUDGET_KEYS = (
    *("span_ns", "busy_ns", "compute_ns", "exposed_comm_ns", "exposed_copy_ns", "idle_ns"),
    *("missing_ns", "nothing_queued_ns", "queued_ns", "unknown_ns", "comm_overlap", "copy_overlap"),
)


def data(analysis: Analysis) -> Data:
    tables, catalog, diagnosis = analysis.tables, analysis.store.catalog, analysis.diagnosis
    return {
        "schema": SCHEMA,
        "title": analysis.info.title,
        "span_ns": analysis.span_ns,
        "busy_ns": analysis.busy_ns,
        "kernels": [asdict(row) for row in tables.kernels],
        "transfers": [asdict(row) for row in tables.transfers],
        "memsets": {"count": tables.memsets.count, "total_ns": tables.memsets.total_ns},
        "streams": [_stream(catalog, stream) for stream in analysis.streams],
        "devices": [_device(catalog, d.device) | _budget(d.budget) for d in analysis.devices],
        "ranges": [asdict(row) for row in tables.ranges],
        "warps": [asdict(row) for row in tables.warps],
        "memory": [asdict(row) | _device(catalog, row.device) for row in analysis.memory],
        **model_data.data(analysis.model),
        "collectives": [_collective(row) for row in analysis.communication.collectives],
        "ranks": [_rank(catalog, row) for row in analysis.communication.ranks],
        "gauges": [_gauge(catalog, row) for row in analysis.gauges],
        "window": diagnosis.window._asdict(),
        "steps": _steps(diagnosis.steps),
        "findings": [_finding(catalog, finding) for finding in diagnosis.findings],
        "time_lost": [
            {"cause": cause, "total_ns": total_ns}
            for cause, total_ns in diagnosis.time_lost.by_cause.items()
        ],
        "in_window": _in_window(catalog, diagnosis),
        "clock_skew_ns": diagnosis.clock_skew_ns,
        "quality": asdict(analysis.quality),
        "notices": [*(notice.text for notice in analysis.notices), *diagnosis.left_out],
    }


def _collective(row: CollectiveTotal) -> Data:
    keys = "count", "bytes", "total_ns", "matched", "wait_ns", "transfer_ns", "bus_bytes_per_s"
    sizes = [{key: getattr(each, key) for key in keys} for each in row.sizes]
    return asdict(row) | {"operation": row.operation.label, "sizes": sizes}


def _rank(catalog: Catalog, row: RankTotal) -> Data:
    process = catalog.sources[row.source]
    keys = "total_ns", "wait_ns", "transfer_ns", "caused_wait_ns", "last_count"
    where = {"rank": process.rank, "host": process.host, "pid": process.pid}
    device = {"device": _device(catalog, row.device)["device"]}
    return where | device | {key: getattr(row, key) for key in keys}


def _gauge(catalog: Catalog, row: GaugeTotal) -> Data:
    owner = _device(catalog, row.device)
    if row.source is not None:
        owner |= {
            "host": catalog.sources[row.source].host,
            "rank": catalog.sources[row.source].rank,
        }
    return owner | {key: getattr(row, key) for key in ("name", "count", "min", "mean", "max")}


def _steps(steps: Steps | None) -> Data | None:
    if steps is None:
        return None
    return {
        "count": len(steps),
        "origin": steps.origin,
        "guessed": steps.guessed,
        "mean_ns": steps.window.duration_ns // len(steps),
        "p50_ns": steps.p50_ns,
        "p95_ns": steps.p95_ns,
        "max_ns": int(steps.durations_ns.max()),
        "traced": steps.traced,
    }


def _in_window(catalog: Catalog, diagnosis: Diagnosis) -> Data:
    steps = _steps(diagnosis.steps)
    return {
        "scope": diagnosis.scope,
        "steps": steps and {key: steps[key] for key in ("origin", "count", "p50_ns", "p95_ns")},
        "devices": [_diagnosed(catalog, diagnosis, device) for device in diagnosis.devices],
        "detail": diagnosis.detail_window._asdict() | {"scope": diagnosis.detail_scope},
        "gaps": [_gap(catalog, gap) for gap in diagnosis.gaps],
        "operators": [asdict(row) for row in diagnosis.operators],
        "stages": [asdict(row) for row in diagnosis.stages],
        "shapes": [_shape(row) for row in diagnosis.shapes],
        "chains": [
            {key: getattr(chain, key) for key in ("kernels", "count", "kernel_ns", "gap_ns")}
            for chain in diagnosis.chains
        ],
    }


def _budget(budget: Budget) -> Data:
    return {key: getattr(budget, key) for key in _BUDGET_KEYS}


def _device(catalog: Catalog, device: int | None) -> Data:
    if device is None:
        return dict.fromkeys(("host", "rank", "device", "name"))
    found = catalog.devices[device]
    return {
        "host": found.host,
        "rank": found.rank,
        "device": found.index,
        "name": found.name or None,
    }


def _lane(catalog: Catalog, lane: int) -> Data:
    found = catalog.lanes[lane]
    source = catalog.sources[found.source]
    device = None if found.device is None else catalog.devices[found.device].index
    return {"host": source.host, "pid": source.pid, "rank": source.rank, "device": device}


def _stream(catalog: Catalog, stream: StreamTotal) -> Data:
    lane = catalog.lanes[stream.lane]
    totals = {"name": lane.name, "count": stream.count, "busy_ns": stream.busy_ns}
    return _lane(catalog, stream.lane) | {"stream": lane.ident} | totals


def _finding(catalog: Catalog, finding: Finding) -> Data:
    keys = "rule", "saving_ns", "summary", "evidence", "advice", "cause", "name", "rank"
    instance, steps = finding.instance, finding.steps
    return {key: getattr(finding, key) for key in keys} | {
        "steps": steps
        and {"first": steps.first, "last": steps.last, "count": len(steps), "period": steps.period},
        "stacks": finding.stacks and _stacks(finding.stacks),
        "instance": instance
        and instance.window._asdict()
        | _lane(catalog, instance.lane)
        | {"lane": catalog.lanes[instance.lane].ident, "stack": instance.stack},
    }


def _stacks(stacks: ThreadStacks) -> Data:
    threads = [
        {"name": name, "holds_gil": each.holds_gil, "frames": [x.name for x in each.frames]}
        for each in stacks.threads
        for name in each.threads
    ]
    time_ns = stacks.time_ns if threads else None
    return {"time_ns": time_ns, "threads": threads, "why_not": stacks.why_not}


def _host_code(code: HostCode | None) -> Data | None:
    if code is None:
        return None
    parts = [{"name": name, "total_ns": total_ns} for name, total_ns in code.parts]
    return {"stack": code.stack, "line": code.line, "parts": parts}


def _diagnosed(catalog: Catalog, diagnosis: Diagnosis, device: DeviceDiagnosis) -> Data:
    budgets = device.step_budgets
    edges_ns = diagnosis.steps.edges_ns[-len(budgets) - 1 :].tolist() if diagnosis.steps else []
    return {
        **_device(catalog, device.device),
        **_budget(device.measured or device.budget),
        "estimated": device.measured and _budget(device.budget),
        "host_code": _host_code(device.host),
        "launch_delay_p50_ns": device.launch_delay_p50_ns,
        "launch_delay_p95_ns": device.launch_delay_p95_ns,
        "queue_depth_mean": device.queue_depth_mean,
        "queue_depth_max": device.queue_depth_max,
        "steps": [
            {"start_ns": start_ns, "end_ns": end_ns} | _budget(budget)
            for (start_ns, end_ns), budget in zip(pairwise(edges_ns), budgets, strict=True)
        ],
    }


def _gap(catalog: Catalog, gap: Gap) -> Data:
    return {
        **_lane(catalog, gap.lane),
        **gap.window._asdict(),
        "cause": gap.cause.name.lower(),
        "nothing_queued_ns": gap.nothing_queued_ns,
        "before": gap.before,
        "after": gap.after,
        "host_code": _host_code(gap.host),
    }


def _shape(shape: KernelShape) -> Data:
    return {key: value for key, value in asdict(shape).items() if key != "instance"}
