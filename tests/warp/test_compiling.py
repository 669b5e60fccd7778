"""The header and the examples under nvcc and NVRTC."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.commands import ROOT, dependency, janus
from tests.warp.compilers import ARCHITECTURES, FOR_ALL, nvcc, nvrtc
from tests.warp.programs import AGENT, EXAMPLES, kernels_of

WARNINGS = ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Wshadow,-Werror"]
MANUAL = (ROOT / "docs/warp-events.md").read_text()
PLAIN = """
extern "C" __global__ void scale(float *x, int n) {
    // JANUS_SECTION("all");
    // janus::warp::Section step("a group", "step");
    for (int at = threadIdx.x; at < n; at += blockDim.x) {
        // step.start();
        x[at] *= 2;
        // step.end();
    }
}
"""
MARKED = "#include <janus_warp.cuh>" + PLAIN.replace("// ", "")
TRIVIAL = """#include <janus_warp.cuh>
extern "C" __global__ void scale(float *x) { JANUS_SECTION("all"); x[threadIdx.x] *= 2; }"""

every_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
both_ways = pytest.mark.parametrize("rdc", ["-rdc=false", "-rdc=true"])


@pytest.fixture(params=["nvcc", "nvrtc"])
def ptx_of(request, tmp_path):
    def ptx_of(source, *options):
        if request.param == "nvrtc":
            log, ptx = nvrtc(source, "-arch=compute_90", *options)
        else:
            (tmp_path / "a.cu").write_text(source)
            log = nvcc("-ptx", "-arch=sm_90", *options, tmp_path / "a.cu", "-o", tmp_path / "a.ptx")
            ptx = (tmp_path / "a.ptx").read_text()
        assert log == ""
        return ptx

    return ptx_of


@both_ways
@every_example
def test_nvcc_compiles_an_example_with_no_warning(example, rdc, tmp_path):
    source = tmp_path / "example.cu"
    source.write_text(example.read_text() if example.suffix == ".cu" else kernels_of(example))
    assert nvcc(*FOR_ALL, *WARNINGS, rdc, "-c", source, "-o", tmp_path / "example.o") == ""


@both_ways
@every_example
def test_nvrtc_compiles_an_example_with_no_warning(example, rdc):
    for architecture in ARCHITECTURES:
        log, ptx = nvrtc(kernels_of(example), f"-arch=sm_{architecture}", rdc)
        assert log == ""
        assert re.search(r"\.const .* janus_warp_v1\[32\];", ptx), "CuPy looks for this name"


@pytest.mark.parametrize("standard", ["-std=c++11", "-std=c++20"])
def test_the_ptx_reads_the_right_registers_and_holds_labels_as_constants(ptx_of, standard):
    ptx = ptx_of(MARKED, standard)
    indexes = {f"{name}.{axis}" for name in ("tid", "ctaid") for axis in "xyz"}
    sizes = {f"{name}.{axis}" for name in ("ntid", "nctaid") for axis in "xy"}
    special = set(re.findall(r"mov\.u\d+\s+%\w+, %([a-z]{3,}[\w.]*);", ptx))
    assert special == {"globaltimer", "clock64", "smid", "gridid", "laneid", *indexes, *sizes}
    assert str(~int.from_bytes(b"step\0a g", "little")) in ptx
    assert not re.search(r"\.local|\$str|\bcall\b|membar|fence|\bbar\.", ptx)


def test_with_no_monitor_a_branch_skips_all_of_a_start_and_of_an_end(ptx_of):
    """With no monitor the first branch is taken, and then the one on the state that it left."""
    body = ptx_of(TRIVIAL)
    for _ in range(2):
        branch = re.search(r"@%p\d+ bra\s+(\S+);", body)
        assert "inline asm" not in body[: branch.start()]
        body = body[body.index(f"{branch[1]}:") :]
    assert body.split()[1] == "ret;"


def test_a_section_touches_memory_between_a_barrier_and_its_clocks(ptx_of):
    ptx = ptx_of(TRIVIAL.replace("x[threadIdx.x] *= 2", "*x = 0; __syncthreads()"))
    assert "st.volatile" in ptx[ptx.index("bar.sync") : ptx.rindex("%clock64")]


def test_when_disabled_the_ptx_is_that_of_a_kernel_with_no_sections(ptx_of):
    assert ptx_of(MARKED, "-DJANUS_WARP_DISABLE") == ptx_of(PLAIN)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (f'"{"x" * 32}"', None),
        (f'"{"x" * 33}"', "at most 32 bytes"),
        (f'"{"µ" * 17}"', "at most 32 bytes"),
        (f'"group", "{"x" * 26}"', None),
        (f'"group", "{"x" * 27}"', "at most 31 bytes together"),
    ],
)
def test_a_label_that_does_not_fit_is_a_compile_error(label, message):
    log, ptx = nvrtc(TRIVIAL.replace('"all"', label))
    assert (ptx is None and message in log) if message else log == ""


def test_the_header_survives_the_macros_that_programs_usually_have():
    macros = [
        f"#define {name} 1\n" for name in ("M", "N", "K", "T", "SM", "SIZE", "BLOCK", "TIMING")
    ]
    assert nvrtc("".join(macros) + MARKED)[0] == ""


@pytest.mark.parametrize("options", ["-G", "-std=c++11 -rdc=true", "-default-device"])
def test_nvrtc_takes_the_header_under_other_options(options):
    assert nvrtc(MARKED, *options.split())[0] == ""


@both_ways
def test_files_with_and_without_sections_link_and_run_with_no_gpu(rdc, tmp_path):
    """Under the real driver, attach finds no device: it must say so and leave no error behind."""
    files = {
        "one.cu": MARKED + '__host__ __device__ void both() { JANUS_SECTION("both"); }',
        "two.cu": MARKED.replace("scale", "other"),
        "off.cu": "#define JANUS_WARP_DISABLE\n" + MARKED.replace("scale", "off"),
        "main.cpp": "#include <janus_warp.cuh>\nint main() { return janus::warp::attach(); }",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    program, sources = tmp_path / "program", [tmp_path / name for name in files]
    assert nvcc(*WARNINGS, rdc, "-arch=sm_90", *sources, "-o", program) == ""
    assert subprocess.run([program], check=False).returncode == 0
    hidden = {"LD_LIBRARY_PATH": str(dependency("cuda/driver")), "CUDA_VISIBLE_DEVICES": ""}
    result = janus("run", "-o", tmp_path / "run.janus", program, env=os.environ | hidden)
    assert "it is not on the device" in " ".join(result.stderr.split())


def test_the_driver_has_every_function_that_attach_looks_for(tmp_path):
    code = (
        "import ctypes, sys; ctypes.CDLL('libcuda.so.1');"
        "agent = ctypes.CDLL(__import__('os').environ['JANUS_WARP_LIBRARY']);"
        "sys.exit(agent.janus_warp_attach_v1(ctypes.c_void_p(4096), 0, 0))"
    )
    environment = os.environ | {"LD_LIBRARY_PATH": str(dependency("cuda/driver"))}
    result = janus("run", "-o", tmp_path / "run.janus", sys.executable, "-c", code, env=environment)
    assert "cuCtxGetCurrent failed with CUDA_ERROR_NOT_INIT" in " ".join(result.stderr.split())


@pytest.mark.parametrize("name", ["one section", *(example.name for example in EXAMPLES)])
def test_the_manual_has_the_measured_registers(name):
    source = TRIVIAL if name == "one section" else kernels_of(ROOT / "examples/warp" / name)

    def registers(architecture, *options):
        log, _ = nvrtc(source, f"-arch=sm_{architecture}", "--ptxas-options=-v", *options)
        return re.search(r"Used (\d+) registers", log)[1]

    cells = [
        f"{registers(each, '-DJANUS_WARP_DISABLE')} → {registers(each)}" for each in ARCHITECTURES
    ]
    assert f"| {name} | {' | '.join(cells)} |" in MANUAL.replace("`", "")


def test_the_manuals_cuda_compiles(tmp_path):
    (tmp_path / "manual.cu").write_text(
        "".join(re.findall(r"```cuda\n(.*?)```", MANUAL, re.DOTALL))
    )
    assert nvcc(*WARNINGS, tmp_path / "manual.cu", "-o", tmp_path / "manual") == ""


def test_the_header_is_installed_where_doctor_says():
    folder = janus("doctor", "--include-dir").stdout.strip()
    with open(f"{folder}/janus_warp.cuh") as installed:
        assert installed.read() == (AGENT / "janus_warp.cuh").read_text()


def test_the_program_of_the_gpu_tests_compiles(tmp_path):
    source = ROOT / "tests/gpu/warp_sections.cu"
    assert nvcc(*WARNINGS, "-c", source, "-o", tmp_path / "program.o") == ""
