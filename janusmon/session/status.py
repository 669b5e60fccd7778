"""The lines that a headless run prints as it goes."""

from collections.abc import Iterable

import numpy as np

from janusmon.analysis.common.results import Finding, Steps
from janusmon.model import units
from janusmon.model.events import RANGES, WORK, Kind
from janusmon.model.metrics import Metric
from janusmon.model.text.names import printable
from janusmon.model.totals import Totals
from janusmon.model.tracks import Layer, Track
from janusmon.report.contents import stacks
from janusmon.session.session import Session
from janusmon.session.watch import LiveDiagnosis
from janusmon.store.busy import Grid

_SECOND_NS = 1_000_000_000
_CELL_NS = _SECOND_NS // 10


class StatusLines:
    def __init__(self, session: Session, told: Iterable[str] = ()) -> None:
        self._session = session
        self._store = session.store
        self._watch = LiveDiagnosis(session.store)
        self._told = set(told)

    def next(self) -> list[str]:
        """What is newly to be known, urgent findings that are new, and then the status."""
        self._session.poll()
        news = [line for each in self._watch.news() for line in _announced(each)]
        diagnosis = self._watch.poll()
        texts = [*(notice.text for notice in self._store.notices), *diagnosis.left_out]
        untold = [text for text in dict.fromkeys(texts) if text not in self._told]
        self._told.update(untold)
        return [*untold, *news, self._status(diagnosis.steps)]

    def _status(self, steps: Steps | None) -> str:
        store, totals = self._store, self._store.totals()
        elapsed_s = max((store.now_ns or 0) - (store.info.start_ns or 0), 0) / 1e9
        parts = [f"{elapsed_s:.1f} s"]
        if Metric.KERNEL_TIME in store.info.metrics:
            kernels = totals.where(Kind.KERNEL)
            parts.append(f"{kernels.count:,} kernels ({units.duration(kernels.total_ns)})")
        if Metric.TRANSFER_BW in store.info.metrics:
            parts.append(_copied(totals))
        if totals.is_kind(*WORK).any():
            parts.append(f"busy {self._busy(totals)}")
        elif ranges := totals.where(*RANGES).count:
            parts.append(f"{ranges:,} ranges")
        if steps:
            parts.append(f"step {units.duration(steps.p50_ns)}{' (guessed)' * steps.guessed}")
        if store.is_sampled:
            parts.append(f"traced {steps.traced:,} of {len(steps):,}" if steps else "sampled")
        parts.append(f"lost {store.quality().dropped:,}")
        parts.append(f"lag {units.duration(self._session.lag_ns)}")
        return "  ".join(parts)

    def _busy(self, totals: Totals) -> str:
        """Each device's busy share of the last second that has been delivered whole."""
        store = self._store
        end_ns = min([store.now_ns or 0, *store.undelivered().start_ns[-1:].tolist()])
        grid = Grid(end_ns // _CELL_NS * _CELL_NS - _SECOND_NS, _CELL_NS, _SECOND_NS // _CELL_NS)
        lanes = totals.where(*WORK).lane
        devices = np.unique(store.catalog.lane_devices()[lanes])
        working = set(store.catalog.lane_sources()[lanes].tolist())
        busy = store.busy([Track(device, Layer.DEVICE) for device in devices.tolist()], grid)
        traced_ns = _SECOND_NS - store.untraced(grid.window, working).total_ns
        return " ".join(
            units.percent(min(int(cells.sum()), traced_ns), traced_ns) for cells in busy.values()
        )


def _announced(finding: Finding) -> list[str]:
    lines = [f"{finding.rule}: {finding.summary}"]
    if finding.stacks is not None:
        lines += [stacks.heading(finding.stacks), *stacks.lines(finding.stacks, stacks.FEW)]
    return list(map(printable, lines))


def _copied(totals: Totals) -> str:
    copies = totals.where(Kind.COPY)
    if not len(sized := copies.sized):
        return f"{copies.count:,} copies"
    size_bytes, others = sized.size_bytes, copies.count - sized.count
    copied = f"copied {units.size(size_bytes)} at {units.bandwidth(size_bytes, sized.total_ns)}"
    return f"{copied} (and {others:,} of unknown size)" if others else copied
