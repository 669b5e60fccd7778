"""Brings the ROCm adapter into a program. That is possible only before it has started HIP."""

import ctypes
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from janusmon.backends.installed import agent_path
from janusmon.model.facts import Notice

KFD = "/dev/kfd"
INSIST = "JANUS_ROCM"

_TOOLS = "ROCP_TOOL_LIBRARIES"
_SDK_PATH = "ROCPROFILER_REGISTER_LIBRARY"
_SDK_SETS_PATH = "ROCPROFILER_SET_ROCPROFILER_REGISTER_LIBRARY"
_ADAPTER = "libjanus_rocm.so"
_FORWARDER = "libjanus_rocm_forwarder.so"
_CONTAINERS = {"apptainer", "singularity", "shifter", "ch-run"}  # They pass the environment on.
_TOO_LATE = "{}, and cannot be joined later; run the program under `janus run`"


def has_driver(environment: Mapping[str, str]) -> bool:
    return environment.get(INSIST) == "1" or os.path.exists(KFD)


def add(environment: dict[str, str], command: Sequence[str]) -> list[Notice]:
    """The forwarder and the adapter say what is missing, so other programs hear nothing."""
    if not has_driver(environment):
        return []
    adapter = str(agent_path(_ADAPTER))
    if ":" in adapter:  # The SDK would split it, and abort the program at the first half.
        return [Notice(f"No ROCm kernels: {_TOOLS} cannot hold the colon in {adapter}.", True)]
    if starter := next((word for word in command if Path(word).name in _CONTAINERS), None):
        text = (
            f"No ROCm kernels: ROCm would abort a program to which {Path(starter).name} does not "
            "show janus's files. Run janus inside the container."
        )
        return [Notice(text, True)]
    others = _tools(environment)
    environment[_TOOLS] = _listed([*others, adapter])  # Some tools insist on being first.
    if not others and not environment.get(_SDK_PATH):  # Other tools get the SDK that they would.
        environment[_SDK_PATH] = str(agent_path(_FORWARDER))
        environment.setdefault(_SDK_SETS_PATH, "0")
    return []


def remove(environment: dict[str, str]) -> None:
    others = [tool for tool in _tools(environment) if Path(tool).name != _ADAPTER]
    if others != _tools(environment):
        del environment[_TOOLS]
        environment.update({_TOOLS: _listed(others)} if others else {})
    if Path(environment.get(_SDK_PATH, "")).name == _FORWARDER:
        del environment[_SDK_PATH]
        environment.pop(_SDK_SETS_PATH, None)


def _listed(tools: list[str]) -> str:
    """The SDK ignores whatever follows the last colon."""
    return "".join(f"{tool}:" for tool in tools)


def _tools(environment: Mapping[str, str]) -> list[str]:
    return [tool for tool in environment.get(_TOOLS, "").split(":") if tool]


def start() -> str | None:
    if (adapter := _loaded(_ADAPTER)) and adapter.janus_rocm_start() & 0xFF:
        return None
    if not has_driver(os.environ):
        return "this machine has no AMD GPU"
    if _ADAPTER not in (Path(tool).name for tool in _tools(os.environ)):
        return "rocprofiler-sdk is left to another tool"
    if _has_opened_driver():
        return _TOO_LATE.format("ROCm has already started")
    status = ctypes.c_int()
    if sdk := _loaded("librocprofiler-sdk.so"):
        sdk.rocprofiler_is_initialized(ctypes.byref(status))
    return _TOO_LATE.format("rocprofiler-sdk has already started") if status.value else None


def stop() -> None:
    """Deliver what has finished. The SDK stays as it is, since stopping it can stall queues."""
    if adapter := _loaded(_ADAPTER):
        adapter.janus_rocm_stop()


def mapped(name: str) -> Path | None:
    """The file of a library that this process has loaded, by the start of its name."""
    with suppress(OSError):
        maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
        if found := re.search(rf" (/.*/{re.escape(name)}[^/\n]*?)(?: \(deleted\))?$", maps, re.M):
            return Path(found[1])
    return None


def _loaded(name: str) -> ctypes.CDLL | None:
    with suppress(OSError):
        if path := mapped(name):
            return ctypes.CDLL(str(path), os.RTLD_NOLOAD | os.RTLD_LAZY)
    return None


def _has_opened_driver() -> bool:
    """HSA does so as it starts, which is also when it hands its call table to any tool."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if descriptor.readlink().name == Path(KFD).name:
                return True
    return False
