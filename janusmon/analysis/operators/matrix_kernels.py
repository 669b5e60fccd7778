"""What the name of a matmul or convolution kernel says of how it computes."""

import re
from dataclasses import dataclass
from functools import lru_cache

from janusmon.model.hardware.peaks import Precision

ALIGNED_BYTES = 16
"""Tensor-core kernels run at full speed only on rows that start at multiples of this."""

ITEM_BYTES = dict(zip(Precision, (8, 4, 4, 2, 1), strict=True))

_PLAIN = re.compile(
    r"ffma|simt|(?<![a-z])(?:s|g?c)gemm|scudnn|gemmSN|dgrad(?:2d_alg1|_engine)|wgrad_alg[01]"
)
_TENSOR = re.compile(r"[hsi](?:884|1688|16816)|[hi]mma|tensor\d|warpgroupsize|tensorop|wmma|nvjet")
_PRECISIONS = (
    (Precision.FP64, r"double|f64|[dz]gemm|[dz]884"),
    (Precision.FP8, r"e[45]m[23]|int8|_[siu]8|i(?:8816|16832)|nvjet_(?:sm\d+_)?[qr]"),
    (Precision.TF32, r"tf32|tensorop_s1688(?:gemm|[a-z]+_optimized)_\d"),
    (Precision.FP16, r"f16|fp16|half|bfloat|h(?:884|1688|16816|gemm)|nvjet_(?:sm\d+_)?[th]"),
)
_ALIGNMENT = re.compile(r"_align(\d{1,2})(?!\d)")
_ARCHITECTURE = re.compile(
    r"(?:\b|_)(?:sm(\d{1,2})\d_|cutlass_(\d{1,2})\d_|(volta|turing|ampere)_)"
)


@dataclass(frozen=True, slots=True)
class MatrixKernel:
    """None wherever the name does not say, as those of Triton, XLA and AMD's libraries do not."""

    tensor_cores: bool | None
    precision: Precision | None
    alignment_bytes: int | None
    generation: int | None  # the major compute capability that it needs at least


@lru_cache(maxsize=1 << 12)
def matrix_kernel(name: str) -> MatrixKernel:
    cores = False if _PLAIN.search(name) else True if _TENSOR.search(name) else None
    precision = next((each for each, pattern in _PRECISIONS if re.search(pattern, name)), None)
    if precision is None and cores is False:
        precision = Precision.FP32
    aligned, built = _ALIGNMENT.search(name), _ARCHITECTURE.search(name)
    return MatrixKernel(
        cores,
        precision,
        int(aligned[1]) * ITEM_BYTES[precision] if aligned and precision else None,
        int(built[1] or built[2] or (8 if built[3] == "ampere" else 7)) if built else None,
    )
