"""All the Python that knows one vendor's interfaces, in a folder for each."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from janusmon.backends.protocol import Backend

# Each module has a `BACKEND`. They are named, not imported, so that `installed` and `interpreter`
# load nothing else, in a watched program or before janus has settled its search path.
_REGISTERED = [
    "janusmon.backends.cuda",
    "janusmon.backends.opencl",
    "janusmon.backends.rocm",
    "janusmon.backends.xpu",
]


def backends() -> list[Backend]:
    return [import_module(module).BACKEND for module in _REGISTERED]


def traced_interfaces() -> list[str]:
    return [backend.title for backend in backends() if backend.title]
