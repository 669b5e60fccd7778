"""A machine whose ROCm is made of stand-ins, on which the real `janus` runs a scripted program."""

import os
import shutil

from tests.cuda.machine import Machine
from tests.support.watched import Recording


class RocmMachine(Machine):
    def __init__(self, player, folder):
        self.player, self.folder = player, folder
        self.recording = folder / "run.janus"
        self.variables = {"JANUS_ROCM": 1, "STANDIN_KFD": folder / "kfd"}

    @property
    def environment(self):
        inherited = {name: value for name, value in os.environ.items() if "ROCP" not in name}
        return inherited | {name: str(value) for name, value in self.variables.items()}

    def play(self, *script, **settings):
        result = self.run(*script, **settings)[1]
        return Recording(self.recording, result)

    def own_copy(self):
        """Changes to an installation that the test may alter, and returns its SDK."""
        libraries = shutil.copytree(self.player.parent, self.folder / "rocm/lib", symlinks=True)
        self.player = libraries / self.player.name
        return libraries / "librocprofiler-sdk.so.1"
