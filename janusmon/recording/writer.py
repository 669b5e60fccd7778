"""Appends a run to a recording."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Protocol

import numpy as np
from zstandard import ZstdCompressor

from janusmon.model.catalog import Catalog
from janusmon.model.events import Events, Kind, stable_order
from janusmon.model.facts import Clock, End, Facts, Held, Loss, Notice, Progress, RunInfo
from janusmon.model.intervals import FOREVER_NS
from janusmon.model.totals import Totals
from janusmon.recording import frames, payloads
from janusmon.recording.frames import FrameKind
from janusmon.recording.losses import LossBook
from janusmon.recording.payloads import Block, Checkpoint, Group, LedgerBlock
from janusmon.recording.summary import NO_SUMMARY, Summariser
from janusmon.recording.undefined import Undefined

BLOCK_EVENTS = 1 << 16
MAX_NOTICES = 200
_GROUP_EVENTS = 1 << 18
_GROUP_FRAMES = 180  # a minute of a live run
_GROUP_LEDGER_BYTES = 1 << 20


class FrameSink(Protocol):
    def write(self, data: bytes, /) -> object:
        """Take one whole frame."""


class Writer:
    """Define ids in `catalog`, `add` events in any order, then `close`. Not thread-safe."""

    def __init__(
        self,
        output: FrameSink,
        info: RunInfo,
        level: int = 1,
        helper: Executor | None = None,
        summarised: bool = True,
    ) -> None:
        """`helper` totals each large block while this thread compresses it.

        Unless it is `summarised`, a zoomed-out view of the recording decodes all its events.
        """
        self._helper, self._summarised = helper, summarised
        self.catalog = Catalog()
        self.info = info
        self._compressor = ZstdCompressor(level=level)
        self._summariser = Summariser(self.catalog)
        self._state = Facts(info=info)  # all but the catalog and losses, for the start of a segment
        self._unwritten = Facts()
        self._pending: list[Events] = []
        self._pending_count = 0
        self._gauges: list[Events] = []
        self._undefined: Undefined | None = None  # the first output defines everything
        self._carried: set[int] = set()  # the sources that the last output began with
        self._pinned: set[int] = set()  # those that every later one begins with
        self._sources_seen = 0
        self._borrowed = False  # the catalog is another writer's
        self._marks = Counter[int]()  # the steps that have been marked, by lane
        self.written_until_ns: int | None = None  # the last end of an event
        self._start_file(output)

    def beside(self, output: FrameSink, held: Held) -> "Writer":
        """A writer for some of the same run's events or rows, with the same ids."""
        other = Writer(output, self.info)
        other.catalog, other._borrowed = self.catalog, True
        other._summariser, other._undefined = Summariser(self.catalog), Undefined(self.catalog)
        devices = dict(enumerate(self.catalog.devices))
        other._note(Facts(devices=devices, clock=self._state.clock, held=held))
        return other

    def add(self, events: Events) -> None:
        if self._undefined:
            self._unwritten.absorb(self._undefined.used_by(events))
        # Gauges get blocks of their own, so that their history is read without the rest.
        gauges = events.kind == int(Kind.GAUGE)
        if gauges.all():
            self._gauges.append(events)
            return
        if gauges.any():
            self._gauges.append(events[gauges])
            events = events[~gauges]
        self._pending.append(events)
        self._pending_count += len(events)
        if self._pending_count >= BLOCK_EVENTS:
            self._write_pending(whole_blocks_only=True)

    def add_ledger(self, payload: bytes) -> None:
        """Write a frame that `pack_ledger` has made."""
        self._write_facts()
        place = self._write(FrameKind.LEDGER, payload)
        self._group_ledger.append(payloads.describe_ledger(payload, *place))
        if sum(each.length for each in self._group_ledger) >= _GROUP_LEDGER_BYTES:
            self._write_checkpoint()

    def hold(self, held: Held) -> None:
        """Say that the run's other events have expired."""
        self._note(Facts(held=held))

    def lose(self, loss: Loss) -> None:
        """Count events that the run lacks."""
        self._unwritten.losses.update(self._losses.add(loss))

    def notify(self, notice: Notice) -> None:
        notices = self._state.notices
        if notice not in notices.values() and len(notices) < MAX_NOTICES:
            self._note(Facts(notices={len(notices): notice}))

    def progress(self, source: int, progress: Progress) -> None:
        if self._state.progress.get(source, Progress()) != progress:
            self._note(Facts(progress={source: progress}))

    def pair_clocks(self, clock: Clock) -> None:
        self._note(Facts(clock=clock))

    def reach(self, now_ns: int) -> None:
        """Say how far a live run has been looked at."""
        self._note(Facts(now_ns=now_ns))

    def describe(self, info: RunInfo) -> None:
        self.info = info
        self._note(Facts(info=info))

    def unwritten(self) -> tuple[Facts, list[Events]]:
        """What has been added but is not in the output yet. The caller owns the result."""
        self._gather_definitions()
        facts = Facts()
        facts.absorb(self._unwritten)
        return facts, self._pending + self._gauges

    def flush(self) -> None:
        """Write all that has been added."""
        self._write_facts()
        self._write_pending(whole_blocks_only=False)
        gauges, self._gauges = Events.concat(self._gauges), []
        self._write_blocks(gauges)
        if self._group_frames >= _GROUP_FRAMES:
            self._write_checkpoint()

    def close(self, end: End) -> None:
        """Finish the recording. The output stays open."""
        self.flush()
        self._note(Facts(end=end))
        self._write_facts()
        self._write_checkpoint()

    def continue_in(self, output: FrameSink, end: End | None = None) -> None:
        """Finish the current output, with `end` if given, and go on in one that stands alone."""
        self.flush()
        self._unwritten.end = end
        self._write_facts()
        self._write_checkpoint()
        self._forget_ended(pin=end is not None)
        self._undefined = Undefined(self.catalog)
        self._unwritten = self._undefined.sources(sorted(self._carried))
        self._unwritten.devices = dict(enumerate(self.catalog.devices))
        if self.written_until_ns is not None:
            self._state.held = Held(((self.written_until_ns, FOREVER_NS),), self._marks_so_far())
        self._start_file(output)

    def _marks_so_far(self) -> dict[int, int]:
        """On the lane of each source that has most, so that steps keep their numbers."""
        lanes = reversed(self._marks.most_common())
        found = {self.catalog.lanes[lane].source: count for lane, count in lanes}
        return {source: count for source, count in found.items() if source in self._carried}

    def _forget_ended(self, pin: bool) -> None:
        """An output with an end outlasts the next ones, so all must say how its sources fared."""
        self._carried.update(range(self._sources_seen, len(self.catalog.sources)))
        self._sources_seen = len(self.catalog.sources)
        for source, state in list(self._state.progress.items()):
            if state.ended_ns is not None and source not in self._pinned:
                self._carried.discard(source)
                del self._state.progress[source]
        if pin:
            self._pinned |= self._carried

    def _start_file(self, output: FrameSink) -> None:
        self._output = output
        self._offset = self._sequence = 0
        self._previous: int | None = None
        self._losses = LossBook()
        self._start_group()
        self._unwritten.absorb(self._state)
        self._write_facts()

    def _start_group(self) -> None:
        self._group_facts = Facts()
        self._group_blocks: list[Block] = []
        self._group_ledger: list[LedgerBlock] = []
        self._group_events: list[Events] = []
        self._group_totals: list[Callable[[], Totals]] = []
        self._group_frames = 0

    def _note(self, facts: Facts) -> None:
        self._state.absorb(facts)
        self._unwritten.absorb(facts)

    def _write(self, kind: FrameKind, payload: bytes) -> tuple[int, int]:
        frame = frames.pack(kind, self._sequence, payload)
        self._output.write(frame)
        offset = self._offset
        self._offset += len(frame)
        self._sequence += 1
        self._group_frames += 1
        return offset, len(frame)

    def _gather_definitions(self) -> None:
        if not self._borrowed:
            self._unwritten.absorb(self.catalog.take_changes())
        if self._undefined:
            self._unwritten.absorb(self._undefined.named_by(self._unwritten))

    def _write_facts(self) -> None:
        self._gather_definitions()
        facts, self._unwritten = self._unwritten, Facts()
        if facts != Facts():
            self._write(FrameKind.FACTS, payloads.pack_facts(facts, self._compressor))
            self._group_facts.absorb(facts)

    def _write_pending(self, whole_blocks_only: bool) -> None:
        events = Events.concat(self._pending)
        kept = len(events) % BLOCK_EVENTS if whole_blocks_only else 0
        self._pending, self._pending_count = [events[len(events) - kept :]], kept
        self._write_facts()
        self._write_blocks(events[: len(events) - kept])

    def _write_blocks(self, events: Events) -> None:
        for first in range(0, len(events), BLOCK_EVENTS):
            block = _grouped(events[first : first + BLOCK_EVENTS])
            self._group_totals.append(self._start_totals(block))
            payload = payloads.pack_events(block, self._compressor)
            place = self._write(FrameKind.EVENTS, payload)
            self._group_blocks.append(described := payloads.describe_events(payload, *place))
            self.written_until_ns = max(described.end_ns, self.written_until_ns or -FOREVER_NS)
            self._count_marks(block)
            if self._summarised:
                self._group_events.append(block)
            if sum(each.events for each in self._group_blocks) >= _GROUP_EVENTS:
                self._write_checkpoint()

    def _count_marks(self, block: Events) -> None:
        """A block is in the order of its kinds."""
        kinds = np.array([Kind.STEP, Kind.STEP + 1], dtype=block.kind.dtype)
        counts = np.bincount(block.lane[slice(*np.searchsorted(block.kind, kinds))])
        self._marks.update({lane: int(counts[lane]) for lane in np.flatnonzero(counts).tolist()})

    def _start_totals(self, block: Events) -> Callable[[], Totals]:
        if self._helper is None or len(block) < BLOCK_EVENTS:
            return partial(Totals.of, block)
        return self._helper.submit(Totals.of, block).result

    def _write_checkpoint(self) -> None:
        summary = self._summariser.summarise(self._group_events) if self._summarised else NO_SUMMARY
        place = self._write(
            FrameKind.SUMMARY, payloads.pack_summary(summary.fine, self._compressor)
        )
        group = Group(self._offset, self._previous, summary.bucket_ns, *place)
        totals = Totals.sum(result() for result in self._group_totals)
        checkpoint = Checkpoint(
            group, self._group_facts, self._group_blocks, summary.coarse, totals, self._group_ledger
        )
        self._write(FrameKind.CHECKPOINT, payloads.pack_checkpoint(checkpoint, self._compressor))
        self._previous = group.offset
        self._start_group()


def _grouped(events: Events) -> Events:
    """Neighbours of one kind on one lane differ least, so they compress best."""
    lanes = int(events.lane.max()) + 1
    key = events.kind.astype(np.int64) * lanes + events.lane
    if (key[1:] >= key[:-1]).all():
        return events
    return events[stable_order(key)]
