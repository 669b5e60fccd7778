"""NVIDIA's two compilers, which need no GPU."""

import ctypes
import subprocess

from tests.support.commands import dependency, need
from tests.warp.programs import AGENT

ARCHITECTURES = (75, 90, 120)
FOR_ALL = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in ARCHITECTURES]


def nvcc(*arguments, fails=False):
    """What the compiler printed."""
    need("g++")
    home = dependency("cuda/toolkit") / "nvidia/cu13"
    command = [home / "bin/nvcc", f"-I{AGENT}", f"-L{home}/lib", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert bool(result.returncode) == fails, result.stderr
    return result.stdout + result.stderr


def nvrtc(source, *options):
    """The log and the PTX, which is None if the compilation failed."""
    folder = dependency("cuda/toolkit") / "nvidia/cu13/lib"
    ctypes.CDLL(str(folder / "libnvrtc-builtins.so.13.0"))
    library = ctypes.CDLL(str(folder / "libnvrtc.so.13"))
    program = ctypes.c_void_p()
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)

    def fetch(what):
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    flags = [option.encode() for option in (f"-I{AGENT}", *options)]
    failed = library.nvrtcCompileProgram(
        program, len(flags), (ctypes.c_char_p * len(flags))(*flags)
    )
    found = fetch("ProgramLog"), None if failed else fetch("PTX")
    library.nvrtcDestroyProgram(ctypes.byref(program))
    return found
