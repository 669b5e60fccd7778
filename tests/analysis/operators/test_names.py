"""What the names of kernels and devices say."""

import pytest

from janusmon.analysis.operators.classes import kernel_class
from janusmon.analysis.operators.matrix_kernels import matrix_kernel
from janusmon.model.entities import Device
from janusmon.model.hardware.peaks import peaks_of

CLASSES = {
    "matmul": [
        "nvjet_sm90_hsh_128x256_64x4_2x1_v_bz_coopA_TNT",
        "Cijk_Ailk_Bljk_HHS_BH_MT128x128x32_MI32x32x8x1",
        "gemm_fusion_dot_12",
        "triton_tem_fused_addmm_3",
        "void splitKreduce_kernel<32, 16, int, float>(float*)",
    ],
    "attention": ["fmha_cutlassF_f16_aligned_64x64_rf_sm80", "attn_fwd", "flash_fprop_kernel"],
    "convolution": ["sm90_xmma_dgrad_implicit_gemm_bf16", "igemm_wrw_gtcx3_nhwc_bf16"],
    "normalisation": ["triton_per_fused_add_native_layer_norm_2", "cudnn::bn_fw_inf_1C11_kernel"],
    "reduction": ["input_reduce_fusion_3", "triton_red_fused_mm_sum_1"],
    "elementwise": ["triton_poi_fused_addmm_convolution_0", "loop_convert_fusion"],
    "layout": ["input_transpose_fusion", "void nhwcToNchwKernel<float>(int)"],
    "index": ["void at::native::indexSelectSmallIndex<float>(int)"],
    "optimizer": ["void multi_tensor_apply_kernel<FusedAdamMathFunctor<float>>(int)"],
    "communication": ["ncclDevKernel_AllGather_RING_LL(void*)"],
    "other": ["convert_to_grey", "BiasAddGrad", "void vllm::rotary_embedding_kernel<half>(int)"],
}


def test_classes_by_name():
    found = {name: kernel_class(name) for names in CLASSES.values() for name in names}
    assert found == {name: each for each, names in CLASSES.items() for name in names}


@pytest.mark.parametrize(
    ("name", "cores", "precision", "alignment_bytes"),
    [
        ("ampere_sgemm_128x64_nn", False, "fp32", None),
        ("turing_fp16_s1688gemm_fp16_256x128_ldg8_f2f_nn", True, "16-bit", None),
        ("volta_fp16_sgemm_fp16_128x64_nn", False, "16-bit", None),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_ffma_aligna4_alignc4", False, "fp32", None),
        ("sm80_xmma_gemm_tf32f32_tf32f32_f32_nn_n_tensor16x8x8", True, "tf32", None),
        ("cutlass_80_simt_sgemm_128x128_8x4_nn_align1", False, "fp32", 4),
        ("cutlass_80_tensorop_s1688gemm_64x64_16x6_tn_align4", True, "tf32", 16),
        ("cutlass_80_tensorop_f16_s16816gemm_f16_64x64_32x6_tn_align2", True, "16-bit", 4),
        ("cutlass_80_tensorop_i16832gemm_s8_128x64_128x3_tn_align16", True, "8-bit", 16),
        ("triton_tem_fused_mm_0", None, None, None),
    ],
)
def test_how_a_matrix_kernel_computes(name, cores, precision, alignment_bytes):
    found = matrix_kernel(name)
    assert (found.tensor_cores, found.precision) == (cores, precision)
    assert found.alignment_bytes == alignment_bytes


def test_a_device_gets_no_peak_from_one_with_a_like_name():
    expected = {
        "NVIDIA H100 PCIe": 756e12,
        "NVIDIA H100 80GB HBM3": 989e12,
        "NVIDIA A10": 125e12,
        "NVIDIA L4": 121e12,
        "Tesla V100-PCIE-16GB": 112e12,
        "AMD Instinct MI250X": 191.5e12,
        **dict.fromkeys(["NVIDIA A10G", "NVIDIA L40", "NVIDIA H100 NVL", "NVIDIA RTX A1000"]),
        **dict.fromkeys(["NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA A10-4Q", "NVIDIA T400"]),
        **dict.fromkeys(["NVIDIA GeForce RTX 4090 Laptop GPU", "AMD Radeon Graphics"]),
    }
    found = {name: peaks_of(Device("", name=name)).flops_per_s.get("16-bit") for name in expected}
    assert found == expected
