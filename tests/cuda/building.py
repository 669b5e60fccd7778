"""Builds the stand-ins for NVIDIA's libraries against the real headers."""

import re
import subprocess
from functools import cache
from pathlib import Path

DEPS = Path(__file__).resolve().parents[2] / ".deps/cuda"
SOURCES = Path(__file__).parent / "standin"
TOOLKIT = DEPS / "toolkit/nvidia/cu13"
RELEASES = ("12.0", "12.4", "12.8", "13.0", "13.5")

_STRUCTS = "Kernel Memcpy MemcpyPtoP Memset Memory Device Synchronization Overhead GraphTrace"
_LIBRARY = ("-shared", "-fPIC", "-pthread")


def real_cupti(release: str) -> Path:
    return next((DEPS / f"cupti-{release}").glob("nvidia/*/lib/libcupti.so.*"))


def _headers(release: str) -> Path:
    return real_cupti(release).parent.parent / "include"


def _compile(output: Path, *arguments: object) -> Path:
    output.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE"]
    command = ["cc", *flags, *map(str, arguments), "-isystem", str(TOOLKIT / "include"), "-ldl"]
    subprocess.run([*command, "-o", str(output)], check=True)
    return output


def _newest_structs(release: str) -> list[str]:
    header = (_headers(release) / "cupti_activity.h").read_text()
    defined = []
    for struct in _STRUCTS.split():
        versions = re.findall(rf"^}} CUpti_Activity{struct}(\d*);", header, re.MULTILINE)
        newest = max(versions, key=lambda version: int(version or 1))
        defined.append(f"-D{struct.upper()}=CUpti_Activity{struct}{newest}")
    return defined


@cache
def _script(folder: Path, *flags: str) -> Path:
    source = SOURCES / "script.c"
    return _compile(
        folder / "script.o", "-c", "-fPIC", *flags, source, "-isystem", _headers("13.0")
    )


@cache
def cupti(folder: Path, release: str, *flags: str) -> Path:
    """In `folder`, at the path where that release's wheel has it."""
    real = real_cupti(release)
    return _compile(
        folder / release / real.relative_to(DEPS / f"cupti-{release}"),
        *_LIBRARY,
        *flags,
        "-fvisibility=hidden",
        "-Wl,-Bsymbolic",
        *(SOURCES / name for name in ("cupti.c", "buffers.c", "records.c", "kineto.c")),
        _script(folder, *flags),
        *_newest_structs(release),
        f'-DREAL_CUPTI="{real}"',
        "-isystem",
        _headers(release),
    )


@cache
def driver(folder: Path, *flags: str) -> Path:
    soname = "-Wl,-soname,libcuda.so.1"
    return _compile(folder / "driver/libcuda.so.1", *_LIBRARY, *flags, soname, SOURCES / "driver.c")


@cache
def player(folder: Path, *flags: str) -> Path:
    return _compile(folder / "player", *flags, SOURCES / "player.c")


@cache
def nvml(folder: Path, old: bool = False) -> Path:
    """An old driver's library lacks the newer functions."""
    output = folder / ("old-nvml" if old else "nvml") / "libnvidia-ml.so.1"
    return _compile(output, *_LIBRARY, SOURCES / "nvml.c", *["-DOLD_DRIVER"] * old)


def adapter(folder: Path, agents: Path, *flags: str) -> Path:
    """The product's adapter with the core inside it, for the sanitizers."""
    sources = [*agents.glob("cupti/*.c"), *agents.glob("core/*.c")]
    includes = [f"-I{agents / 'core'}", f"-I{agents / 'public'}", "-isystem", _headers("13.0")]
    flags += ("-Wno-tsan",)  # of the core's one fence, which is for another process
    return _compile(folder / "adapter.so", *_LIBRARY, *flags, *includes, *sources)
