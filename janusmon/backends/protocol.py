"""What janus asks of a vendor."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from janusmon.backends.bench_device import BenchDevice
from janusmon.backends.checks import Check, Feature, SelfTestDevice
from janusmon.model.entities import Device
from janusmon.model.errors import JanusError
from janusmon.model.facts import Notice
from janusmon.model.metrics import Metric


class GaugeSample(NamedTuple):
    device: Device | None
    name: str
    value: float


class Sampler(Protocol):
    notices: list[Notice]

    def sample(self, pids: Sequence[int]) -> list[GaugeSample]:
        """The gauges now. `pids` are the program's processes."""


class GpuUse(NamedTuple):
    """What one process has of one GPU."""

    memory_bytes: int | None = None
    utilization_percent: float | None = None


class GpuState(NamedTuple):
    device: Device
    gauges: Mapping[str, float]
    users: Mapping[int, GpuUse]  # by pid
    asleep: bool = False


class Surveyor(Protocol):
    notices: list[Notice]

    def survey(self) -> list[GpuState]:
        """All the vendor's GPUs now, whoever uses them. It wakes none."""


class Switch(NamedTuple):
    """An option of the commands that run a program."""

    option: str
    help: str
    choices: tuple[str, ...] = ()  # the first is the default; with none, it is a flag


Switches = Mapping[str, bool | str]
"""What the user chose, by option. It is empty under `janusmon.profile`."""


class Tracing(NamedTuple):
    """A program that is to be traced, and how."""

    command: Sequence[str]
    metrics: Collection[str]
    switches: Switches


class LateStart(NamedTuple):
    """Of an adapter that agents/attach can start in a running program."""

    library: str  # how the file's name begins, in a process that uses the vendor
    caution: str  # for the user


class Backend:
    """A vendor overrides what it has. Every run imports it, so methods import their libraries."""

    name: str  # its devices' `api`, its activity in `profile`, and its device in `bench`
    title: str | None = None  # of the interface whose work it traces, as sentences name it
    switches: Sequence[Switch] = ()
    metrics: Collection[Metric] = ()  # what its activity adds to kernels, copies and memory
    late_start: LateStart | None = None
    features: Sequence[Feature] = ()
    library: str | None = None  # the Python package through which `bench_devices` are reached

    def inject(self, environment: dict[str, str], tracing: Tracing) -> list[Notice]:
        """Change `environment` so that the command loads the adapter, and say what won't work."""
        return []

    def start_in_process(self) -> str | None:
        """Trace this process, whose environment is injected. Returns why not, if it cannot be."""
        return None

    def stop_in_process(self) -> None:
        """Stop tracing this process, if it is traced: its run ends, and it goes on."""

    def samplers(self, switches: Switches) -> Iterable[Callable[[], Sampler]]:
        """The collector makes and runs each on a thread of its own."""
        return ()

    def surveyors(self) -> Iterable[Callable[[], Surveyor]]:
        """`janus top` makes and runs each on a thread of its own."""
        return ()

    def checks(self, agent_works: bool) -> Iterable[Check]:
        return ()

    def self_test_devices(self, checks: Sequence[Check]) -> Iterable[SelfTestDevice | Check]:
        """Those that the checks promise, or a check that says why they are not there."""
        return ()

    def device_of(self, result: object) -> BenchDevice | None:
        """The device, if `result` holds this vendor's events. Their work has then finished."""
        return None

    def in_use(self) -> bool:
        """Whether this process has made one of the vendor's devices current."""
        return False

    def current_device(self) -> BenchDevice:
        raise JanusError(f"bench cannot time work on {self.name} devices")

    def bench_devices(self) -> Iterable[BenchDevice]:
        return ()
