"""Sends scopes to Nsight or VTune when one of them, rather than janus, started the program."""

import os
from importlib import import_module
from typing import Any

from janusmon.api.agent import native


def forward_scopes() -> None:
    if _names_another_tool("NVTX_INJECTION64_PATH"):
        native.forward_to(native.nvtx_start, native.nvtx_end)
    elif _names_another_tool("INTEL_LIBITTNOTIFY64"):
        _forward_to_itt()


def _names_another_tool(variable: str) -> bool:
    library = os.path.basename(os.environ.get(variable, ""))
    return bool(library) and not library.startswith("libjanus_")


def _forward_to_itt() -> None:
    # VTune's collector works only with Intel's own client, which is in ittapi.
    try:
        ittapi = import_module("ittapi")
    except ImportError:
        return

    def begin(name: str) -> Any:
        task = ittapi.overlapped_task(name, domain="janusmon")
        task.begin()
        return task

    native.forward_to(begin, lambda task: task.end())
