"""Threads' Python stacks in words, as reports, screens and status lines give them."""

from collections.abc import Iterator
from itertools import groupby

from janusmon.analysis.common.labels import counted
from janusmon.analysis.common.results import Finding, StackFrame, ThreadStack, ThreadStacks
from janusmon.model.units import duration
from janusmon.report.document import Element, Preformatted

FEW = 8
"""How many different stacks are given where room is short."""

_NAMED = 3
_INNERMOST = 4  # frames that are always shown
_LONGEST_RUN = 2  # of library frames further out
_MOST_FRAMES = 24


def heading(stacks: ThreadStacks) -> str:
    if stacks.why_not is not None:
        return f"No Python stacks: {stacks.why_not}"
    if stacks.still_ns is None:
        return "Python stacks at that time, innermost frame last:"
    return f"Python stacks after {duration(stacks.still_ns)} of waiting, innermost frame last:"


def who(stack: ThreadStack) -> str:
    more = len(stack.threads) - _NAMED
    names = ", ".join(stack.threads[:_NAMED]) + f" and {more:,} more" * (more > 0)
    return names + " (holds the GIL)" * stack.holds_gil


def abridged(frames: tuple[StackFrame, ...]) -> list[StackFrame]:
    """A run of library frames, and the middle of a very deep stack, are only counted."""
    outer: list[StackFrame] = []
    if sum(not frame.library for frame in frames[:-_INNERMOST]) > _MOST_FRAMES:
        left = StackFrame(f"… {len(frames) - _MOST_FRAMES:,} more frames", library=True)
        return [*frames[: _MOST_FRAMES // 2], left, *frames[-_MOST_FRAMES // 2 :]]
    for library, group in groupby(frames[:-_INNERMOST], key=lambda frame: frame.library):
        run = list(group)
        folded = StackFrame(f"… {counted(len(run), 'library frame')}", library=True)
        outer += [folded] if library and len(run) > _LONGEST_RUN else run
    return [*outer, *frames[-_INNERMOST:]]


def lines(stacks: ThreadStacks, most: int | None = None) -> Iterator[str]:
    for stack in stacks.threads[:most]:
        yield f"  {who(stack)}"
        yield from (f"    {frame.name}" for frame in abridged(stack.frames))
    if most is not None and (more := sum(len(x.threads) for x in stacks.threads[most:])):
        yield f"  And {counted(more, 'more thread')}, which --focus=host shows."


def blocks(stacks: ThreadStacks | None, most: int | None = None) -> list[Element]:
    if stacks is None:
        return []
    return [heading(stacks), *[Preformatted(list(lines(stacks, most)))] * bool(stacks.threads)]


def of_findings(findings: tuple[Finding, ...]) -> list[tuple[str, ThreadStacks]]:
    return [(f"{x.rule}: {x.summary}", x.stacks) for x in findings if x.stacks is not None]
