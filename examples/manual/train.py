"""A loop that needs no GPU and no library. Its argument is the seconds that a batch takes."""

import sys
import time

import janusmon

device = janusmon.stream("compute")
for _ in range(30):
    janusmon.step()
    with janusmon.scope("load batch"):
        time.sleep(float(sys.argv[1]))
    with device.kernel("forward"):
        time.sleep(0.01)
