"""The kernels of the time that is on screen, or that is marked."""

from janusmon.model.intervals import Window
from janusmon.model.units import duration
from janusmon.tui.background import Later
from janusmon.tui.draw.text import Line
from janusmon.tui.panels.kernels import TotalsTable
from janusmon.tui.state import Listing, ViewState

_MAX_EVENTS = 1_000_000


class InView:
    def __init__(self, state: ViewState) -> None:
        self._state = state
        self._table = TotalsTable()
        self._listing: Later[Listing | None] = Later(state.background)

    def draw(self, window: Window, width: int, height: int) -> list[Line]:
        state, run = self._state, self._state.run
        window, wanted = state.marked or window, state.filter

        def listed() -> Listing | None:
            too_many = run.store.estimate(window) > _MAX_EVENTS  # it would hold up the next key
            return None if too_many else Listing.of(run, window, wanted)

        listing = self._listing.get(state.scope, listed, (window, wanted, run.version))
        if listing is None or not (listing.tables.kernels or listing.tables.ranges):
            return []
        if listing.tables.kernels:
            self._table.fill_plain(listing)
        else:
            self._table.fill_ranges(listing.tables, None)
        what = "Kernels" if listing.tables.kernels else "Ranges"
        where = f"the marked {duration(window.duration_ns)}" if state.marked else "view"
        return self._table.draw(f"{what} in {where}", width, height, focused=False)
