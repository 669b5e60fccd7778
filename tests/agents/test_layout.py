"""The shared memory as Python and C see it, the layer's OpenCL ABI, and the order of C files."""

import subprocess
import sysconfig
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from janusmon.capture.shared_memory import layout
from janusmon.model.entities import LaneKind
from janusmon.model.events import WORK, Direction, Flag, Kind
from janusmon.model.metrics import (
    METRICS,
)
from tests.support.building import compile_c, nvtx_headers
from tests.support.commands import ROOT, dependency, need

STRUCTS = {
    "event": layout.EVENT,
    "slot": layout.SLOT,
    "lost": layout.LOST,
    "ring": layout.RING,
    "region": layout.REGION,
}
C_METRICS = ["KERNELS", "TRANSFERS", *(metric.upper() for metric in METRICS[2:])]


def test_python_and_c_agree_on_the_shared_memory(tmp_path):
    flags = [each for each in list(Flag)[1:] if each != Flag.UNSIZED]  # Only totals have that one.
    expected = {"sizeof(struct janus_hello)": layout.HELLO.size}
    for struct, dtype in STRUCTS.items():
        expected[f"sizeof(struct janus_{struct})"] = dtype.itemsize
        for name, (_, offset) in dtype.fields.items():
            if name.strip("_"):
                expected[f"offsetof(struct janus_{struct}, {name})"] = offset
    expected |= {f"JANUS_{each.name}": each for each in [*Kind, *layout.DefinitionKind, *flags]}
    expected |= {f"JANUS_{each.name.upper()}": each for each in list(Direction)[1:]}
    expected |= {f"JANUS_LANE_{each.name}": each for each in LaneKind}
    expected |= {f"JANUS_{name.upper()}": at for at, name in enumerate(layout.LOSS_REASONS)}
    expected |= {f"JANUS_METRIC_{name}": 1 << at for at, name in enumerate(C_METRICS)}
    expected |= {"JANUS_LAYOUT_VERSION": layout.VERSION, "JANUS_ABSENT": layout.ABSENT}
    expected["JANUS_WORK"] = sum(1 << kind for kind in WORK)
    for name in (
        "LARGE_RINGS",
        "LARGE_RING_EVENTS",
        "SMALL_RING_EVENTS",
        "THREAD_SLOTS",
        "KNOCK",
        "KNOCK_FRACTION",
        "KNOCK_PAUSE_NS",
    ):
        expected[f"JANUS_{name}"] = getattr(layout, name)
    prints = "".join(f'printf("%ld\\n", (long)({each}));' for each in expected)
    source = tmp_path / "layout.c"
    source.write_text(f'#include <stdio.h>\n#include "janus.h"\nint main(void) {{ {prints} }}\n')
    found = subprocess.check_output([compile_c(tmp_path / "layout", source)]).split()
    assert dict(zip(expected, map(int, found), strict=True)) == expected


def test_the_layers_opencl_declarations_match_the_khronos_headers(tmp_path):
    if not Path("/usr/include/CL/cl_layer.h").exists():
        pytest.skip("the OpenCL headers are not installed")
    source = Path(__file__).parent / "programs/opencl_abi.c"
    program = compile_c(tmp_path / "abi", f"-I{ROOT}/agents/opencl", source)
    assert int(subprocess.check_output([program])) > 60


def symbols(object_file, which):
    command = [need("nm"), "--extern-only", which, "--format=just-symbols", object_file]
    return subprocess.check_output(command, text=True).split()


@pytest.mark.parametrize(
    "folder", ["core", "cupti", "nvtx", "opencl", "public", "python", "rocm", "warp", "xpu"]
)
def test_no_files_of_a_library_use_each_other_in_a_circle(tmp_path, folder):
    headers = [ROOT / "agents/public", ROOT / "agents/public/include", nvtx_headers()]
    headers.append(sysconfig.get_path("include"))
    if folder in ("cupti", "warp"):
        wheels = dependency("cuda/cupti-13.0"), dependency("cuda/toolkit")
        headers += [wheel / "nvidia/cu13/include" for wheel in wheels]
    flags = ["-c", "-O0", "-g0", "-w", *(f"-I{each}" for each in headers)]
    objects = {
        source.name: compile_c(tmp_path / f"{source.stem}.o", *flags, source)
        for source in ROOT.glob(f"agents/{folder}/*.c")
    }
    homes = {
        symbol: name for name, path in objects.items() for symbol in symbols(path, "--defined-only")
    }
    uses = {
        name: {homes[symbol] for symbol in symbols(path, "--undefined-only") if symbol in homes}
        for name, path in objects.items()
    }
    assert any(uses.values())
    assert sorted(TopologicalSorter(uses).static_order()) == sorted(objects)
