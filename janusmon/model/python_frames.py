"""How the frames of Python stacks are named, and which of them were sampled."""

import re

from janusmon.model.entities import Attributes

MAX_FRAME_DEPTH = 128
"""Of a sampled stack. Its outermost frames are kept."""

_LINE = re.compile(r"\((\d+)\)(?=: )")
_STANDARD_LIBRARY = re.compile(r"/lib(?:64)?/python3[^/]*/|^<frozen ")


def name_frame(path: str, line: int, function: str) -> tuple[str, bool]:
    """As agents/python/sampler.c names a frame, and whether its code is a library's."""
    _, installed, shown = path.rpartition("-packages/")
    shown = shown if installed else path.rpartition("/")[2]
    return f"{shown}({line}): {function}", bool(installed or _STANDARD_LIBRARY.search(path))


def function_of(frame: str) -> str:
    """`train.py: main` for `train.py(12): main`."""
    return _LINE.sub("", frame, count=1)


def line_of(frame: str) -> str:
    found = _LINE.search(frame)
    return found[1] if found else "?"


def sampled_ns(attrs: Attributes) -> int:
    """The most time that passes between two samples, as a rule; 0 for a frame that was traced."""
    found: int = attrs.get("sampled_ns", 0)
    return found
