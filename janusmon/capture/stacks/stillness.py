"""Tells when a process stands still, from nothing but which kinds of event come and when."""

import numpy as np
from numpy.typing import NDArray

from janusmon.model.events import Ints, Kind

STILL_NS = 1_000_000_000

_AGAIN_NS = 60 * STILL_NS
_BURST, _EARNED_NS = 8, 10 * STILL_NS  # of dumps: so many at once, and one more in each such time
_WAITS = [Kind.SYNC, Kind.LAUNCH, Kind.COLLECTIVE]
_DRIVING = [Kind.STEP, Kind.LAUNCH, Kind.COLLECTIVE]


class Stillness:
    """A process is still if it records nothing, stays in a wait, or is late with a step."""

    def __init__(self, now_ns: int) -> None:
        self.drives = False  # it takes steps or launches work, as a loader's worker does not
        self._moved = self._stepped = False
        self._moved_ns = now_ns
        self._steps_ns: list[int] = []  # when the last few were heard of
        self._waits_ns: int | None = None
        self._dumped_ns, self._dumped_still_ns = now_ns - 1, 0
        self._owed_ns = now_ns  # the dumps so far are earned by then

    def recorded(self, kinds: NDArray[np.uint8]) -> None:
        found = kinds.tobytes()  # which is searched far faster than a column of records
        self._moved = self._moved or found.count(Kind.FRAME) < len(found)
        self._stepped = self._stepped or Kind.STEP in found
        self.drives = self.drives or any(kind in found for kind in _DRIVING)

    def inside(self, kinds: NDArray[np.uint8], start_ns: Ints) -> None:
        """Takes what the process has begun and not ended."""
        waits_ns = start_ns[np.isin(kinds, _WAITS)] if len(kinds) else start_ns
        self._waits_ns = int(waits_ns.min()) if len(waits_ns) else None
        self.drives |= self._waits_ns is not None

    def due(self, now_ns: int) -> int | None:
        """How long it has been still, if its stacks are wanted: after 1 s, 2 s, 4 s and so on."""
        self._moved_ns = now_ns if self._moved else self._moved_ns
        self._steps_ns = [*self._steps_ns, now_ns][-3:] if self._stepped else self._steps_ns
        self._moved = self._stepped = False
        since_ns = [self._moved_ns, now_ns if self._waits_ns is None else self._waits_ns]
        if len(steps_ns := self._steps_ns) > 1:
            since_ns.append(steps_ns[-1] + int(np.diff(steps_ns).min()))
        if not (since_ns := [each for each in since_ns if now_ns - each >= STILL_NS]):
            return None
        still_ns, owed_ns = now_ns - min(since_ns), max(self._owed_ns, now_ns) + _EARNED_NS
        is_new = max(since_ns) > self._dumped_ns and owed_ns - now_ns <= _BURST * _EARNED_NS
        is_longer = still_ns >= 2 * self._dumped_still_ns
        if not (is_new or is_longer or now_ns - self._dumped_ns >= _AGAIN_NS):
            return None
        self._dumped_ns, self._dumped_still_ns = now_ns, still_ns
        self._owed_ns = owed_ns if is_new else self._owed_ns
        return still_ns
