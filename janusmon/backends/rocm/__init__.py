"""AMD's GPUs."""

from janusmon.backends.protocol import Backend


class RocmBackend(Backend):
    name = "rocm"


BACKEND = RocmBackend()
