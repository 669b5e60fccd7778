"""Convolutions turn their tensors from NCHW to NHWC and back."""

from collections.abc import Iterator

import numpy as np

from janusmon.analysis.common.columns import distinct
from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.inquiry import in_usual_steps
from janusmon.analysis.loaded_window import LoadedWindow
from janusmon.analysis.operators.classes import converts_layout
from janusmon.analysis.operators.inputs import Operand
from janusmon.analysis.rules.busy.blaming import BlamedKernels, Suspects, faults
from janusmon.model.hardware.vendors import vendor_of


@in_usual_steps
def find(loaded: LoadedWindow) -> Iterator[Finding]:
    for found in faults(loaded, _blame):
        images = found.inputs.tensors[:1]
        three = "_3d" * any(len(each.sizes) == 5 for each in images)
        advice = f"Move the model and its input to memory_format=torch.channels_last{three}."
        if also := vendor_of(found.suspects.device).channels_last_setting:
            advice += f" This may also need {also}."
        if any(map(_is_channels_last, images)):
            advice = (
                "These tensors are channels-last already, and the library has no kernel for that "
                "at this type and size. Use 16 bits and channel counts that are multiples of 8, "
                "or else the default memory format."
            )
        yield found.finding(
            RuleId.LAYOUT_CONVERSION,
            f"converting between NCHW and NHWC takes {found.share}",
            "It computes nothing, but reorders a tensor for the convolution's kernel.",
            advice,
        )


def _is_channels_last(image: Operand) -> bool:
    if not image.strides or len(image.sizes) < 4:
        return False
    return image.strides[1] == 1 and image.strides[-1] > 1


def _blame(suspects: Suspects) -> BlamedKernels:
    # A convolution over one dimension has no channels-last format to move to.
    blamed, kernels = suspects.named(converts_layout), suspects.kernels
    calls = kernels.call
    for row in np.flatnonzero(blamed)[distinct(kernels.forest.spans.attrs[calls[blamed]])[0]]:
        if any(len(each.sizes) == 3 for each in kernels.inputs(calls[row]).tensors[:1]):
            attrs = kernels.forest.spans.attrs[calls]
            blamed &= attrs != attrs[row]
    return BlamedKernels(blamed, kernels.duration_ns.astype(float))
