"""Intel's GPUs."""

from janusmon.backends.drm.backend import DrmBackend
from janusmon.backends.drm.cards import INTEL_DRIVERS


class XpuBackend(DrmBackend):
    name = "xpu"
    drivers = INTEL_DRIVERS


BACKEND = XpuBackend()
