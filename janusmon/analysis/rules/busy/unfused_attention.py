"""Attention runs as a batched matmul, a softmax and another matmul, through a matrix of scores."""

import math
import re
from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.columns import distinct
from janusmon.analysis.common.model_view import KernelClass
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.operators.forest import Role
from janusmon.analysis.operators.inputs import Inputs
from janusmon.analysis.rules.busy.blaming import BANDWIDTH_REACHED, BlamedKernels, Suspects, faults
from janusmon.model.events import Ints, Mask
from janusmon.model.hardware.peaks import Precision
from janusmon.model.units import size

_SOFTMAX = re.compile(r"(?<!log)(?<!log_)softmax(?!CrossEntropy)", re.IGNORECASE)
# PyTorch's kernels for short rows take `is_log_softmax` after the row's size.
_LOG_SOFTMAX = re.compile(
    r"log_?softmax|softmax_warp_\w+<[^>]*\d, (?:true|\(bool\)1)", re.IGNORECASE
)
_BATCHED = re.compile(r"aten::(?:bmm|baddbmm)")
_MAX_BETWEEN = 16  # scaling, masks, casts and dropout
_REACHED = 0.25
_BY_NAME_PER_STEP = 2  # one a step may be a classifier, and then the next step's first layer


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    for found in faults(loaded, lambda suspects: _blame(suspects, len(loaded.steps or ()))):
        kernels = found.suspects.kernels
        why = "The scores are written to memory and read back several times"
        if (scores := found.inputs.tensors[:1]) and scores[0].item_bytes:
            why += f", and take {size(scores[0].elements * scores[0].item_bytes)} each time"
        if kernels.span[found.row] < 0:
            why += ". This goes by the order of the kernels alone"
        advice = (
            "scaled_dot_product_attention found no fused kernel for these inputs. Give it 16-bit "
            "tensors of four dimensions, and is_causal in place of a mask. "
            "torch.nn.attention.sdpa_kernel warns of the reason for each backend that it refuses."
            if kernels.forest.within(Role.MATH_ATTENTION)[kernels.span[found.row]]
            else "Call torch.nn.functional.scaled_dot_product_attention in 16 bits, or pass "
            'attn_implementation="sdpa" to a Transformers model. That also frees the scores.'
        )
        summary = f"attention runs as separate kernels for {found.share}"
        yield found.finding(RuleId.UNFUSED_ATTENTION, summary, f"{why}.", advice)


def attention_kernels(suspects: Suspects) -> Mask:
    return _covering(suspects, *_matmuls_around(suspects, _softmaxes(suspects)))


def _softmaxes(suspects: Suspects) -> Mask:
    found = suspects.named(lambda name: _SOFTMAX.search(name) and not _LOG_SOFTMAX.search(name))
    return found & suspects.of_class(KernelClass.REDUCTION)


def _matmuls_around(suspects: Suspects, softmax: Mask) -> tuple[Ints, Ints]:
    """The rows of the two matmuls of each attention, forward or backward."""
    rows, kernels = np.flatnonzero(softmax), suspects.kernels
    if not len(rows):
        return rows, rows
    between = softmax | suspects.of_class(KernelClass.ELEMENTWISE, KernelClass.LAYOUT)
    between |= suspects.launched_by(
        lambda name: name in ("aten::all", "aten::max", "aten::isneginf")
    )
    between |= _in_math(suspects) & ~suspects.of_class(KernelClass.MATMUL)
    runs = suspects.runs(between)
    own = np.unique(runs[rows])
    first, last = np.searchsorted(runs, own), np.searchsorted(runs, own, side="right")
    first, last = (each[last < len(runs)] for each in (first, last))
    # With no operator of its own, as in a graph replay, a matmul may be batched or not.
    batched = suspects.of_class(KernelClass.MATMUL)
    batched &= kernels.by_name | suspects.launched_by(_BATCHED.match)
    keep = batched[first] & batched[last] & (kernels.work.lane[first] == kernels.work.lane[last])
    keep &= last - first <= _MAX_BETWEEN
    first, last = first[keep], last[keep]
    calls, attrs = kernels.call, kernels.forest.spans.attrs
    firsts, index = distinct(attrs[calls[first]], attrs[calls[last]])
    pairs = zip(calls[first[firsts]].tolist(), calls[last[firsts]].tolist(), strict=True)
    feeds = np.array([_feeds(*map(kernels.inputs, pair)) for pair in pairs], dtype=np.bool_)[index]
    return first[feeds], last[feeds]


def _feeds(first: Inputs, second: Inputs) -> bool:
    """Whether the first product can be a factor of the second."""
    factors, later = first.tensors[-2:], second.tensors[-2:]
    if len(factors) < 2 or len(later) < 2:
        return True
    scores = math.prod(factors[0].sizes[:-1]) * factors[1].sizes[-1]
    return any(each.elements == scores for each in later)


def _in_math(suspects: Suspects) -> Mask:
    found: Mask = suspects.kernels.forest.within(Role.MATH_ATTENTION)[suspects.kernels.span]
    return found


def _covering(suspects: Suspects, first: Ints, last: Ints) -> Mask:
    edges = np.zeros(len(suspects.kernels) + 1, dtype=np.int64)
    np.add.at(edges, first, 1)
    np.add.at(edges, last + 1, -1)
    return (np.cumsum(edges)[:-1] > 0) | _in_math(suspects)


def _blame(suspects: Suspects, steps: int) -> BlamedKernels | None:
    kernels, softmax = suspects.kernels, _softmaxes(suspects)
    first, last = _matmuls_around(suspects, softmax)
    guessed = kernels.by_name[first]
    if guessed.sum() < _BY_NAME_PER_STEP * max(steps, 1):
        first, last = first[~guessed], last[~guessed]
    blamed = _covering(suspects, first, last)
    if not blamed.any():
        return None
    # A fused kernel does the same products, and reads and writes all but the scores.
    multiplies, peaks = blamed & suspects.of_class(KernelClass.MATMUL), suspects.peaks
    products, floor_ns = kernels[multiplies], kernels.duration_ns * multiplies.astype(float)
    each, index = products.arithmetic({})
    if (peak := peaks.flops_per_s.get(Precision.FP16)) and peaks.bytes_per_s:
        least_s = np.zeros(len(each))
        for at, row in enumerate(np.unique(index, return_index=True)[1].tolist()):
            if flops := each[at].flops:
                left, right = products.inputs(products.call[row]).tensors[-2:]
                made = flops // 2 // left.sizes[-1]
                moved = 2 * sum(sorted([left.elements, right.elements, made])[:2])
                moving_s = moved / (BANDWIDTH_REACHED * peaks.bytes_per_s)
                least_s[at] = max(flops / (_REACHED * peak), moving_s)
        floor_ns[multiplies] = np.where(least_s[index], least_s[index] * 1e9, products.duration_ns)
    telling = blamed & softmax
    return BlamedKernels(
        blamed, kernels.duration_ns - floor_ns, telling=telling if telling.any() else None
    )
