"""How the tools that merge the traces of several ranks mark whose each event is."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from janusmon.importers.chrome.records import Label, TraceEvent, arguments, ident, text
from janusmon.importers.target import Ident
from janusmon.model.events import Int64

# SGLang writes the first, with a number for each kind of parallelism.
_MARK = re.compile(
    r"\[((?:[A-Z]{2}\d{1,7}-?)+)\]|[\[(]?(?<![A-Za-z])((?i:rank)[ _=#-]?\d{1,7})(?!\d)[\])]?"
)


class _Tag(Struct, gc=False):
    rank: Int64 = -1
    pid_raw: Label = None


def split_rank(label: Ident) -> tuple[str | None, Ident]:
    """The part of a pid or a process's name that marks a rank, and the rest."""
    if not isinstance(label, str) or not (found := _MARK.search(label)):
        return None, label
    rest = (label[: found.start()] + label[found.end() :]).strip(" :_/-")
    return found[1] or f"rank {_numbers(found[2])[0]}", ident(rest)


def move_ranks_to_pids(events: Sequence[TraceEvent]) -> None:
    """TraceLens puts `rank` in the arguments of every event, so one event shows whether to look."""
    first = next((event for event in events if event.ph == "X"), events[0] if events else None)
    if first is None or first.janus or b'"rank"' not in bytes(first.args):
        return
    tagged = list(zip(events, arguments(events, _Tag), strict=True))
    if all(tag.rank >= 0 for event, tag in tagged if event.ph == "X"):
        for event, tag in tagged:
            if tag.rank >= 0:
                pid = event.pid if tag.pid_raw is None else tag.pid_raw
                event.pid = f"[rank {tag.rank}] {text(pid)}"


def rank_numbers(marks: Collection[str]) -> dict[str, int]:
    """Each mark's first number where that tells them apart, and otherwise its place among them."""
    firsts = {mark: _numbers(mark)[0] for mark in marks}
    if len(set(firsts.values())) == len(marks):
        return firsts
    ordered = sorted(marks, key=lambda mark: (_numbers(mark)[1:], firsts[mark]))
    return {mark: place for place, mark in enumerate(ordered)}


def _numbers(mark: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", mark)]
