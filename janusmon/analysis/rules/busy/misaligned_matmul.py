"""A matrix's rows do not start at multiples of 16 bytes, so a slower kernel is chosen."""

from collections.abc import Iterator

from janusmon.analysis.common.model_view import KernelClass
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.operators.inputs import Inputs
from janusmon.analysis.operators.matrix_kernels import ALIGNED_BYTES, ITEM_BYTES, matrix_kernel
from janusmon.analysis.rules.busy.blaming import BlamedKernels, Suspects, faults
from janusmon.analysis.rules.busy.unfused_attention import attention_kernels
from janusmon.model.hardware.peaks import Precision

_REACHED = 0.5
_BEST_MULTIPLE = 64


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    for found in faults(loaded, _blame):
        kernel = matrix_kernel(found.kernel)
        multiple = ALIGNED_BYTES // ITEM_BYTES[kernel.precision or Precision.FP16]
        if odd := _odd_size(found.inputs, multiple):
            why = f"Its dimension of {odd:,} is no multiple of {multiple}."
            advice = f"Pad {odd:,} to {odd + -odd % multiple:,}"
            if odd % _BEST_MULTIPLE <= _BEST_MULTIPLE - multiple and odd > 8 * _BEST_MULTIPLE:
                advice += f", or better to {odd + -odd % _BEST_MULTIPLE:,}"
        else:
            why = f"A dimension, or the offset of a slice, is no multiple of {multiple}."
            advice = f"Pad each dimension, such as the vocabulary, to a multiple of {multiple}"
        if attention_kernels(found.suspects)[found.row]:
            advice = f"This is in unfused attention, so fuse that first. Else {advice.lower()}"
        yield found.finding(
            RuleId.MISALIGNED_MATMUL,
            f"matmuls on misaligned rows take {found.share}",
            f"It loads {kernel.alignment_bytes} bytes at a time, and not {ALIGNED_BYTES}. {why}",
            f"{advice}.",
        )


def _is_misaligned(name: str) -> bool:
    kernel = matrix_kernel(name)
    if not kernel.tensor_cores or kernel.precision == Precision.FP64:  # those all say align1
        return False
    return (kernel.alignment_bytes or ALIGNED_BYTES) < ALIGNED_BYTES


def _blame(suspects: Suspects) -> BlamedKernels | None:
    blamed = suspects.named(_is_misaligned) & suspects.of_class(KernelClass.MATMUL)
    if not blamed.any():
        return None
    gain_ns = suspects.above_floor(blamed, None, _REACHED)
    return BlamedKernels(gain_ns > 0, gain_ns)


def _odd_size(inputs: Inputs, multiple: int) -> int | None:
    """What matters is the distance between rows, in both factors and in the product."""
    factors = [each for each in inputs.tensors if len(each.sizes) > 1][-2:]
    if len(factors) < 2:
        return None
    left, right = factors
    sizes = [max(each.strides[-2:]) if each.strides else left.sizes[-1] for each in factors]
    sizes += [right.sizes[-1], *([] if left.strides else [left.sizes[-2]])]
    return next((size for size in sizes if size % multiple), None)
