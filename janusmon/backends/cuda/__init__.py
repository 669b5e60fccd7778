"""NVIDIA's GPUs: work through CUPTI, gauges through NVML, and `bench` through CuPy."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from janusmon.backends.bench_device import BenchDevice
from janusmon.backends.checks import Check, Feature, SelfTestDevice, works
from janusmon.backends.cuda import cupti
from janusmon.backends.protocol import (
    Backend,
    LateStart,
    Sampler,
    Surveyor,
    Switch,
    Switches,
    Tracing,
)
from janusmon.model.errors import JanusError
from janusmon.model.facts import Notice
from janusmon.model.metrics import FROM_DEVICE_APIS, Metric

_NEED_CUPTI = FROM_DEVICE_APIS | {Metric.WARPS}


class CudaBackend(Backend):
    name = "cuda"
    title = "CUDA"
    switches = (
        Switch("--no-cupti", "Leave CUPTI to another profiler."),
        Switch(
            "--cuda-graphs",
            "Record each kernel in a CUDA graph (the default), or each launch of it as one event.",
            ("nodes", "whole"),
        ),
        Switch("--gpm", "Sample SM, tensor and DRAM activity (Hopper on)."),
    )
    metrics = Metric.DEVICE_UTIL, Metric.WARPS
    features = (
        Feature("cuda_kernels", "CUDA kernels and copies", ("agent", "gpu", "cupti")),
        Feature("gpu_gauges", "NVIDIA GPU gauges", ("nvml",)),
    )
    late_start = LateStart(
        "libcuda.so",
        "Starting to trace CUDA can pause the program for some seconds. CUPTI stays loaded after "
        "janus has detached, and may go on slowing its launches.",
    )
    library = "cupy"
    start_in_process = staticmethod(cupti.start)
    stop_in_process = staticmethod(cupti.stop)

    def inject(self, environment: dict[str, str], tracing: Tracing) -> list[Notice]:
        environment.pop("JANUS_CUDA_GRAPHS", None)
        if tracing.switches.get("--cuda-graphs") == "whole":
            environment["JANUS_CUDA_GRAPHS"] = "whole"
        if tracing.switches.get("--no-cupti") or _NEED_CUPTI.isdisjoint(tracing.metrics):
            return []
        added, notices = cupti.cupti_environment(tracing.command, environment)
        environment.update(added)
        return notices

    def samplers(self, switches: Switches) -> Iterable[Callable[[], Sampler]]:
        from janusmon.backends.cuda.nvml import NvmlSampler

        return [partial(NvmlSampler, bool(switches.get("--gpm")))]

    def surveyors(self) -> Iterable[Callable[[], Surveyor]]:
        from janusmon.backends.cuda.survey import NvmlSurveyor

        return [NvmlSurveyor]

    def checks(self, agent_works: bool) -> Iterable[Check]:
        from janusmon.backends.cuda.checks import check_nvidia

        return check_nvidia()

    def self_test_devices(self, checks: Sequence[Check]) -> Iterable[SelfTestDevice | Check]:
        from janusmon.backends.cuda.checks import self_test_devices

        return self_test_devices() if works(checks, "gpu") else ()

    def in_use(self) -> bool:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            return True
        try:
            return bool((cupy := sys.modules.get("cupy")) and cupy.cuda.driver.ctxGetCurrent())
        except RuntimeError:  # There is no driver, or it has not been started.
            return False

    def current_device(self) -> BenchDevice:
        try:
            from janusmon.backends.cuda.bench import Cuda
        except ImportError:
            raise JanusError(
                "timing CUDA work needs CuPy: install janusmon[cuda13] or janusmon[cuda12], "
                'or pass device="cpu" for work on the host'
            ) from None
        return Cuda()

    def bench_devices(self) -> Iterable[BenchDevice]:
        from janusmon.backends.cuda.bench import Cuda, device_count

        return map(Cuda, range(device_count()))


BACKEND = CudaBackend()
