"""Matmuls or convolutions run in fp32 on the ordinary cores of a device that has tensor cores."""

import re
from collections.abc import Iterator

from janusmon.analysis.common.model_view import KernelClass
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.operators.matrix_kernels import matrix_kernel
from janusmon.analysis.rules.busy.blaming import BlamedKernels, Suspects, faults
from janusmon.model.hardware.peaks import Precision
from janusmon.model.hardware.vendors import vendor_of

_FIRST_GENERATION = 7
_TF32_GENERATION = 8
_WITHOUT = re.compile(r"GTX|\bMX ?\d|\bT(?:[4-6]\d0|[12]\d00)\b")  # Turing parts that have none
_REACHED = 0.5


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    for found in faults(loaded, _blame):
        convolves = found.suspects.of_class(KernelClass.CONVOLUTION)[found.row]
        if _generation(found.suspects, found.kernel) < _TF32_GENERATION:
            advice = "Use torch.autocast with float16, and a GradScaler to train."
        elif convolves:  # which may use TF32 unless told not to, and often have no kernel for it
            advice = (
                "Use torch.autocast with bfloat16, and leave torch.backends.cudnn.allow_tf32 on."
            )
        else:
            advice = (
                'Allow TF32 with torch.set_float32_matmul_precision("high"), or use '
                "torch.autocast with bfloat16."
            )
        yield found.finding(
            RuleId.NO_TENSOR_CORES,
            f"fp32 {'convolutions' if convolves else 'matmuls'} leave the tensor cores unused "
            f"for {found.share}",
            "Its name shows that it uses the ordinary fp32 cores.",
            f"{advice} That changes the numerics, so check the results.",
        )


def _generation(suspects: Suspects, kernel: str) -> int:
    """The device's own or, if that is unknown, the one that the kernel was built for."""
    capability = suspects.device.properties.get("compute_capability")
    return int(capability[0]) if capability else matrix_kernel(kernel).generation or 0


def _blame(suspects: Suspects) -> BlamedKernels | None:
    device = suspects.device
    if vendor_of(device).fp32_matrix_cores or _WITHOUT.search(device.name or ""):
        return None

    def is_plain(name: str) -> bool:
        kernel = matrix_kernel(name)
        plain = kernel.tensor_cores is False and kernel.precision == Precision.FP32
        return plain and "gemv" not in name and _generation(suspects, name) >= _FIRST_GENERATION

    blamed = suspects.named(is_plain)
    blamed &= suspects.of_class(KernelClass.MATMUL, KernelClass.CONVOLUTION)
    if not blamed.any():
        return None
    peaks = suspects.peaks.flops_per_s
    faster = peaks.get(Precision.TF32, 0) > peaks.get(Precision.FP32, 0)
    gain_ns = suspects.above_floor(blamed, Precision.TF32 if faster else Precision.FP16, _REACHED)
    return BlamedKernels(gain_ns > 0, gain_ns)
