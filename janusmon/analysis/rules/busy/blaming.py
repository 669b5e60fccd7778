"""What these rules share: when blamed kernels matter, what they could save, and where they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from janusmon.analysis.common.columns import covered, distinct, named
from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.model_view import KernelClass
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.device.view import DeviceView
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.operators.classed import Classed
from janusmon.analysis.operators.forest import NODE_WRAPPER, Role
from janusmon.analysis.operators.inputs import Inputs
from janusmon.analysis.operators.placing import Placer
from janusmon.analysis.rules.wording import amount
from janusmon.model.entities import Device
from janusmon.model.events import Floats, Ints, Kind, Mask
from janusmon.model.hardware.peaks import DevicePeaks, Precision, peaks_of
from janusmon.model.intervals import Intervals
from janusmon.model.units import percent

BANDWIDTH_REACHED = 0.7
"""Of the peak. This and the shares of peak FLOP/s in the rules are cautious guesses."""

_OF_COMPUTE = 0.1
_OF_WINDOW = 0.01
_SHORTEST_NS = 2000  # no kernel is quicker


@dataclass(frozen=True, slots=True, eq=False)
class Suspects:
    """One device's kernels in the window, in order on each stream."""

    view: DeviceView
    kernels: Classed

    @property
    def device(self) -> Device:
        at = self.view.device
        return Device("") if at is None else self.view.catalog.devices[at]

    @property
    def peaks(self) -> DevicePeaks:
        return peaks_of(self.device)

    def named(self, test: Callable[[str], object]) -> Mask:
        return named(self.view.catalog, self.kernels.work.name, test)

    def launched_by(self, test: Callable[[str], object]) -> Mask:
        """Which kernels' operator passes the test. One with none has an empty name."""
        return named(self.view.catalog, self.kernels.forest.spans.name[self.kernels.call], test)

    def of_class(self, *classes: KernelClass) -> Mask:
        return np.isin(self.kernels.classes, [each.code for each in classes])

    def runs(self, member: Mask) -> Ints:
        """A number for each run of members on a stream, shared with the kernel before it."""
        lane = self.kernels.work.lane.astype(np.int64)
        return np.cumsum(~member | (np.diff(lane, prepend=-1) != 0))

    def above_floor(self, blamed: Mask, precision: Precision | None, reached: float) -> Floats:
        """Each blamed kernel's time above what its FLOPs and bytes need, or else half of it."""
        kernels, peaks, found = self.kernels[blamed], self.peaks, np.zeros(len(blamed))
        each, index = kernels.arithmetic({})
        floors_ns = np.full(len(each), np.nan)
        for at, call in enumerate(each):
            peak = peaks.flops_per_s.get(precision or call.precision or Precision.FP64)
            if call.flops and call.bytes and peak and peaks.bytes_per_s:
                moving_s = call.bytes / (BANDWIDTH_REACHED * peaks.bytes_per_s)
                floors_ns[at] = max(call.flops / (reached * peak), moving_s) * 1e9
        duration_ns, calls = kernels.duration_ns, kernels.call + 1
        share = duration_ns / np.bincount(calls, duration_ns)[calls].clip(min=1)
        floor_ns = np.where(np.isnan(floors_ns[index]), duration_ns / 2, floors_ns[index] * share)
        found[blamed] = (duration_ns - floor_ns.clip(min=_SHORTEST_NS)).clip(min=0)
        return found


class BlamedKernels(NamedTuple):
    kernels: Mask
    gain_ns: Floats  # for each of the device's kernels
    gaps_ns: int = 0  # idle time that would go too
    telling: Mask | None = None  # those of the kernels that are best to point at


@dataclass(frozen=True, slots=True, eq=False)
class KernelFault:
    """Blamed kernels that matter, and the calls among them that take most time."""

    loaded: LoadedWindow
    blamed: list[tuple[Suspects, BlamedKernels]]
    time_ns: int
    compute_ns: int
    saving_ns: int
    suspects: Suspects
    row: int  # of the longest kernel of those calls
    module: str | None
    other_modules: int

    @property
    def kernel(self) -> str:
        return self.loaded.catalog.names[int(self.suspects.kernels.work.name[self.row])]

    @property
    def inputs(self) -> Inputs:
        return self.suspects.kernels.inputs(self.suspects.kernels.call[self.row])

    @property
    def node(self) -> str:
        """The backward node that launched the kernel. It is empty if there is none."""
        kernels = self.suspects.kernels
        node = kernels.forest.enclosing(Role.NODE)[kernels.span[self.row]]
        return kernels.operator(node).removeprefix(NODE_WRAPPER)

    @property
    def share(self) -> str:
        return f"{percent(self.time_ns, self.compute_ns)} of compute time"

    def finding(self, rule: RuleId, summary: str, why: str, advice: str) -> Finding:
        kernels = self.suspects.kernels
        operator = kernels.operator(kernels.call[self.row])
        where = f", from {brief(operator)} {self.inputs.text}".rstrip() if operator else ""
        if self.module:
            where += f" in {brief(self.module)}"
            where += f" and {self.other_modules} more like it" * (self.other_modules > 0)
        elif self.node not in ("", operator):
            where += f" in {brief(self.node)}"
        hidden = " No saving is expected until other work shrinks." * (self.saving_ns <= 0)
        return Finding(
            rule,
            self.saving_ns or None,
            summary,
            f"These kernels run for {amount(self.loaded, self.time_ns)}. Most is in "
            f"{brief(self.kernel)}{where}. {why}{hidden}",
            advice,
            self.loaded.instance(kernels.work.row(self.row)),
            name=self.module or self.kernel,
        )


def faults(
    loaded: LoadedWindow, blame: Callable[[Suspects], BlamedKernels | None]
) -> Iterator[KernelFault]:
    """One, if the blamed kernels take a tenth of compute time and a hundredth of the window."""
    everyone = [Suspects(view, kernels) for view, kernels in loaded.classed]
    blamed = [(each, found) for each in everyone if (found := blame(each)) and found.kernels.any()]
    times_ns = [int(each.kernels.duration_ns[found.kernels].sum()) for each, found in blamed]
    compute_ns = loaded.saving(
        each.kernels.duration_ns[~each.of_class(KernelClass.COMMUNICATION)].sum()
        for each in everyone
    )
    time_ns, gaps_ns = loaded.saving(times_ns), loaded.saving(each.gaps_ns for _, each in blamed)
    at_stake_ns = time_ns + gaps_ns
    if at_stake_ns < _OF_COMPUTE * compute_ns or not loaded.matters(at_stake_ns, _OF_WINDOW):
        return
    saving_ns = loaded.saving(_exposed_gain_ns(*each) for each in blamed) + gaps_ns
    suspects, found = blamed[int(np.argmax(times_ns))]
    telling = found.kernels if found.telling is None else found.telling
    site = _worst_site(suspects.kernels, np.flatnonzero(telling))
    yield KernelFault(loaded, blamed, time_ns, compute_ns, saving_ns, suspects, *site)


def _exposed_gain_ns(suspects: Suspects, blame: BlamedKernels) -> float:
    """A kernel gains nothing while a collective or a copy would keep the device busy anyway."""
    kernels, work = suspects.kernels.work[blame.kernels], suspects.view.submitted.work
    beside = work.is_kind(Kind.COPY) | suspects.view.catalog.collectives().take(work.name)
    hidden_ns = covered(Intervals.of(work[beside]), kernels.start_ns, kernels.end_ns)
    exposed = 1 - hidden_ns / kernels.duration_ns.clip(min=1)
    return max(float(blame.gain_ns[blame.kernels] @ exposed), 0)


def _worst_site(kernels: Classed, rows: Ints) -> tuple[int, str | None, int]:
    """Of the kernel and inputs with most time: a row, its module, and how many others have them."""

    def heaviest(rows: Ints, *columns: Ints) -> Ints:
        index = distinct(*columns)[1]
        found: Ints = rows[index == np.bincount(index, kernels.duration_ns[rows]).argmax()]
        return found

    forest = kernels.forest
    attrs = forest.spans.attrs[kernels.call[rows]]
    rows = heaviest(rows, kernels.work.name[rows].astype(np.int64), attrs.astype(np.int64))
    placer = Placer(forest.catalog)
    modules = placer.place_modules(forest)[kernels.span]
    others = len(np.setdiff1d(modules[rows], 0)) - 1
    if others >= 0:
        rows = rows[modules[rows] > 0]
        rows = heaviest(rows, modules[rows])
    row = int(rows[kernels.duration_ns[rows].argmax()])
    return row, placer.modules.names[modules[row]][-1] if others >= 0 else None, max(others, 0)
