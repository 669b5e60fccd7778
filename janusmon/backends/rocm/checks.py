"""What the doctor finds of ROCm."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from janusmon.backends.checks import Check, SelfTestDevice, list_devices, works
from janusmon.backends.drm.cards import AMD_DRIVERS, cards
from janusmon.backends.rocm.injection import KFD, has_driver

_WORKLOAD = "janusmon.backends.rocm.workload"
_COPY_KERNEL = "__amd_rocclr_copyBuffer"
_OWN_ROCM = "A program that brings its own ROCm is traced through that one's SDK."
_NO_HIP = f"Set ROCM_PATH to an installation of ROCm 7.0 or later. {_OWN_ROCM}"
_NO_SDK = f"Install the rocprofiler-sdk package of ROCm 7.0 or later. {_OWN_ROCM}"
_NO_REGISTER = f"Use AMD's own build of ROCm 7.0 or later. {_OWN_ROCM}"


@cache
def _listing() -> dict[str, Any]:
    return list_devices(_WORKLOAD, {})


def check_rocm() -> Check:
    if not has_driver(os.environ):
        if not cards(AMD_DRIVERS):
            return Check("rocm", "absent", "no AMD GPU")
        fix = f"In a container, pass --device={KFD} --device=/dev/dri."
        return Check("rocm", "absent", f"an AMD GPU, but no {KFD}", fix)
    if os.path.exists(KFD) and not os.access(KFD, os.R_OK | os.W_OK):
        return Check("rocm", "problem", f"{KFD} is not open to this user", "Join the render group.")
    listing = _listing()
    if "problem" in listing:
        return Check("rocm", "problem", listing["problem"], "See whether `rocminfo` works.")
    if listing["hip"] is None:
        return Check("rocm", "absent", "an AMD GPU, but no ROCm", _NO_HIP)
    if not listing["devices"]:
        return Check("rocm", "problem", "HIP finds no GPU", "See whether `rocminfo` lists one.")
    if listing["register"] is None:
        found = f"{listing['hip']} was built without rocprofiler-register, so it loads no tool"
        return Check("rocm", "problem", found, _NO_REGISTER)
    # agents/rocm/forwarder.c chooses in the same way.
    folder = Path(listing["register"]).parent
    choices = (folder / f"librocprofiler-sdk.so{end}" for end in (".1", ".0", ""))
    if (sdk := next((path.resolve() for path in choices if path.exists()), None)) is None:
        return Check("rocm", "problem", f"there is no rocprofiler-sdk in {folder}", _NO_SDK)
    if sdk.name.partition(".so.")[2].partition(".")[0] not in ("", "1"):
        return Check("rocm", "problem", f"{sdk} is not rocprofiler-sdk 1.x", _NO_SDK)
    return Check("rocm", "ok", f"{', '.join(dict.fromkeys(listing['devices']))}, with {sdk}")


def self_test_devices(checks: Sequence[Check]) -> Iterator[SelfTestDevice]:
    for number, name in enumerate(_listing()["devices"] if works(checks, "rocm") else ()):
        yield SelfTestDevice("rocm", _WORKLOAD, number, name, copy_kernel=_COPY_KERNEL)
