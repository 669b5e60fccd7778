"""over-sync: the host waits for each kernel before it logs. Fixed, it runs ahead."""

import time

from device import Device, main

KERNELS = 10


def log_progress():
    time.sleep(0.0004)  # a write to a log


def slow(device):
    while True:
        for _ in range(KERNELS):
            device.relax(0, 4096, 300)
            device.queue.finish()
            log_progress()
        yield


def fixed(device):
    while True:
        for _ in range(KERNELS):
            device.relax(0, 4096, 300)
            log_progress()
        yield


main(Device(), slow, fixed)
