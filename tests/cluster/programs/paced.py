"""Does ten steps for each line of its input, each of one copy and one kernel."""

import sys
import time

import janusmon

work = janusmon.stream("work")
for _line in sys.stdin if sys.argv[1:] == ["--on-input"] else [""]:
    for _step in range(10):
        with work.transfer("HtoD", 1000):
            time.sleep(0.001)
        with work.kernel("solve"):
            time.sleep(0.005)
        janusmon.step()
