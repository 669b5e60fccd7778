"""A kernel's class, from an operator around its launch or else from its own name."""

import re
from functools import lru_cache

from janusmon.analysis.common.model_view import KernelClass
from janusmon.model.text.names import is_collective

POINTWISE = (
    r"(?:add|r?sub|mul|div|true_divide|neg|abs|pow|r?sqrt|reciprocal|exp|log|log1p|sin|cos|erf"
    r"|addc(?:mul|div)|lerp|clamp(?:_min|_max)?|maximum|minimum|where|masked_fill|fill|zero"
    r"|eq|ne|[lg][te]|(?:logical|bitwise)_(?:and|or|not)|(?:native_)?dropout(?:_backward)?"
    r"|(?:[gr]?elu|silu|mish|tanh|sigmoid|leaky_relu|threshold|softplus|hard[a-z]+)(?:_backward)?)_?"
)
"""The operators whose output has the broadcast shape of their inputs."""

_LAYOUT_CONVERSION = re.compile(
    r"nchwToNhwc|nhwcToNchw|batched_transpose_|transpose_(?:NCHW2CNHW|CNHW2NCHW)", re.IGNORECASE
)
"""These kernels are layout even inside a convolution."""

_NORM = r"(?:layer|batch|group|instance|rms)_?norm"

# Whatever is not here says nothing of its kernels, as a compiled region or a fused expert layer.
_OPERATORS = {
    KernelClass.COMMUNICATION: r"record_param_comms|(?:_?c10d\w*|symm_mem)::.*|(?:nccl|gloo):.*",
    KernelClass.OPTIMIZER: r"Optimizer\.step#.*|_fused_(?:adam|sgd|adagrad)\w*",
    KernelClass.LAYOUT: r"copy_|_?cat|clone",
    KernelClass.ATTENTION: r"_scaled_dot_product_(?!attention_math)\w+"
    r"|_(?:flash|efficient|cudnn)_attention_\w+|.*unified_attention.*",
    KernelClass.CONVOLUTION: r"(?:_|cudnn_|miopen_|mkldnn_|mkldnn::_)?convolution\w*",
    KernelClass.MATMUL: r"(?:add|b|baddb|addb|_scaled_|_int_|_grouped_)?mm_?|(?:add)?mv_?"
    r"|_addmm_activation|mkldnn::_linear\w*|mkl::_mkl_linear",
    KernelClass.NORMALISATION: rf"\w*{_NORM}\w*",
    KernelClass.INDEX: r"_?(?:embedding|index|scatter)\w*|gather|fbgemm::.*",
    KernelClass.REDUCTION: r"sum|mean|var|std|var_mean|topk|sort|a?m(?:ax|in)|argm(?:ax|in)|cumsum"
    r"|(?:linalg_vector_|_foreach_)?norm|\w*(?:softmax|pool|_loss|cross_entropy)\w*",
    KernelClass.ELEMENTWISE: rf"{POINTWISE}|_foreach_\w+",
}

_KERNELS = (
    # Inductor lists what it fused, and `triton_poi_fused_addmm` is only the bias.
    (KernelClass.ELEMENTWISE, r"^triton_(?:poi|for)_"),
    (KernelClass.NORMALISATION, rf"^triton_(?:red|per|spl)_.*{_NORM}"),
    (KernelClass.REDUCTION, r"^triton_(?:red|per|spl)_"),
    (KernelClass.COMMUNICATION, r"[nr]ccl|all_reduce|all_gather|reduce_scatter"),
    (KernelClass.OPTIMIZER, r"AdamFunctor|Fused(?:Adam|Sgd)|Apply(?:Ada|GradientDescent|Momentum)"),
    (
        KernelClass.LAYOUT,
        rf"{_LAYOUT_CONVERSION.pattern}|_copy_kernel|CatArrayBatchedCopy"
        r"|(?:transpose|copy|concatenate)_fusion|^(?:wrapped_)?(?:transpose|copy)(?:[_.]\d+)?$",
    ),
    (
        KernelClass.ATTENTION,
        r"flash_(?:fwd|bwd|fprop|bprop)|FlashAttn|fmha|sdpa|attn_(?:fwd|bwd)"
        r"|^bwd_kernel_|(?:unified|paged|flex)_attention",
    ),
    (
        KernelClass.CONVOLUTION,
        r"fprop|(?<![a-z])[dw]grad|[sh]cudnn|s\d+cudnn|winograd|igemm_(?:fwd|bwd|wrw)|bwd_weight"
        r"|conv(?!er)",
    ),
    (KernelClass.MATMUL, r"gemm|gemv|nvjet|splitKreduce|bmm_|matmul|^Cijk_|^triton_(?:tem_.*)?mm"),
    (KernelClass.NORMALISATION, rf"{_NORM}|\bbn_[fb]w|GammaBeta"),
    (KernelClass.INDEX, r"indexSelect|index_elementwise|gather|scatter|(?<!rotary_)embedding"),
    (
        KernelClass.REDUCTION,
        r"reduce_kernel|softmax|(?<!thread)pool|cub::|rocprim::|reduce_fusion|nll_loss|topk",
    ),
    (
        KernelClass.ELEMENTWISE,
        r"elementwise_|fused_dropout|multi_tensor_apply|nvfuser_pointwise|EigenMetaKernel"
        r"|^loop_\w*fusion",
    ),
)


@lru_cache(maxsize=1 << 14)
def operator_class(name: str) -> KernelClass:
    name = name.removeprefix("aten::")
    found = (each for each, pattern in _OPERATORS.items() if re.fullmatch(pattern, name))
    return next(found, KernelClass.OTHER)


@lru_cache(maxsize=1 << 14)
def kernel_class(name: str) -> KernelClass:
    if is_collective(name):
        return KernelClass.COMMUNICATION
    found = (each for each, pattern in _KERNELS if re.search(pattern, name, re.IGNORECASE))
    return next(found, KernelClass.OTHER)


@lru_cache(maxsize=1 << 14)
def converts_layout(name: str) -> bool:
    return bool(_LAYOUT_CONVERSION.search(name))
