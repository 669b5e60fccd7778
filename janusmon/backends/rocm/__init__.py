"""AMD's GPUs: work through rocprofiler-sdk."""

from collections.abc import Iterable, Sequence

from janusmon.backends.checks import Check, Feature, SelfTestDevice
from janusmon.backends.drm.backend import DrmBackend
from janusmon.backends.drm.cards import AMD_DRIVERS
from janusmon.backends.protocol import Switch, Tracing
from janusmon.backends.rocm import injection
from janusmon.model.facts import Notice
from janusmon.model.metrics import FROM_DEVICE_APIS


class RocmBackend(DrmBackend):
    name = "rocm"
    drivers = AMD_DRIVERS
    title = "ROCm"
    switches = (Switch("--no-rocprofiler", "Leave rocprofiler-sdk to another profiler."),)
    features = (Feature("rocm_kernels", "ROCm kernels and copies", ("agent", "rocm")),)
    start_in_process = staticmethod(injection.start)
    stop_in_process = staticmethod(injection.stop)

    def inject(self, environment: dict[str, str], tracing: Tracing) -> list[Notice]:
        injection.remove(environment)  # an outer janus may have chosen otherwise
        if tracing.switches.get("--no-rocprofiler") or FROM_DEVICE_APIS.isdisjoint(tracing.metrics):
            return []
        return injection.add(environment, tracing.command)

    def checks(self, agent_works: bool) -> Iterable[Check]:
        from janusmon.backends.rocm.checks import check_rocm

        return [check_rocm()]

    def self_test_devices(self, checks: Sequence[Check]) -> Iterable[SelfTestDevice]:
        from janusmon.backends.rocm.checks import self_test_devices

        return self_test_devices(checks)


BACKEND = RocmBackend()
