"""Advice names the calls and tools of the device's own vendor, and of no other."""

import pytest
from msgspec.structs import replace

from janusmon.analysis.common.results import HostCause
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.rules.host_advice import host_advice
from janusmon.model.events import Direction, Flag, Kind
from tests.analysis.rules.test_rules import sampled
from tests.support.programs import MS, US, Program

OWN = {
    "cuda": ["CUDA graphs", "cudaHostAlloc", "108 SMs", "SM clock", "nvidia-smi"],
    "rocm": ["HIP graphs", "hipHostMalloc", "108 CUs", "amd-smi"],
    "xpu": ["command_graph", "sycl::malloc_host", "xpu-smi"],
    "opencl": ["cl_khr_command_buffer", "CL_MEM_ALLOC_HOST_PTR"],
    None: [],
}


@pytest.mark.parametrize("api", OWN)
def test_findings_are_in_the_words_of_the_devices_vendor(api):
    run = Program(sm_count=108, warp_size=64)
    run.device = run.catalog.device(replace(run.catalog.devices[0], key="own", index=1, api=api))
    for _ in range(4):
        sampled(run, run.device, throttle_bits=0x04, sm_clock_mhz=900, sm_clock_max_mhz=1800)
        for _ in range(60):
            run.launch("add", 2 * US)
            run.now += 20 * US
        run.launch("scan", MS, attrs={"grid": [27, 1, 1], "block": [256, 1, 1]})
        run.launch("copy", MS, kind=Kind.COPY, flags=Direction.HtoD | Flag.PAGEABLE)
        run.sync()
        run.step()
    findings = diagnose(run.finish()).findings
    assert {"launch-bound", "pageable-copy", "small-grid", "throttled"} <= {
        each.rule for each in findings
    }
    text = " ".join(f"{x.summary} {x.evidence} {x.advice}" for x in findings)
    assert [word for words in OWN.values() for word in words if word in text] == OWN[api]


@pytest.mark.parametrize(
    ("error", "setting"),
    [
        ("cudaErrorAssert", "CUDA_LAUNCH_BLOCKING=1"),
        ("CUDA_ERROR_ILLEGAL_ADDRESS", "CUDA_LAUNCH_BLOCKING=1"),
        ("hipErrorIllegalAddress", "AMD_SERIALIZE_KERNEL=3"),
        ("unknown", "a wait after each launch"),
    ],
)
def test_an_error_is_sought_with_its_vendors_tools_though_no_work_was_seen(error, setting):
    run = Program()
    run.host("work", MS)
    run.add(Kind.MARK, run.thread(), error, run.now, run.now, {"device_error": error})
    assert setting in diagnose(run.finish()).findings[0].advice


@pytest.mark.parametrize("call", ["cudaFree", "hipFree", "hipHostFree", "zeMemFree"])
def test_each_vendors_free_is_known_for_one(call):
    assert host_advice(HostCause.HOST_CODE, call).startswith("Allocate once")
