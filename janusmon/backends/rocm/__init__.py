"""AMD's GPUs."""

from janusmon.backends.drm.backend import DrmBackend
from janusmon.backends.drm.cards import AMD_DRIVERS


class RocmBackend(DrmBackend):
    name = "rocm"
    drivers = AMD_DRIVERS


BACKEND = RocmBackend()
