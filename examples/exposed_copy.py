"""exposed-copy: a table that never changes is uploaded at every step. Fixed, it stays there."""

import numpy as np
import pyopencl as cl
from device import Device, Steps, main

TABLE = np.ones(16 << 20, np.float32)


def slow(device: Device) -> Steps:
    while True:
        cl.enqueue_copy(device.queue, device.values, TABLE, is_blocking=False)
        device.relax(0, 4096, 1000).wait()
        yield


def fixed(device: Device) -> Steps:
    cl.enqueue_copy(device.queue, device.values, TABLE, is_blocking=False)
    while True:
        device.relax(0, 4096, 1000).wait()
        yield


main(Device(len(TABLE)), slow, fixed)
