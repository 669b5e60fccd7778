"""janusmon: a live terminal monitor for GPU programs. docs/python-api.md describes these names."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from janusmon.api.agent import native as _agent
from janusmon.api.forward import forward_scopes as _forward_scopes
from janusmon.api.streams import Stream, record_kernel, record_transfer, stream
from janusmon.api.tensors import tensor
from janusmon.model.errors import JanusError

__all__ = [
    "BenchResult",
    "DeviceWork",
    "JanusError",
    "Stream",
    "bench",
    "counter",
    "mark",
    "profile",
    "record_kernel",
    "record_transfer",
    "scope",
    "step",
    "stream",
    "tensor",
]

scope = _agent.scope
mark = _agent.mark
counter = _agent.counter
step = _agent.step
_forward_scopes()

# These bring NumPy and more with them, so each loads on first use.
_LATER = {
    "BenchResult": "benchmark",
    "bench": "benchmark",
    "DeviceWork": "callbacks",
    "profile": "profiling",
}

if TYPE_CHECKING:
    from janusmon.api.benchmark import BenchResult, bench
    from janusmon.api.callbacks import DeviceWork
    from janusmon.api.profiling import profile
else:

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module 'janusmon' has no attribute {name!r}")
        return getattr(_import_module(f"janusmon.api.{_LATER[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
