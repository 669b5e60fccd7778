"""Prints, as JSON, the nanoseconds that each way of marking a range took in each round.

An argument names a folder that holds PyTorch and viztracer.
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import janusmon

ROUNDS, CALLS = 30, 5000


class Empty:
    def __init__(self, name: str) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def cost_ns(mark: Callable[[str], Any], around: AbstractContextManager[Any]) -> float:
    with around:
        start_ns = time.thread_time_ns()
        for _ in range(CALLS):
            with mark("range"):
                pass
        return (time.thread_time_ns() - start_ns) / CALLS


def main() -> None:
    ways: dict[str, Callable[[], float]] = {
        "scope": lambda: cost_ns(janusmon.scope, nullcontext()),
        "empty": lambda: cost_ns(Empty, nullcontext()),
    }
    if sys.argv[1:]:
        sys.path.append(sys.argv[1])
        profiler = import_module("torch.profiler")
        # With no depth it traces no calls, so that only log_event is paid for.
        tracer = import_module("viztracer").VizTracer(verbose=0, max_stack_depth=0, output_file="")

        def log_event() -> float:
            tracer.start()
            found = cost_ns(tracer.log_event, nullcontext())
            tracer.stop()
            return found

        ways["record_function"] = lambda: cost_ns(profiler.record_function, profiler.profile())
        ways["log_event"] = log_event
    rounds = [{name: way() for name, way in ways.items()} for _ in range(ROUNDS)]
    print(json.dumps({name: [each[name] for each in rounds] for name in ways}))


if __name__ == "__main__":
    main()
