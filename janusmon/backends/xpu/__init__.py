"""Intel's GPUs."""

from janusmon.backends.protocol import Backend


class XpuBackend(Backend):
    name = "xpu"


BACKEND = XpuBackend()
