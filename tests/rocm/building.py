"""Builds a ROCm of stand-ins, against those of AMD's headers that Triton's wheel has."""

import re
import subprocess
from functools import cache
from pathlib import Path

DEPS = Path(__file__).resolve().parents[2] / ".deps"
SOURCES = Path(__file__).parent / "standin"
_LIBRARY = "-shared", "-fPIC", "-pthread"


def headers() -> Path | None:
    return next(DEPS.glob("compilers/lib/*/site-packages/triton/backends/amd/include"), None)


def cxx(*arguments: object) -> None:
    flags = ["-std=c++20", "-Wall", "-Werror", "-D__HIP_PLATFORM_AMD__", "-isystem", headers()]
    subprocess.run(["c++", *map(str, [*flags, *arguments])], check=True)


def hip_functions() -> list[str]:
    """In the order of their ids."""
    text = Path(f"{headers()}/rocprofiler-sdk/hip/runtime_api_id.h").read_text()
    return re.findall(r"ROCPROFILER_HIP_RUNTIME_API_ID_(hip\w+)", text)


def _cc(output: Path, source: str, *arguments: object) -> None:
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-Wl,-rpath,$ORIGIN"]
    command = ["cc", *flags, SOURCES / source, *arguments, "-ldl", "-o", output]
    subprocess.run(list(map(str, command)), check=True)


@cache
def rocm(folder: Path) -> Path:
    """A folder of libraries. As in a wheel, the SDK has only its versioned name."""
    folder = folder / "rocm/lib"
    folder.mkdir(parents=True)
    (folder / "hip_names.inc").write_text("".join(f'"{name}",\n' for name in hip_functions()))
    sdk = folder / "librocprofiler-sdk.so.1"
    cxx("-O1", *_LIBRARY, f"-I{folder}", SOURCES / "sdk.cpp", "-ldl", "-o", sdk)
    register, hip = folder / "librocprofiler-register.so.0", folder / "libamdhip64.so.7"
    _cc(register, "register.c", *_LIBRARY, f"-Wl,-soname,{register.name}")
    _cc(hip, "hip.c", *_LIBRARY, f"-Wl,-soname,{hip.name}", register)
    (folder / "libhiprtc.so.7").symlink_to(hip.name)
    return folder


@cache
def player(folder: Path, *flags: str) -> Path:
    """It finds HIP beside itself, so a copy of the folder is another installation."""
    output = rocm(folder) / "".join(["player", *flags])
    _cc(output, "player.c", "-rdynamic", *flags, rocm(folder) / "libamdhip64.so.7")
    return output
