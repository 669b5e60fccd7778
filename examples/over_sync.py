"""over-sync: statistics are read back after every kernel. Fixed, they stay on the device."""

import numpy as np
import pyopencl as cl
from device import Device, Steps, main

KERNELS = 40
STATISTICS = np.zeros((6, 1), np.float32)


def slow(device: Device) -> Steps:
    while True:
        for _ in range(KERNELS):
            device.relax(0, 4096, 40)
            for at, value in enumerate(STATISTICS):
                cl.enqueue_copy(device.queue, value, device.values, src_offset=at * value.nbytes)
        yield


def fixed(device: Device) -> Steps:
    while True:
        for _ in range(KERNELS):
            device.relax(0, 4096, 40)
        yield


main(Device(), slow, fixed)
