"""`python -m janusmon.demo WORKLOAD [SECONDS]` runs a workload, or with no time, probes it."""

import importlib
import sys

workload = importlib.import_module(f"janusmon.demo.{sys.argv[1]}")
if len(sys.argv) > 2:
    workload.run(float(sys.argv[2]))
else:
    print(workload.probe())
