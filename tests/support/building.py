"""Compiling the tests' C programs."""

import os
import platform
from importlib import metadata

import pytest

from benchmarks.support.building import ROOT, compile_c, compile_with_core

__all__ = ["SANITIZERS", "compile_c", "compile_sanitized", "compile_with_core", "nvtx_headers"]

SANITIZERS = ["address,undefined", "thread"]


def compile_sanitized(output, sanitizer, *arguments):
    """Build with the core's sources inside, and return the command that runs the result."""
    flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", f"-I{ROOT}/agents/public"]
    flags.append("-Wno-tsan")  # of the core's one fence, which is for another process
    sources = [*ROOT.glob("agents/core/*.c"), *ROOT.glob("agents/public/*.c")]
    compile_c(output, *flags, *sources, *arguments, "-ldl")
    # Older sanitizer runtimes cannot cope with newer kernels' address randomisation.
    return ["setarch", platform.machine(), "-R", os.fspath(output)]


def nvtx_headers():
    try:
        return metadata.distribution("nvidia-nvtx").locate_file("nvidia/cu13/include")
    except metadata.PackageNotFoundError:
        pytest.skip("nvidia-nvtx is not installed")
