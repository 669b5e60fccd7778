"""Keeps a trace's calls and device records back until the whole file can vouch for them."""

from dataclasses import replace

import numpy as np

from janusmon.importers.audit import times
from janusmon.importers.audit.absences import Absences, Captures, Shortfall
from janusmon.importers.audit.held import HeldEvents
from janusmon.importers.audit.linked import NO_TIME, Linked
from janusmon.importers.audit.mixtures import is_mixture
from janusmon.model.events import CALLS, RANGES, WORK, Events, Kind, Mask, stable_order
from janusmon.model.facts import Loss, Notice
from janusmon.model.intervals import FOREVER_NS, Intervals, Window
from janusmon.recording.writer import Writer

_HELD = (*WORK, *CALLS, Kind.WAIT, Kind.ANNOTATION)
_IN_ORDER = "cuda", "rocm"  # others have queues that run in any order, or work that nests
_MAX_CUTS = 1024  # from one piece; more make one stretch of doubt


class Auditor:
    def __init__(self, writer: Writer) -> None:
        self.may_stop_early = False  # the file says that its device records may
        self.may_lack_calls = False  # their table may be cut short, in whatever order it was
        self._writer = writer
        self._catalog = writer.catalog
        self._held = HeldEvents()
        self._captures = Captures(writer.catalog)
        self._host = Window(FOREVER_NS, -FOREVER_NS)
        self._synced_ns = -FOREVER_NS  # when the last wait began
        self._worked_ns: dict[int, int] = {}  # by source, the last end of its work
        self._last_kernel_ns = -FOREVER_NS  # its start
        self._has_copies = False
        self._shortfalls: dict[int, Shortfall] = {}  # by source
        self._mixtures: set[int] = set()  # sources
        self._set_aside = self._cut = 0

    def add(self, events: Events) -> None:
        on_host = events.is_kind(*CALLS, *RANGES) & (events.start_ns != 0)
        self._host = Window(
            int(events.start_ns.min(where=on_host, initial=self._host.start_ns)),
            int(events.end_ns.max(where=on_host, initial=self._host.end_ns)),
        )
        held = events.is_kind(*_HELD)
        if not held.all():
            self._writer.add(events[~held])
        if held.any():
            events = events[held]
            syncs = events.kind == int(Kind.SYNC)
            self._synced_ns = int(events.start_ns.max(where=syncs, initial=self._synced_ns))
            kernels = events.kind == int(Kind.KERNEL)
            self._last_kernel_ns = int(
                events.start_ns.max(where=kernels, initial=self._last_kernel_ns)
            )
            self._has_copies |= bool((events.kind == int(Kind.COPY)).any())
            self._captures.see(events)
            self._held.add(events)

    def add_untimed(self, events: Events) -> None:
        """These are not written, but their ids tell roughly when they were."""
        if len(events := events[events.is_kind(*WORK, *CALLS) & (events.corr != 0)]):
            nowhere_ns = np.full(len(events), NO_TIME)
            self._held.add(replace(events, start_ns=nowhere_ns, end_ns=nowhere_ns))

    def close(self, api: str | None) -> None:
        body, captures = times.Body(self._held.sampled_starts_ns()), self._captures.by_source()
        absences: dict[int, Absences] = {}
        untraced_copies = api == "rocm" and not self._has_copies  # rocprofv3 must be asked for them
        for events, own, begins in self._held.pieces():
            if begins:  # a block that mixed the run's end with its start would span it all
                self._writer.flush()
            sources = self._catalog.lane_sources()[events.lane]
            present = np.flatnonzero(np.bincount(sources)).tolist()
            order = stable_order(sources) if len(present) > 1 else None
            for source in present:
                rows = slice(None) if order is None else order[sources[order] == source]
                if source not in absences:
                    during = captures.get(source, Intervals.empty())
                    absences[source] = Absences(source, during, self._catalog, untraced_copies)
                    self._shortfalls[source] = Shortfall(during, self._catalog)
                self._audit(source, events[rows], own[rows], body, api, absences[source])
        end_ns = max([self._host.end_ns, *self._worked_ns.values()])
        for source, each in absences.items():
            for loss in each.last_losses(end_ns):
                self._writer.lose(loss)
            if self.may_stop_early and (worked_ns := self._worked_ns.get(source, end_ns)) < end_ns:
                self._writer.lose(Loss("dropped", 0, source, worked_ns, end_ns))
            if (shortfall := self._shortfalls[source]).has_holes or source in self._mixtures:
                self._writer.lose(
                    Loss("dropped", shortfall.lost, source, self._host.start_ns, end_ns)
                )
        self._tell(list(absences.values()))

    def _audit(
        self,
        source: int,
        events: Events,
        own: Mask,
        body: times.Body,
        api: str | None,
        absences: Absences,
    ) -> None:
        had_time = events.start_ns != NO_TIME
        timed = had_time & ~self._strays(events, had_time, body)
        linked = Linked.of(events, timed)
        left = linked[timed[linked.rows]]
        wrong = times.misplaced(left, events, self._host, self._catalog)
        timed[left.rows[wrong]], left = False, left[~wrong]
        if api in _IN_ORDER:
            end_ns = times.possible_ends_ns(left.work, self._catalog)
            if (cut := end_ns != left.work.end_ns).any():
                left = replace(left, work=replace(left.work, end_ns=end_ns))
                events = replace(events, end_ns=events.end_ns.copy())
                events.end_ns[left.rows] = end_ns
                self._doubt(source, left.work[cut & own[left.rows]])
        timed[left.rows[times.endless(left, self._host, self._synced_ns, self._catalog)]] = False
        if api in _IN_ORDER:
            until_ns = (
                FOREVER_NS if self._last_kernel_ns == -FOREVER_NS else self._last_kernel_ns + 1
            )
            self._shortfalls[source].see(events, own, linked, timed, until_ns)
        if self.may_lack_calls and (left.calls >= 0).any():
            self._doubt_steps(source, left.work[(left.calls < 0) & (left.work.corr != 0)])
        if is_mixture(events):
            self._mixtures.add(source)
        for loss in absences.losses(events, own, linked, timed):
            self._writer.lose(loss)
        self._set_aside += int(np.count_nonzero(own & had_time & ~timed))
        if len(ends_ns := events.end_ns[left.rows[timed[left.rows]]]):
            self._worked_ns[source] = max(int(ends_ns.max()), self._worked_ns.get(source, NO_TIME))
        if len(kept := events[own & timed]):
            self._writer.add(kept)

    def _strays(self, events: Events, timed: Mask, body: times.Body) -> Mask:
        """Work that lies far from the rest is believed if its launch is there too."""
        found = body.remote(events.start_ns) & timed
        if found.any():
            linked = Linked.of(events, timed)
            linked = linked[(linked.calls >= 0) & (linked.launch_ns != 0)]
            both = found[linked.rows] & found[linked.calls] & (linked.work.start_ns != 0)
            found[linked.rows[both]] = found[linked.calls[both]] = False
            found &= events.is_kind(*WORK, Kind.LAUNCH) | (not both.any())
        return found

    def _doubt(self, source: int, cut: Events) -> None:
        """Its true end is unknown, so its step must not be judged slow."""
        self._cut += len(cut)
        spans = Intervals.of(cut)
        pairs = list(zip(spans.start_ns.tolist(), spans.end_ns.tolist(), strict=True))
        for start_ns, end_ns in pairs if len(pairs) <= _MAX_CUTS else [(pairs[0][0], pairs[-1][1])]:
            self._writer.lose(Loss("dropped", 0, source, start_ns, end_ns))

    def _doubt_steps(self, source: int, unlaunched: Events) -> None:
        """Where launches are gone so are waits, and a wait that is gone makes one step of two."""
        if len(unlaunched):
            times_ns = int(unlaunched.start_ns.min()), int(unlaunched.end_ns.max())
            self._writer.lose(Loss("dropped", 0, source, *times_ns))

    def _tell(self, absences: list[Absences]) -> None:
        if self._set_aside:
            self._writer.lose(Loss("untimed", self._set_aside))
        missing = "The time in which such work may have run counts as missing, not idle."
        for count, text, warning in (
            (
                sum(each.lost for each in absences),
                f"Launches whose kernels the profiler lost: {{:,}}. {missing}",
                True,
            ),
            (
                sum(each.lost for each in self._shortfalls.values()),
                "Kernels that were launched but have no record: {:,}. The trace does not say "
                "which, so all idle time counts as missing.",
                True,
            ),
            (
                sum(each.lost_copies for each in absences),
                f"Calls that copy memory, in a trace with no record of any copy: {{:,}}. {missing} "
                "rocprofv3 records copies with --memory-copy-trace.",
                False,
            ),
            (
                len(self._mixtures),
                "The launches of several processes seem to be merged under one pid, since their "
                "ids repeat. Devices may be mixed up, and idle time counts as missing. Open each "
                "process's own trace instead, or their folder.",
                True,
            ),
            (
                sum(each.at_edges for each in absences),
                "Launches with no device record, before the first or after the last that has one: "
                f"{{:,}}. {missing}",
                False,
            ),
            (
                self._set_aside,
                "Events that were set aside, because their times are impossible: {:,}.",
                True,
            ),
            (
                self._cut,
                "Kernels or copies whose duration overlaps later work on their own stream: {:,}. "
                "Each was cut where the next begins, and may still be too long.",
                True,
            ),
        ):
            if count:
                self._writer.notify(Notice(text.format(count), warning))
