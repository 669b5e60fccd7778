"""What the doctor finds of Level Zero and PTI."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from janusmon.backends.checks import Check, SelfTestDevice, list_devices, works
from janusmon.backends.xpu.pti import NAMED_PTI, has_gpu

_WORKLOAD = "janusmon.backends.xpu.workload"
_OWN_PTI = "A program that brings its own PTI, as PyTorch does, is traced through that one."


def _selection() -> dict[str, str]:
    """The workload has no SYCL beside which to find a PTI, so it is given the likeliest one."""
    python = shutil.which("python3")
    prefixes = [*([Path(python).parents[1]] if python else []), Path(sys.prefix)]
    choices = [Path(os.environ[NAMED_PTI])] if os.environ.get(NAMED_PTI) else []
    choices += [prefix / f"lib/libpti_view.so.{major}" for prefix in prefixes for major in (1, 0)]
    if (found := next((path for path in choices if path.exists()), None)) is None:
        return {}
    folders = filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(found.parent)])
    return {
        NAMED_PTI: os.environ.get(NAMED_PTI) or str(found),
        "LD_LIBRARY_PATH": ":".join(folders),
    }


@cache
def _listing() -> dict[str, Any]:
    return list_devices(_WORKLOAD, _selection())


def check_xpu() -> Check:
    if not has_gpu(os.environ):
        return Check("xpu", "absent", "no Intel GPU")
    listing = _listing()
    if "problem" in listing:
        return Check("xpu", "problem", listing["problem"], "See whether `sycl-ls` works.")
    if not listing["devices"]:
        return Check("xpu", "absent", f"an Intel GPU, but {listing['failure']}")
    if listing["failure"]:
        return Check("xpu", "problem", listing["failure"], _OWN_PTI)
    names = ", ".join(dict.fromkeys(listing["devices"]))
    return Check("xpu", "ok", f"{names}, with {listing['pti']}")


def self_test_devices(checks: Sequence[Check]) -> Iterator[SelfTestDevice]:
    for number, name in enumerate(_listing()["devices"] if works(checks, "xpu") else ()):
        yield SelfTestDevice("xpu", _WORKLOAD, number, name, _selection())
