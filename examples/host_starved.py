"""host-starved: the device waits for each batch. Fixed, the next loads while this one runs."""

import time
from concurrent.futures import ThreadPoolExecutor

from device import Device, Steps, main

import janusmon


@janusmon.scope("load batch")
def load_batch() -> None:
    time.sleep(0.006)  # a read from slow storage


def slow(device: Device) -> Steps:
    while True:
        load_batch()
        device.relax(0, 4096, 2000).wait()
        yield


def fixed(device: Device) -> Steps:
    with ThreadPoolExecutor(1) as loader:
        loading = loader.submit(load_batch)
        while True:
            loading.result()
            loading = loader.submit(load_batch)
            device.relax(0, 4096, 2000).wait()
            yield


main(Device(), slow, fixed)
