"""Intel's GPUs: work on Level Zero through PTI, and gauges from the kernel's files."""

from collections.abc import Iterable, Sequence

from janusmon.backends.checks import Check, Feature, SelfTestDevice
from janusmon.backends.drm.backend import DrmBackend
from janusmon.backends.drm.cards import INTEL_DRIVERS
from janusmon.backends.protocol import Switch, Tracing
from janusmon.backends.xpu import pti
from janusmon.model.facts import Notice
from janusmon.model.metrics import Metric

_NEED_PTI = {Metric.KERNEL_TIME, Metric.TRANSFER_BW}


class XpuBackend(DrmBackend):
    name = "xpu"
    title = "XPU"
    drivers = INTEL_DRIVERS
    switches = (Switch("--no-pti", "Leave Intel's PTI to another profiler."),)
    features = (Feature("xpu_kernels", "XPU kernels and copies", ("agent", "xpu")),)
    start_in_process = staticmethod(pti.start)
    stop_in_process = staticmethod(pti.stop)

    def inject(self, environment: dict[str, str], tracing: Tracing) -> list[Notice]:
        pti.remove(environment)  # an outer janus may have chosen otherwise
        if tracing.switches.get("--no-pti") or _NEED_PTI.isdisjoint(tracing.metrics):
            return []
        return pti.add(environment)

    def checks(self, agent_works: bool) -> Iterable[Check]:
        from janusmon.backends.xpu.checks import check_xpu

        return [check_xpu()] if agent_works else []

    def self_test_devices(self, checks: Sequence[Check]) -> Iterable[SelfTestDevice]:
        from janusmon.backends.xpu.checks import self_test_devices

        return self_test_devices(checks)


BACKEND = XpuBackend()
