"""Compiles C programs against the installed agent core."""

import subprocess
from pathlib import Path

from janusmon.backends.installed import agent_path

ROOT = Path(__file__).resolve().parents[2]
C_FLAGS = ("-O2", "-g", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread")


def compile_c(output: Path, *arguments: str | Path) -> Path:
    subprocess.run(["cc", *C_FLAGS, f"-I{ROOT}/agents/core", *arguments, "-o", output], check=True)
    return output


def compile_with_core(source: Path, folder: Path, *arguments: str) -> Path:
    core = agent_path("libjanus1.so")
    return compile_c(folder / source.stem, source, core, f"-Wl,-rpath,{core.parent}", *arguments)


def producer(folder: Path) -> Path:
    """See producer.c for its arguments."""
    return compile_with_core(ROOT / "benchmarks/programs/producer.c", folder)
