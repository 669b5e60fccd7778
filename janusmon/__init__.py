"""janusmon: a live terminal monitor for GPU programs. docs/python-api.md describes these names."""

from janusmon.api.agent import native as _agent
from janusmon.api.streams import Stream, record_kernel, record_transfer, stream

scope = _agent.scope
mark = _agent.mark
counter = _agent.counter
step = _agent.step

__all__ = [
    "Stream",
    "counter",
    "mark",
    "record_kernel",
    "record_transfer",
    "scope",
    "step",
    "stream",
]
