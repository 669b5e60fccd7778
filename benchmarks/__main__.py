"""`python -m benchmarks [NAME...]` runs the benchmarks, and fails if one misses its target."""

import importlib
import sys
import time
from pathlib import Path

from benchmarks.support.calibration import loop_ms, slowness
from benchmarks.support.harness import Figure, Unavailable


def _line(figure: Figure) -> str:
    verdict = "" if figure.target is None else "ok" if figure.met else "MISSED"
    target = "" if figure.target is None else f"{figure.target[0]} {figure.target[1]:.4g}"
    value = f"{figure.value:,.3g}" if abs(figure.value) < 1000 else f"{figure.value:,.0f}"
    return f"  {figure.name:<58}{value:>10} {figure.unit:<6}{target:<9}{verdict:<7}{figure.detail}"


def main() -> int:
    known = sorted(path.stem[len("bench_") :] for path in Path(__file__).parent.glob("bench_*.py"))
    missed = 0
    print(f"The calibration loop takes {loop_ms():.2f} ms, so targets scale by {slowness():.2f}.")
    for name in sys.argv[1:] or known:
        if name not in known:
            sys.exit(f"no benchmark is named {name}; there are: {', '.join(known)}")
        print(name, flush=True)
        began = time.monotonic()
        try:
            for figure in importlib.import_module(f"benchmarks.bench_{name}").run():
                print(_line(figure), flush=True)
                missed += not figure.met
        except Unavailable as reason:
            print(f"  not run: {reason}")
        print(f"  took {time.monotonic() - began:.0f} s", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
