"""The RecordFunction callback and its self-test. agents/pytorch is the other side."""

from __future__ import annotations

import ctypes
import functools
import os
import re
from typing import Any

from _janus_hook import core

RANGES, OPERATORS, LINKS, SHAPES, MEMORY, MODULES = (1 << bit for bit in range(6))

# With these the callback has run on x86-64. Any other is first tried in a copy of the process.
_OLDEST_TESTED, _NEWEST_TESTED = (1, 13), (2, 14)

adapter = core.load("libjanus_pytorch.so")
adapter.janus_pytorch_open.restype = ctypes.c_char_p
adapter.janus_pytorch_end_self_test.restype = ctypes.c_bool
os.register_at_fork(after_in_child=adapter.janus_repeat_switches)


def record(wanted: int) -> int:
    """Record these and nothing else. Returns those that this PyTorch allows."""
    return int(adapter.janus_pytorch_record(wanted))


@functools.lru_cache(maxsize=None)
def failure(torch: Any) -> str | None:
    """Runs the self-test, once. Returns why the callback cannot be used, if it cannot."""
    release = tuple(map(int, re.findall(r"\d+", str(getattr(torch, "__version__", "")))[:2]))
    tested = _OLDEST_TESTED <= release <= _NEWEST_TESTED and os.uname().machine == "x86_64"
    refusal: bytes | None = adapter.janus_pytorch_open(tested)
    if refusal:
        return refusal.decode()
    try:
        # janusmon.profile may start anywhere.
        with torch.inference_mode(False), torch.enable_grad():
            return None if _passes(torch) else "a callback did not see the operators that ran"
    except Exception as error:
        return core.first_line(error)


def _passes(torch: Any) -> bool:
    base, *others = (
        torch.empty(512, dtype=dtype, device="cpu", requires_grad=dtype is torch.float32)
        for dtype in (torch.float32, torch.int64, torch.bfloat16)
    )
    views: list[Any] = []
    adapter.janus_pytorch_begin_self_test(ctypes.c_void_p(base._cdata))
    try:
        _exercise(torch, base, views)
    except Exception:
        pass  # What was seen until then may be enough for names and times.
    finally:
        specimens = (ctypes.c_void_p * 4)(*(each._cdata for each in [*views, *others]))
        passed = adapter.janus_pytorch_end_self_test(specimens)
    return bool(passed)


def _exercise(torch: Any, base: Any, views: list[Any]) -> None:
    """agents/pytorch/trial.c expects exactly these.

    None computes, and the autograd engine does not run. Either would start threads and read
    settings that the program may be about to change.
    """
    with torch.autograd.profiler.record_function("janus self-test"):
        views.append(base.as_strided((3, 5, 7), (101, 13, 2), 11))
        views.append(base.as_strided((2, 3, 4, 2, 3, 4), (9, 8, 7, 6, 5, 1)))
        torch.dropout(base, 0.25, False)
        row = base.unsqueeze(0)
        row.grad_fn(row.detach())
