"""What a dialect makes of a slice."""

from typing import NamedTuple

from janusmon.importers.naming import copy_flags
from janusmon.importers.tensorflow.xla import Meaning
from janusmon.model.events import UNKNOWN_BYTES, Kind


class Placed(NamedTuple):
    lane: int
    meaning: Meaning
    aux: int = 0
    name: str | None = None  # in place of the slice's own
    times_ns: tuple[int, int] | None = None  # likewise


def work(kind: Kind, description: str = "") -> Meaning:
    """Of unknown size. A copy's description tells its direction."""
    return Meaning(kind, copy_flags(description) if kind == Kind.COPY else 0, value=UNKNOWN_BYTES)
