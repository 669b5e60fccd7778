"""Starts and stops the CUPTI adapter, which stands aside while PyTorch's profiler has CUPTI.

The XPU adapter stands aside with it, since that profiler takes Intel's PTI in the same way.
"""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

from _janus_hook import core

_ADAPTER = "libjanus_cupti.so"


@functools.lru_cache(maxsize=None)
def _adapter() -> ctypes.CDLL:
    """The copy that the driver loads. Its calls may wait for the GPU, so they release the GIL."""
    path = os.environ.get("CUDA_INJECTION64_PATH", "")
    if os.path.basename(path) != _ADAPTER or not os.path.exists(path):
        path = os.path.join(os.path.dirname(__file__), "..", "..", _ADAPTER)
    return ctypes.CDLL(path)


def _warn_of_rocm(torch: Any) -> None:
    """Tools must join rocprofiler-sdk before it starts, and janus has had it start early."""
    is_rocm = getattr(getattr(torch, "version", None), "hip", None)
    if is_rocm and "libjanus_rocm.so" in os.environ.get("ROCP_TOOL_LIBRARIES", ""):
        core.notice(
            "The program ran a PyTorch profiler of its own, which may have no ROCm kernels while "
            "janus traces them. If it has none, pass --no-rocprofiler.",
            warning=True,
        )


def _xpu_adapters() -> list[ctypes.CDLL]:
    """The one that SYCL is to load, if any."""
    subscribers = os.environ.get("XPTI_SUBSCRIBERS", "").split(",")
    ours = [path for path in subscribers if os.path.basename(path) == "libjanus_xpu.so"]
    return [ctypes.CDLL(path) for path in ours if os.path.exists(path)]


def start() -> None:
    _adapter().janus_cupti_start()


def stop() -> None:
    _adapter().janus_cupti_stop()


def step_aside(*, quietly: bool) -> None:
    _adapter().janus_cupti_step_aside(quietly)
    for adapter in _xpu_adapters():
        adapter.janus_xpu_step_aside(quietly)


def come_back(*, ended: bool) -> None:
    """Unless the profile has `ended`, it goes on without CUPTI."""
    _adapter().janus_cupti_come_back(ended)
    for adapter in _xpu_adapters():
        adapter.janus_xpu_come_back()


def give_way(torch: Any, *, from_outside: bool = False) -> None:
    """From now on, to each profile. Even one of the CPU alone takes CUPTI's buffers and clock.

    A caller `from_outside` is on none of the program's threads, where a profile may be running.
    """
    profiler = getattr(getattr(torch, "autograd", None), "profiler", None)
    prepare: Any = getattr(profiler, "_prepare_profiler", None)
    disable: Any = getattr(profiler, "_disable_profiler", None)
    if not (profiler and prepare and disable) or hasattr(prepare, "janus_gives_way"):
        return

    def prepared(*arguments: Any, **keywords: Any) -> Any:
        _warn_of_rocm(torch)
        step_aside(quietly=False)
        try:
            return prepare(*arguments, **keywords)
        except BaseException:
            come_back(ended=True)
            raise

    def disabled(*arguments: Any, **keywords: Any) -> Any:
        results = disable(*arguments, **keywords)  # If this fails, the profile may be running on.
        come_back(ended=True)
        return results

    prepared.janus_gives_way = True  # type: ignore[attr-defined]
    profiler._prepare_profiler, profiler._disable_profiler = prepared, disabled
    running = getattr(torch._C._autograd, "_profiler_type", None)
    elsewhere = from_outside and getattr(profiler, "_is_profiler_enabled", False)
    if elsewhere or (running and running().name == "KINETO"):
        step_aside(quietly=False)
