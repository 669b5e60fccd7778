"""What analysis must know of each vendor's devices, in live runs and imported traces alike."""

from dataclasses import dataclass

from janusmon.model.entities import Device

ALLOCATING_CALLS = "Malloc", "cudaFree", "MemAlloc", "HostAlloc"
"""Parts of the names of the calls that get or give back memory, in every vendor's spelling."""


@dataclass(frozen=True, slots=True)
class Vendor:
    """The defaults describe a device of which nothing is known."""

    label: str = "GPU"  # before a device's number, where room is short
    apart_from_host: bool = False  # its compute units are known not to be the host's cores
    withholds_work: bool = False  # finished work may be delivered only with later, unfinished work
    fp32_matrix_cores: bool = False  # they take fp32 as it is, so using it is no fault
    channels_last_setting: str | None = None  # what PyTorch needs before it passes that format on
    power_command: str | None = None  # what shows its power limit and temperatures


_VENDORS = {
    "cpu": Vendor(label="CPU"),
    "cuda": Vendor(
        apart_from_host=True,
        withholds_work=True,
        power_command="nvidia-smi -q -d PERFORMANCE,POWER,TEMPERATURE",
    ),
    "opencl": Vendor(label="dev"),
    "rocm": Vendor(
        apart_from_host=True,
        fp32_matrix_cores=True,
        channels_last_setting="PYTORCH_MIOPEN_SUGGEST_NHWC=1",
        power_command="amd-smi metric --power --temperature",
    ),
    "xpu": Vendor(apart_from_host=True),
}


def vendor_of(device: Device) -> Vendor:
    return _VENDORS.get(device.api or "", Vendor())


def computes_on_host(device: Device) -> bool:
    """Whether the host's own cores are the device, so that its kernels wait for them too."""
    is_gpu = vendor_of(device).apart_from_host or "warp_size" in device.properties
    return bool(device.properties.get("unified_memory")) and not is_gpu
