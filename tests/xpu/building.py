"""A machine with Intel's real PTI and Level Zero loader, over the stand-in driver."""

import re
import sys
from pathlib import Path

from benchmarks.support.building import ROOT, compile_c

DEPS = ROOT / ".deps/xpu"
PROGRAMS = Path(__file__).parent / "programs"
RELEASES = "0.12", "0.17", "1.2"
_LOADER = DEPS / "level-zero/lib"


def driver(folder: Path) -> Path:
    """The loader wants a function for each of its tables, so those that it lacks are made empty."""
    source, rest = Path(__file__).parent / "standin/driver.c", folder / "empty_tables.c"
    loader = (_LOADER / "libze_loader.so.1").read_bytes()
    wanted = {name.decode() for name in re.findall(rb"ze[st]?Get\w+ProcAddrTable", loader)}
    weak = "__attribute__((weak)) int {}(void) {{ return 0; }}\n"
    rest.write_text("".join(map(weak.format, sorted(wanted))))
    flags = "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{DEPS}/headers"
    return compile_c(folder / "libze_standin.so", *flags, source, rest)


def sysfs(folder: Path) -> Path:
    """With one card, at the address of the stand-in's first GPU."""
    device = folder / "sys/class/drm/card1/device"
    (device / "tile0/gt0/freq0").mkdir(parents=True)
    (device / "tile0/gt0/freq0/act_freq").write_text("2850\n")
    (device / "uevent").write_text("DRIVER=xe\nPCI_ID=8086:E20B\nPCI_SLOT_NAME=0000:03:00.0\n")
    return folder / "sys"


def library_path(release: str | None) -> str:
    """The `opencl-cpu` extra has XPTI's dispatcher, and the compiler's libraries that PTI needs."""
    pti = [DEPS / f"pti-{release}/lib"] if release else []
    return ":".join(map(str, [*pti, _LOADER, Path(sys.prefix, "lib")]))


def machine(folder: Path) -> dict[str, str]:
    return {
        "JANUS_SYSFS": str(sysfs(folder)),
        "ZE_ENABLE_ALT_DRIVERS": str(driver(folder)),
        "LD_LIBRARY_PATH": library_path(RELEASES[-1]),
    }
