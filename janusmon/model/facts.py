"""Everything known about a run that is not an event."""

from __future__ import annotations

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from janusmon.model.entities import Attributes, Device, Lane, Source
from janusmon.model.events import Event, Nanoseconds
from janusmon.model.metrics import METRICS
from janusmon.model.text.masking import masked


class RunInfo(Struct, frozen=True, omit_defaults=True):
    """Where a run came from."""

    key: str  # shared by the segments of one run
    title: str = ""  # the command line, or the imported file's name
    origin: str = "live"  # or the name of the imported format
    replay: bool = False
    host: str | None = None
    boot: str | None = None  # runs with the same boot id share a clock
    start_ns: Nanoseconds | None = None
    metrics: tuple[str, ...] = METRICS
    reported: Attributes | None = None  # the tables of a profile that has no timeline
    attached: bool = False  # the program was running already

    def __post_init__(self) -> None:
        """This runs on decoding too, so an older recording's secrets are never shown."""
        force_setattr(self, "title", masked(self.title))


class Clock(Struct, frozen=True, array_like=True):
    """One moment on the run's clock and in nanoseconds since the epoch."""

    time_ns: Nanoseconds
    wall_ns: Nanoseconds


LossReason: TypeAlias = Literal["dropped", "untimed", "skipped", "sampled"]


class Loss(Struct, frozen=True, omit_defaults=True):
    """Events that the run lacks. Those that were dropped make their time missing, not idle."""

    reason: LossReason
    count: int
    source: int | None = None
    start_ns: Nanoseconds = 0
    end_ns: Nanoseconds = 0


NO_LOSS = Loss("skipped", 0)
"""Takes the place of a loss that has been joined to another."""


class Notice(Struct, frozen=True, omit_defaults=True):
    """One line that the user should read: what was not captured, or what was assumed."""

    text: str
    warning: bool = False


class Progress(Struct, frozen=True, omit_defaults=True):
    """How far a source has got."""

    open: tuple[Event, ...] = ()  # begun and not ended; device work starts when it was submitted
    complete_until_ns: Nanoseconds | None = (
        None  # later device work may be undelivered; None if none is
    )
    ended_ns: Nanoseconds | None = None
    clean: bool = True  # false if it ended without running its exit handlers


class End(Struct, frozen=True, omit_defaults=True):
    """How the run ended. A recording without one was cut short."""

    exit_code: int | None = None
    signal: int | None = None
    cut: bool = False  # the imported file, or the recording, stops before the run did


class Held(Struct, frozen=True, omit_defaults=True):
    """What is left of a run whose older events have been deleted."""

    # The times of which this file, with the segments after it, has every event.
    windows: tuple[tuple[Nanoseconds, Nanoseconds], ...] = ()
    marks: dict[int, Annotated[int, Meta(ge=0, le=1 << 48)]] = {}  # by source, the earlier steps
    extra: bool = False  # it is kept beside the segments: the ledger, or a few steps


class Facts(Struct, omit_defaults=True):
    """Facts by id. A later fact replaces an earlier one, so repeating any of them is harmless."""

    info: RunInfo | None = None
    names: dict[int, str] = {}
    attrs: dict[int, Attributes] = {}
    sources: dict[int, Source] = {}
    devices: dict[int, Device] = {}
    lanes: dict[int, Lane] = {}
    losses: dict[int, Loss] = {}
    notices: dict[int, Notice] = {}
    progress: dict[int, Progress] = {}  # by source
    clock: Clock | None = None
    now_ns: Nanoseconds | None = None  # the latest moment that a live run has looked at
    end: End | None = None
    held: Held | None = None  # None if the run begins in this file

    def absorb(self, later: Facts) -> None:
        for field in self.__struct_fields__:
            value = getattr(later, field)
            if isinstance(value, dict):
                getattr(self, field).update(value)
            elif value is not None:
                setattr(self, field, value)
