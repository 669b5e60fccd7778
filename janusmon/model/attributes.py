"""The types of the attributes that janusmon computes with."""

from typing import Annotated

import msgspec
from msgspec import Meta

from janusmon.model.entities import Attributes

_Count = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
_Amount = Annotated[float, Meta(ge=0, le=1e30)]

_TYPES: dict[str, object] = {
    key: shape
    for keys, shape in (
        ("grid block global_size", Annotated[list[_Count], Meta(min_length=1, max_length=3)]),
        ("compute_capability", tuple[_Count, _Count]),
        ("shape members own", list[_Count]),
        ("group_size group_rank peer thread partition", _Count),
        ("per_rank subgroups integrated gil", bool),
        ("frames", list[str]),
        ("comm_kernel pci", str),
        ("registers shared_bytes graph nan_count sm_count memory_bytes warp_size", _Count),
        ("max_threads_per_sm max_blocks_per_sm registers_per_sm shared_bytes_per_sm", _Count),
        ("flops reported_occupancy peak_bytes_per_s peak_flops_per_s", _Amount),
        ("error pending_count", _Count),
        ("sampled_ns", Annotated[int, Meta(ge=0, le=1 << 40)]),
        ("min max mean", float),
        ("stream src_device dst_device", int | str),
        ("domain space group clock unit dtype device uuid device_error call pending module", str),
    )
    for key in keys.split()
}


def well_typed(values: Attributes) -> Attributes:
    """Without the known keys whose values are of another type, as a file or a program may give."""
    wrong = [key for key in values.keys() & _TYPES.keys() if not _fits(values[key], _TYPES[key])]
    return {key: value for key, value in values.items() if key not in wrong} if wrong else values


def _fits(value: object, shape: object) -> bool:
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError:
        return False
    return True
