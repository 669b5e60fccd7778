"""over-sync: a residual is read back after every kernel. Fixed, it stays on the device."""

import numpy as np
import pyopencl as cl
from device import Device, main

KERNELS = 100
RESIDUAL = np.zeros(1, np.float32)


def slow(device):
    while True:
        for _ in range(KERNELS):
            device.relax(0, 4096, 25)
            cl.enqueue_copy(device.queue, RESIDUAL, device.values)
        yield


def fixed(device):
    while True:
        for _ in range(KERNELS):
            device.relax(0, 4096, 25)
        yield


main(Device(), slow, fixed)
