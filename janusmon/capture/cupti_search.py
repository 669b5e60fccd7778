"""Looks for the libcupti that suits a program, this driver and these GPUs."""

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from janusmon.capture import cupti_probe
from janusmon.capture.probing import ProbeFailed, ask

OVERRIDE = "JANUS_CUPTI"

_PROBE_S = 20
_WHEELS = ("nvidia/cu1[3-9]/lib", "nvidia/cuda_cupti/lib")
_IN_PREFIX = (*(f"lib/python3*/*-packages/{wheel}" for wheel in _WHEELS), "lib")
_IN_TOOLKIT = ("extras/CUPTI/lib64", "lib64", "targets/*/lib")
# cupti_version.h numbered the releases of CUDA 12 in sequence; 11.8 shares 18 with 12.0.
_CUDA_12_MINORS = {18: 0, 19: 1, 20: 2, 21: 3, 22: 4, 23: 5, 24: 6, 26: 8, 27: 9, 28: 9}


@dataclass(frozen=True)
class Cupti:
    path: Path
    release: tuple[int, int] | None = None
    capabilities: Collection[tuple[int, int]] = ()  # of the GPUs that it can trace
    problem: str | None = None  # why it cannot be used at all

    def unsupported(self, capabilities: Collection[tuple[int, int]]) -> list[tuple[int, int]]:
        return sorted(set(capabilities) - set(self.capabilities))


def candidates(program: Sequence[str], environment: Mapping[str, str]) -> Iterator[Cupti]:
    """Each that is found, probed as it is reached: the program's own, a toolkit's, then ours."""
    if override := environment.get(OVERRIDE):
        yield _probe(Path(override), environment)
        return
    seen = set()
    for folder in _folders(program, environment):
        for path in sorted(folder.glob("libcupti.so.1[2-9]"), reverse=True):
            if path.resolve() not in seen:
                seen.add(path.resolve())
                yield _probe(path.absolute(), environment)


def best(found: Iterator[Cupti], capabilities: Collection[tuple[int, int]]) -> Cupti | None:
    """The first that supports every GPU, or else the first of those that support the most."""
    usable = []
    for cupti in found:
        if cupti.problem is None:
            usable.append(cupti)
            if not cupti.unsupported(capabilities):
                break
    return min(usable, key=lambda cupti: len(cupti.unsupported(capabilities)), default=None)


def _folders(program: Sequence[str], environment: Mapping[str, str]) -> Iterator[Path]:
    def listed(name: str) -> list[Path]:
        return [Path(each) for each in environment.get(name, "").split(os.pathsep) if each]

    def prefix_of(command: str) -> list[Path]:
        found = shutil.which(command, path=environment.get("PATH"))
        return [Path(found).absolute().parent.parent] if found else []

    prefixes = [*prefix_of(program[0]), *listed("VIRTUAL_ENV"), *listed("CONDA_PREFIX")]
    toolkits = [*listed("CUDA_HOME"), *listed("CUDA_PATH"), *prefix_of("nvcc")]
    toolkits += [Path("/usr/local/cuda"), Path("/opt/cuda")]
    toolkits += sorted(Path("/usr/local").glob("cuda-*"), reverse=True)
    yield from _inside(listed("PYTHONPATH"), _WHEELS)
    yield from _inside(prefixes, _IN_PREFIX)
    yield from listed("LD_LIBRARY_PATH")
    yield from _inside(toolkits, _IN_TOOLKIT)
    yield from _inside([Path("/usr")], ("lib/*-linux-gnu", "lib64"))
    yield from _inside([Path(each) for each in sys.path if each], _WHEELS)


def _inside(roots: Sequence[Path], patterns: Sequence[str]) -> Iterator[Path]:
    for root in roots:
        for pattern in patterns:
            with suppress(OSError):
                yield from sorted(root.glob(pattern), reverse=True)


def _probe(path: Path, environment: Mapping[str, str]) -> Cupti:
    uninjected = {name: value for name, value in environment.items() if "INJECTION" not in name}
    try:
        answer = ask([sys.executable, "-I", "-S", cupti_probe.__file__, path], uninjected, _PROBE_S)
    except ProbeFailed as failure:
        unexplained = "it hangs as it loads" if failure.hung else "it crashes as it loads"
        return Cupti(path, problem=failure.complaint or unexplained)
    version, driver_version, capabilities = json.loads(answer)
    if version < min(_CUDA_12_MINORS):
        return Cupti(path, problem="it is older than CUDA 12")
    major, minor = divmod(version // 100, 100)
    release = (major, minor) if major else (12, _CUDA_12_MINORS.get(version, 7))
    too_new = 0 < driver_version // 1000 < release[0]
    problem = f"it needs a driver for CUDA {release[0]}" if too_new else None
    return Cupti(path, release, {tuple(each) for each in capabilities}, problem)
