"""Brings the XPU adapter into a program: as a subscriber to SYCL, or once it is running."""

import ctypes
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from janusmon.backends.drm.cards import INTEL_DRIVERS, cards
from janusmon.backends.installed import agent_path, load_hook
from janusmon.model.facts import Notice

ADAPTER = "libjanus_xpu.so"
NAMED_PTI = "JANUS_PTI"

_SUBSCRIBERS = "XPTI_SUBSCRIBERS"
_ENABLE = "XPTI_TRACE_ENABLE"


def has_gpu(environment: Mapping[str, str]) -> bool:
    """Naming a PTI insists, for a machine whose /sys hides the card, such as WSL."""
    return bool(environment.get(NAMED_PTI) or cards(INTEL_DRIVERS))


def add(environment: dict[str, str]) -> list[Notice]:
    """The adapter says what is missing, so a program that never uses SYCL hears nothing."""
    if not has_gpu(environment):
        return []
    adapter = str(agent_path(ADAPTER))
    if "," in adapter:
        return [Notice(f"No XPU kernels: {_SUBSCRIBERS} cannot hold the comma in {adapter}.", True)]
    # PTI lists itself as it loads, and replaces any list in which it finds its own name.
    enabled = environment.get(_ENABLE, "").lower() in ("1", "true")
    others = [each for each in _subscribers(environment) if enabled and "libpti" not in each]
    environment.update({_SUBSCRIBERS: ",".join([*others, adapter]), _ENABLE: "1"})
    environment.setdefault("XPTI_FRAMEWORK_DISPATCHER", "libxptifw.so")  # the program's own
    environment.setdefault("PTILOG_LEVEL", "off")  # It would complain of another subscriber.
    return []


def remove(environment: dict[str, str]) -> None:
    others = [each for each in _subscribers(environment) if Path(each).name != ADAPTER]
    if others != _subscribers(environment):
        environment[_SUBSCRIBERS] = ",".join(others)
        if not others:
            del environment[_SUBSCRIBERS]
            environment.pop(_ENABLE, None)


def _subscribers(environment: Mapping[str, str]) -> list[str]:
    return [each for each in environment.get(_SUBSCRIBERS, "").split(",") if each]


def start() -> str | None:
    if not has_gpu(os.environ):
        return "this machine has no Intel GPU"
    if ADAPTER not in (Path(each).name for each in _subscribers(os.environ)):
        return "PTI is left to another tool"
    if "torch" in sys.modules:
        load_hook()
        from _janus_hook import cupti

        cupti.give_way(sys.modules["torch"])
    # SYCL loads the adapter as it starts, which may be past. PTI can start later too.
    if b"/libze_loader.so" not in Path("/proc/self/maps").read_bytes():
        return None
    begin = ctypes.CDLL(str(agent_path(ADAPTER))).janus_xpu_start
    begin.restype = ctypes.c_char_p
    return os.fsdecode(problem) if (problem := begin()) else None


def stop() -> None:
    """Leave PTI, so that the program no longer pays for it and another tool can have it."""
    try:
        adapter = ctypes.CDLL(str(agent_path(ADAPTER)), os.RTLD_NOLOAD)
    except OSError:
        return
    adapter.janus_xpu_stop()
