"""launch-bound: a launch for every few values. Fixed, one launch does them all."""

from device import Device, Steps, main


def slow(device: Device) -> Steps:
    while True:
        for first in range(0, 4096, 4):
            device.relax(first, 4, 400)
        device.queue.finish()
        yield


def fixed(device: Device) -> Steps:
    while True:
        device.relax(0, 4096, 400)
        device.queue.finish()
        yield


main(Device(), slow, fixed)
