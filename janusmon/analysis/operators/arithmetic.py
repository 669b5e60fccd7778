"""The FLOPs of an operator, and the bytes that it must move at least, from its inputs."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

from janusmon.analysis.operators.classes import POINTWISE
from janusmon.analysis.operators.inputs import Inputs, Operand
from janusmon.model.hardware.peaks import Precision


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """A multiply-add is two FLOPs. Only matmul, convolution and attention have any."""

    flops: int | None = None
    bytes: int | None = None
    precision: Precision | None = None
    repeated_flops: int = 0  # of those, what attention's backward pass computes again


def _bytes(*operands: Operand, written: int = 0) -> int | None:
    """What is written has the type of the widest operand."""
    sizes = [each.item_bytes or 0 for each in operands]
    if not all(sizes):
        return None
    read = sum(each.stored * size for each, size in zip(operands, sizes, strict=True))
    return read + written * max(sizes)


def _product(first: int, inputs: Inputs) -> Arithmetic:
    left, right = inputs.tensor(first), inputs.tensor(first + 1)
    inner, columns = (*right.sizes, 1) if len(right.sizes) == 1 else right.sizes[-2:]
    if inner != left.sizes[-1]:
        raise LookupError
    # A product of 8-bit operands is written in at least 16.
    written = math.prod(left.sizes[:-1]) * columns * (2 if left.item_bytes == 1 else 1)
    size_bytes = _bytes(left, right, written=written)
    return Arithmetic(2 * left.elements * columns, size_bytes, left.precision)


def _convolution(inputs: Inputs) -> Arithmetic:
    given, weight = inputs.tensor(0), inputs.tensor(1)
    spatial, kernel = given.sizes[2:], weight.sizes[2:]
    # One number stands for every dimension.
    steps, pads, gaps = ((inputs.numbers(at) * len(spatial))[: len(spatial)] for at in (3, 4, 5))
    places = zip(spatial, kernel, steps, pads, gaps, strict=True)
    if inputs.numbers(6)[0]:  # transposed: each element of the input meets the whole kernel
        made = [(n - 1) * step - 2 * pad + gap * (k - 1) + 1 for n, k, step, pad, gap in places]
        visited, channels = math.prod(spatial), weight.sizes[1] * inputs.numbers(8)[0]
    else:
        made = [(n + 2 * pad - gap * (k - 1) - 1) // step + 1 for n, k, step, pad, gap in places]
        visited, channels = math.prod(made), weight.sizes[0]
    if min(made) < 0:
        raise LookupError
    batch = given.sizes[0]
    size_bytes = _bytes(given, weight, written=batch * channels * math.prod(made))
    return Arithmetic(2 * batch * visited * weight.elements, size_bytes, given.precision)


def _convolution_backward(inputs: Inputs) -> Arithmetic:
    gradient, given, weight = map(inputs.tensor, range(3))
    visited = math.prod((given if inputs.numbers(7)[0] else gradient).sizes[2:])
    wanted, size_bytes = sum(inputs.numbers(10)[:2]), _bytes(gradient, given, weight)
    flops = 2 * given.sizes[0] * visited * weight.elements * wanted
    return Arithmetic(flops, size_bytes and size_bytes * wanted, given.precision)


def _attention(causal_at: int, is_backward: bool, inputs: Inputs) -> Arithmetic:
    query, key, value = (inputs.tensor(at + is_backward) for at in range(3))
    queries, keys = query.sizes[-2], key.sizes[-2]
    width, value_width = query.sizes[-1], value.sizes[-1]
    # Twice the scores that are computed. Causal attention leaves out those above the diagonal.
    scores = 2 * queries * keys
    if inputs.numbers(causal_at)[0] and queries == keys:
        scores //= 2
    scores *= math.prod(query.sizes[:-2])
    size_bytes = _bytes(query, key, value, written=math.prod(query.sizes[:-1]) * value_width)
    if not is_backward:
        return Arithmetic(scores * (width + value_width), size_bytes, query.precision)
    flops = scores * (3 * width + 2 * value_width)
    return Arithmetic(flops, size_bytes and 2 * size_bytes, query.precision, scores * width)


def _pointwise(inputs: Inputs) -> Arithmetic:
    tensors = inputs.tensors
    shapes = (reversed(each.sizes) for each in tensors)
    written = math.prod(map(max, zip_longest(*shapes, fillvalue=1)))
    return Arithmetic(None, _bytes(*tensors, written=written), tensors[0].precision)


def _passes(read: slice, writes: bool, inputs: Inputs) -> Arithmetic:
    """For an operator that reads some of its tensors, and may write one like the first."""
    first, tensors = inputs.tensor(0), inputs.tensors[read]
    size_bytes = _bytes(*tensors) if tensors else 0
    if size_bytes is None or first.item_bytes is None:
        return Arithmetic()
    written = writes * first.elements * first.item_bytes
    return Arithmetic(None, size_bytes + written, first.precision)


_WITH_FLOPS: dict[str, Callable[[Inputs], Arithmetic]] = {
    **dict.fromkeys(("mm", "bmm", "mv", "_scaled_mm", "_int_mm"), partial(_product, 0)),
    **dict.fromkeys(("addmm", "baddbmm", "addmv", "_addmm_activation"), partial(_product, 1)),
    **dict.fromkeys(("addmm_", "baddbmm_"), partial(_product, 1)),
    **dict.fromkeys(("convolution", "_convolution"), _convolution),
    "convolution_backward": _convolution_backward,
    **{
        f"_scaled_dot_product_{kind}{'_backward' * back}": partial(_attention, at, back)
        for kind, *places in (
            ("flash_attention", 4, 11),
            ("flash_attention_for_cpu", 4, 7),
            ("efficient_attention", 6, 11),
            ("cudnn_attention", 6, 14),
        )
        for at, back in zip(places, (False, True), strict=True)
    },
}
_BYTES_ONLY: dict[str, Callable[[Inputs], Arithmetic]] = {
    r"fill_|zero_": partial(_passes, slice(0), True),
    r"copy_": partial(_passes, slice(1, 2), True),
    r"(?:eq|ne|[lg][te]|sum|mean|var|a?max|a?min)": partial(_passes, slice(None), False),
    r"_(?:log_)?softmax|(?:native|cudnn|miopen)_\w+_norm": partial(_passes, slice(1), True),
    r"_\w*softmax_backward_data|\w+_norm_backward": partial(_passes, slice(2), True),
    POINTWISE: _pointwise,
}


def has_flops(name: str) -> bool:
    return name.startswith("aten::") and name[6:] in _WITH_FLOPS


def arithmetic(name: str, inputs: Inputs) -> Arithmetic:
    """All is unknown for another operator, or one whose inputs were not recorded."""
    name = name.removeprefix("aten::")
    others = (each for pattern, each in _BYTES_ONLY.items() if re.fullmatch(pattern, name))
    formula = _WITH_FLOPS.get(name) or next(others, None)
    try:
        return formula(inputs) if formula else Arithmetic()
    except (LookupError, ValueError, ZeroDivisionError):
        return Arithmetic()
