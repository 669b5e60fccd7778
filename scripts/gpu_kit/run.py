"""Installs the GPU kit against the Python that runs this, and runs groups of its tests."""

from __future__ import annotations

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TextIO

KIT = Path(__file__).resolve().parent
# The most telling first, here and within each group. The names are those of tests/gpu/test_*.py.
GROUPS = {
    "core": ["pytorch", "cuda_cpp"],
    "overhead": ["overhead"],
    "sampling": ["max_overhead"],
    "rules": ["busy_time"],
    "attach": ["attach", "top"],
    "frameworks": ["compilers", "jax", "cupy"],
    "warp": ["warp"],
    "long": ["long_runs"],
    "rocm": ["rocm"],
    "xpu": ["xpu"],
}
GROUP_S = 480
TEST_S = 150  # unless a test asks for more
GRACE_S = 5  # between SIGINT and SIGKILL
OUT_OF_TIME = 124
LIBRARIES = ["numpy", "torch", "triton", "jax", "cupy-cuda12x", "cupy-cuda13x"]


def version_of(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def misfit(made_for: dict[str, str]) -> str | None:
    """Why the kit cannot be installed here."""
    python = "{}.{}".format(*sys.version_info)
    if numbers(python) < [3, 11]:
        return f"janusmon needs Python 3.11 or later, and {sys.executable} is {python}"
    if python != made_for["python"]:
        return (
            f"this kit is for Python {made_for['python']}; "
            f"make one for this Python with: make gpu-kit KIT_PYTHON={python}"
        )
    if platform.machine() != made_for["machine"]:
        return f"this kit is for {made_for['machine']}; make one on an {platform.machine()} machine"
    name, found = platform.libc_ver()
    if name != "glibc" or numbers(found) < numbers(made_for["glibc"]):
        return f"this kit needs glibc {made_for['glibc']} or later; make one on an older system"
    if numbers(version_of("numpy") or "0") < [2]:
        return f"{sys.executable} lacks NumPy 2, which the kit does not bring"
    return None


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


def environment() -> dict[str, str]:
    """The tests watch the first `python3` on the PATH, and load no plugin of the machine's."""
    ours = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    for name in ("PYTHONPATH", "PYTHONSAFEPATH"):
        ours.pop(name, None)
    return ours | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def site_packages(prefix: Path) -> Path:
    return next(prefix.glob("lib/python3*/site-packages"))


def install(prefix: Path) -> None:
    """A virtual environment that has the kit's packages, and behind them the machine's."""
    venv.create(prefix, symlinks=True)
    wheels = sorted(KIT.glob("wheels/*.whl"))
    [pip] = KIT.glob("wheels/pip-*.whl")
    wheels.remove(pip)
    options = ["--isolated", "--quiet", "--no-index", "--no-deps", "--no-compile", "--no-cache-dir"]
    subprocess.run(
        [prefix / "bin/python", "-I", pip / "pip", "install", *options, *wheels],
        env=environment() | {"PIP_CONFIG_FILE": os.devnull},
        check=True,
    )
    # --system-site-packages would miss them when the machine's Python is itself a virtual one.
    theirs = [folder for folder in sys.path if Path(folder).resolve() != KIT]
    (site_packages(prefix) / "machine.pth").write_text("".join(f"{each}\n" for each in theirs))


def run_until(deadline_s: float, command: list[str], output: TextIO) -> int:
    """The exit status. By the deadline the command has ended, with all its process group."""
    left_s = deadline_s - time.monotonic() - GRACE_S
    if left_s <= 0:
        return OUT_OF_TIME
    process = subprocess.Popen(
        command,
        cwd=KIT,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )
    try:
        return process.wait(left_s)
    except subprocess.TimeoutExpired:
        return OUT_OF_TIME
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)  # at which pytest explains the failures so far
            process.wait(GRACE_S - 1)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def pytest_command(prefix: Path, group: str) -> list[str]:
    installed = metadata.distributions(path=[str(site_packages(prefix))])
    points = [point for each in installed for point in each.entry_points]
    plugins = [point.value for point in points if point.group == "pytest11"]
    return [
        *(str(prefix / "bin/python"), "-u", "-m", "pytest", "-v", "-pno:cacheprovider"),
        *(f"-p{plugin}" for plugin in [*plugins, "kit_results"]),
        # Whatever the project's defaults: no test is left out, and one at a time has the GPU.
        *("-o", "addopts=", "--import-mode=importlib", f"--timeout={TEST_S}"),
        *(f"tests/gpu/test_{name}.py" for name in GROUPS[group]),
    ]


def run_group(prefix: Path, group: str, stem: Path, deadline_s: float, heading: str) -> bool:
    """Writes STEM.txt, STEM.log and STEM.janus as it goes, and returns whether all went well."""
    janus = str(prefix / "bin/janus")
    brief, full, recording = paths = [stem.with_suffix(end) for end in (".txt", ".log", ".janus")]
    for path in paths:
        path.unlink(missing_ok=True)
    with brief.open("a", buffering=1) as results, full.open("a") as log:
        print(f"Group {group}, {heading}\n", file=results)
        demo = [janus, "demo", "--seconds=1", "-o", str(recording)]
        steps = [
            ("janus doctor", [janus, "doctor"], results, 60),
            ("janus demo", demo, log, 60),
            ("pytest", [*pytest_command(prefix, group), f"--kit-results={stem}"], log, GROUP_S),
        ]
        well = True
        for name, command, output, limit_s in steps:
            began_s = time.monotonic()
            status = run_until(min(deadline_s, began_s + limit_s), command, output)
            ending = "ran out of time" if status == OUT_OF_TIME else f"exited with {status}"
            print(f"{name} {ending} after {time.monotonic() - began_s:.0f} s\n", file=results)
            well &= status == 0
    print(brief.read_text(errors="replace"), end="", flush=True)
    return well


def main() -> int:
    began_s = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=list(GROUPS))
    parser.add_argument("-o", "--output", type=Path, required=True, help="the folder for results")
    parser.add_argument("--seconds", type=int, default=GROUP_S, help="a shorter time for a group")
    parser.add_argument("--venv", type=Path, help="install in this new folder, and leave it there")
    options = parser.parse_args()
    if not (KIT / "kit.json").exists():
        parser.exit(2, "this is not a kit; run the copy that `make gpu-kit` puts in .gpu-kit\n")
    made_for = json.loads((KIT / "kit.json").read_text())
    if reason := misfit(made_for):
        parser.exit(2, f"{reason}\n")
    if not 0 < options.seconds <= GROUP_S:
        parser.exit(2, f"--seconds must be from 1 to {GROUP_S}\n")
    if options.venv and options.venv.exists():
        parser.exit(2, f"{options.venv} exists already\n")
    found = [f"{name} {version}" for name in LIBRARIES if (version := version_of(name))]
    heading = f"commit {made_for['commit']}, Python {platform.python_version()}, {', '.join(found)}"
    for number in (signal.SIGTERM, signal.SIGHUP):  # the tests' own session would not get them
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    well = True
    with tempfile.TemporaryDirectory(prefix="janus-kit-") as scratch:
        prefix = (options.venv or Path(scratch)).resolve()
        try:
            options.output.mkdir(parents=True, exist_ok=True)
            install(prefix)
            for group in options.groups:
                stem = options.output.resolve() / group
                well &= run_group(prefix, group, stem, began_s + options.seconds, heading)
                began_s = time.monotonic()
        except OSError as error:
            parser.exit(2, f"{error}\n")
        except subprocess.CalledProcessError:
            parser.exit(2, "the kit could not be installed; pip's error is above\n")
    return 0 if well else 1


if __name__ == "__main__":
    sys.exit(main())
