"""Copies and memsets, by direction and kind of host memory."""

from dataclasses import dataclass

from janusmon.model.events import Kind, direction_name, memory_kind
from janusmon.model.totals import Totals
from janusmon.model.units import count, rate, size
from janusmon.tui.draw.table import ViewColumn, figure
from janusmon.tui.draw.text import Line, StyledText
from janusmon.tui.state import Listing
from janusmon.tui.timeline.seek import Match


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    memory: str
    count: int
    total_ns: int
    size_bytes: int | None  # None unless every copy's is known
    max_ns: int | None
    match: Match
    bytes_per_s: float | None  # of those whose size is known


def routes(listing: Listing) -> list[Route]:
    """Largest total first."""
    copies, memsets = listing.totals.where(Kind.COPY), listing.totals.where(Kind.MEMSET)
    found = [_route(memsets, "memset", "", Match((Kind.MEMSET,)))] if memsets else []
    for flags in copies.by(copies.flags):
        own, match = copies[copies.flags == flags], Match((Kind.COPY,), flags=[flags])
        found.append(_route(own, direction_name(flags), memory_kind(flags), match))
    if not copies:  # A profile with no timeline has only these.
        found += [
            Route(x.direction, "", x.count, x.total_ns, x.bytes, None, Match(()), x.bytes_per_s)
            for x in listing.tables.transfers
        ]
    return sorted(found, key=lambda route: -route.total_ns)


def _route(own: Totals, name: str, memory: str, match: Match) -> Route:
    sums = own.count, own.total_ns, own.size_bytes, own.longest_ns
    return Route(name, memory, *sums, match, own.bytes_per_s)


def _name(route: Route) -> Line:
    ink = "warning" if route.memory == "pageable" else "dim"
    return [StyledText(route.name), StyledText(f" {route.memory}", ink)]


def _mean_size(route: Route) -> str:
    return size(route.size_bytes and route.size_bytes / max(route.count, 1))


COLUMNS: list[ViewColumn[Route]] = [
    ViewColumn("route", _name, order=lambda x: x.name, least=13),
    figure("count", lambda x: x.count, count, 9, drop=2),
    figure("bytes", lambda x: x.size_bytes, size, drop=1),
    figure("time", lambda x: x.total_ns),
    ViewColumn("bandwidth", lambda x: rate(x.bytes_per_s), 10, lambda x: -(x.bytes_per_s or 0)),
    ViewColumn("mean size", _mean_size, 10, drop=3),
    figure("longest", lambda x: x.max_ns, width=9, drop=4),
]
