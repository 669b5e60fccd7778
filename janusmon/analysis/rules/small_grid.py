"""Kernels launch fewer blocks than the device has SMs."""

from collections.abc import Iterator

from janusmon.analysis.breakdowns.shapes import kernel_shapes
from janusmon.analysis.common.labels import brief
from janusmon.analysis.common.results import Finding, KernelShape
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.rules.wording import amount
from janusmon.model.hardware.vendors import is_gpu
from janusmon.model.units import percent

_SHAPES = 20
_MAX_FILL = 0.5
_FLOOR_NS = 20_000  # a kernel this short would gain little from more blocks


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    # A CPU's compute units also run the host, so leaving some free is no fault.
    devices = loaded.catalog.devices
    gpus = [x for x in loaded.devices if x.device is not None and is_gpu(devices[x.device])]
    if not gpus:
        return
    savings = [(_saving_ns(shape), shape) for shape in kernel_shapes(loaded, _SHAPES)]
    saving_ns = loaded.saving(each_ns for each_ns, _ in savings)
    if not loaded.matters(saving_ns):
        return
    _, worst = max(savings, key=lambda each: each[0])
    assert worst.occupancy is not None
    blocks, fill = worst.occupancy.blocks, worst.occupancy.sm_fill
    others = sum(each_ns > 0 for each_ns, _ in savings) - 1
    units, block = gpus[0].words.units, gpus[0].words.block
    yield Finding(
        RuleId.SMALL_GRID,
        saving_ns,
        f"{brief(worst.name)} uses {blocks} of {round(blocks / fill)} {units}",
        f"It ran alone for {amount(loaded, loaded.saving([worst.alone_ns]))} and left "
        f"{percent(1 - fill, 1)} of the {units} with no {block}."
        + (f" So did {others} more of the largest kernels." if others else "")
        + " The saving assumes that the work would spread evenly.",
        f"Split the work into more {block}s, use a larger batch, or run independent kernels on "
        "other streams at the same time.",
        worst.instance,
    )


def _saving_ns(shape: KernelShape) -> float:
    if shape.occupancy is None or shape.occupancy.sm_fill > _MAX_FILL:
        return 0
    shortest_ns = max(shape.alone_ns * shape.occupancy.sm_fill, shape.count * _FLOOR_NS)
    return max(shape.alone_ns - shortest_ns, 0)
