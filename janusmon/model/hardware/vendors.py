"""What analysis must know of each vendor's devices, in live runs and imported traces alike."""

from dataclasses import dataclass

from janusmon.model.entities import Device

ALLOCATING_CALLS = "Malloc", "MemAlloc", "HostAlloc", "cudaFree", "hipFree", "HostFree", "MemFree"
"""Parts of the names of the calls that get or give back memory, in every vendor's spelling."""


@dataclass(frozen=True, slots=True)
class Words:
    """How findings name what each vendor has in its own way. The defaults belong to none."""

    units: str = "compute units"
    block: str = "block"
    clock: str = "core clock"
    graphs: str = 'torch.compile with mode="reduce-overhead"'
    pinning: str = "the runtime's allocator of host memory"
    prefetching: str = "the runtime's call for that"
    finding_a_fault: str = "a wait after each launch, to stop at the one that fails"
    collectives_log: str = "the log of the library for collectives"


_NVIDIA = Words(
    units="SMs",
    clock="SM clock",
    graphs='CUDA graphs, or torch.compile with mode="reduce-overhead"',
    pinning="cudaHostAlloc",
    prefetching="cudaMemPrefetchAsync",
    finding_a_fault="CUDA_LAUNCH_BLOCKING=1 to stop at the launch that fails, or under "
    "compute-sanitizer to get the line",
    collectives_log="NCCL_DEBUG=INFO",
)
_AMD = Words(
    units="CUs",
    graphs='HIP graphs, or torch.compile with mode="reduce-overhead"',
    pinning="hipHostMalloc",
    prefetching="hipMemPrefetchAsync",
    finding_a_fault="AMD_SERIALIZE_KERNEL=3 to stop at the launch that fails, or under rocgdb to "
    "get the line",
    collectives_log="RCCL's NCCL_DEBUG=INFO",
)
_INTEL = Words(
    block="work-group",
    graphs="SYCL's command_graph",
    pinning="sycl::malloc_host",
    prefetching="sycl::queue::prefetch",
    collectives_log="CCL_LOG_LEVEL=info",
)
_OPENCL = Words(
    block="work-group",
    graphs="cl_khr_command_buffer, where the device has it",
    pinning="CL_MEM_ALLOC_HOST_PTR",
    prefetching="clEnqueueSVMMigrateMem",
)


@dataclass(frozen=True, slots=True)
class Vendor:
    """The defaults describe a device of which nothing is known."""

    label: str = "GPU"  # before a device's number, where room is short
    apart_from_host: bool = False  # its compute units are known not to be the host's cores
    withholds_work: bool = False  # finished work may be delivered only with later, unfinished work
    fp32_matrix_cores: bool = False  # they take fp32 as it is, so using it is no fault
    channels_last_setting: str | None = None  # what PyTorch needs before it passes that format on
    power_command: str | None = None  # what shows its power limit and temperatures
    error_prefix: str | None = None  # how the names of its errors start, in lower case
    words: Words = Words()


_VENDORS = {
    "cpu": Vendor(label="CPU"),
    "cuda": Vendor(
        apart_from_host=True,
        withholds_work=True,
        power_command="nvidia-smi -q -d PERFORMANCE,POWER,TEMPERATURE",
        error_prefix="cuda",
        words=_NVIDIA,
    ),
    "opencl": Vendor(label="dev", words=_OPENCL),
    "rocm": Vendor(
        apart_from_host=True,
        fp32_matrix_cores=True,
        channels_last_setting="PYTORCH_MIOPEN_SUGGEST_NHWC=1",
        power_command="amd-smi metric --power --temperature",
        error_prefix="hip",
        words=_AMD,
    ),
    "xpu": Vendor(apart_from_host=True, power_command="xpu-smi stats -d DEVICE", words=_INTEL),
}


def vendor_of(device: Device) -> Vendor:
    return _VENDORS.get(device.api or "", Vendor())


def vendor_of_error(name: str) -> Vendor:
    """A process can fail before any of its work has shown which device it uses."""
    for vendor in _VENDORS.values():
        if vendor.error_prefix and name.lower().startswith(vendor.error_prefix):
            return vendor
    return Vendor()


def is_gpu(device: Device) -> bool:
    return vendor_of(device).apart_from_host or "warp_size" in device.properties


def computes_on_host(device: Device) -> bool:
    """Whether the host's own cores are the device, so that its kernels wait for them too."""
    return bool(device.properties.get("unified_memory")) and not is_gpu(device)
