"""Where the header and the examples are, and how they are built to run with no GPU."""

import ast
import os
import re
import subprocess

from tests.support.building import compile_c
from tests.support.commands import ROOT, dependency, need

AGENT = ROOT / "agents/warp"
CPU = ROOT / "tests/warp/cpu"
EXAMPLES = sorted(path for path in (ROOT / "examples/warp").iterdir() if path.is_file())


def kernels_of(example):
    """An example's CUDA, without the host's side."""
    text = example.read_text()
    if example.suffix == ".cu":
        return text[: text.index("// The host's side.")]
    (source,) = (
        ast.literal_eval(node.value)
        for node in ast.parse(text).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "SOURCE"
    )
    return source


def cuda_headers():
    return dependency("cuda/toolkit/nvidia/cu13/include")


def stand_in_driver(folder):
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-isystem", cuda_headers()]
    return compile_c(folder / "libcuda.so.1", CPU / "libcuda.c", *flags)


def for_cpu(output, driver, *arguments, prelude="machine.h"):
    """Build CUDA sources as C++, with the stand-in driver loaded as a real one would be."""
    flags = ["-std=c++17", "-O2", "-g", "-pthread", f"-I{AGENT}", "-include", CPU / prelude]
    linking = ["-Wl,--no-as-needed", driver, f"-Wl,-rpath,{driver.parent}", "-ldl"]
    subprocess.run([need("g++"), *flags, *arguments, *linking, "-o", output], check=True)
    return output


def on_cpu(example, driver, folder):
    """The command and environment that run an example's own kernels and host code on the CPU."""
    if example.suffix == ".py":
        need("g++")
        paths = {"PYTHONPATH": str(CPU), "LD_LIBRARY_PATH": str(driver.parent)}
        return example, os.environ | paths | {"STAND_IN_SMS": "64"}
    source = folder / f"{example.stem}.cpp"
    source.write_text(
        re.sub(r"(\w+)<<<(.*?)>>>", r"machine::launcher(\1, \2)", example.read_text())
    )
    program = for_cpu(folder / example.stem, driver, source, prelude="runtime.h")
    return program, os.environ | {"STAND_IN_SMS": "64"}
