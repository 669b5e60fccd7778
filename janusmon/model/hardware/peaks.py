"""The most that a device can compute and move, from its maker's data sheet."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from janusmon.model.entities import Device


class Precision(StrEnum):
    FP64 = "fp64"
    FP32 = "fp32"
    TF32 = "tf32"
    FP16 = "16-bit"  # bfloat16 has the same peak, wherever it has one
    FP8 = "8-bit"  # integers likewise


@dataclass(frozen=True, slots=True)
class DevicePeaks:
    flops_per_s: Mapping[Precision, float] = field(default_factory=dict)
    bytes_per_s: float | None = None

    @classmethod
    def given(cls, flops_per_s: float | None, bytes_per_s: float | None) -> "DevicePeaks":
        """One figure stands for whichever precision is used."""
        return cls(dict.fromkeys(Precision, flops_per_s) if flops_per_s else {}, bytes_per_s)

    def otherwise(self, other: "DevicePeaks") -> "DevicePeaks":
        return DevicePeaks(
            self.flops_per_s or other.flops_per_s, self.bytes_per_s or other.bytes_per_s
        )


# Dense matrix TFLOP/s with FP32 accumulation, in the order of Precision, then GB/s. Data sheets
# often print twice these, for sparsity. 0 is unknown. The first row whose pattern fits is taken.
_SHEETS = (
    (r"V100.PCIE", 7, 14, 0, 112, 0, 900),
    (r"V100", 7.8, 15.7, 0, 125, 0, 900),
    (r"T4", 0, 8.1, 0, 65, 0, 320),
    (r"A100.80GB.PCIe", 19.5, 19.5, 156, 312, 0, 1935),
    (r"A100.*80GB", 19.5, 19.5, 156, 312, 0, 2039),
    (r"A100.*(?:40GB|PG509.200)", 19.5, 19.5, 156, 312, 0, 1555),
    (r"A100", 19.5, 19.5, 156, 312, 0, 0),
    (r"A10", 0, 31.2, 62.5, 125, 0, 600),
    (r"L4", 0, 30.3, 60, 121, 242, 300),
    (r"L40S", 0, 91.6, 183, 362, 733, 864),
    (r"H100.PCIe", 51, 51, 378, 756, 1513, 2000),
    (r"H100.*(?:HBM3|SXM\d?)", 67, 67, 495, 989, 1979, 3350),
    (r"H200", 67, 67, 495, 989, 1979, 4800),
    (r"B200", 40, 80, 1125, 2250, 4500, 8000),
    (r"RTX 3090", 0, 35.6, 35.6, 71, 0, 936),
    (r"RTX 4090", 0, 82.6, 82.6, 165, 330, 1008),
    (r"MI250X(?!.*MI250)", 47.9, 47.9, 0, 191.5, 0, 1638),  # each of its two dies is a device
    (r"MI300X", 163.4, 163.4, 654, 1307, 2615, 5300),
)
_VARIANT = re.compile(r"\b(?:MIG|NVL|Laptop|Ti|D|GRID)\b|-\d+[A-Z]$")  # other parts, and slices


def peaks_of(device: Device) -> DevicePeaks:
    """From the table, or else what the recording says. A device of another name has none."""
    name, known = device.name or "", device.properties
    recorded = DevicePeaks.given(known.get("peak_flops_per_s"), known.get("peak_bytes_per_s"))
    for pattern, *rates, bandwidth in () if _VARIANT.search(name) else _SHEETS:
        if re.search(rf"\b{pattern}\b", name, re.IGNORECASE):
            flops = {each: rate * 1e12 for each, rate in zip(Precision, rates, strict=True) if rate}
            return DevicePeaks(flops, bandwidth * 1e9 or None).otherwise(recorded)
    return recorded
