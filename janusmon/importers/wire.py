"""Protocol buffers, read in place: a message of any size takes no memory, and a cut one opens."""

from collections.abc import Iterator
from typing import TypeAlias

Value: TypeAlias = int | memoryview

_FIXED_BYTES = {1: 8, 5: 4}


class BadMessage(Exception):
    """The message is cut short or damaged. `rest` is what there is of the field that was cut."""

    def __init__(self, number: int = 0, rest: memoryview | None = None) -> None:
        self.number = number
        self.rest = rest


def fields(message: Value) -> Iterator[tuple[int, Value]]:
    """Each field's number and value. All but varints are left as bytes."""
    if isinstance(message, int):
        raise BadMessage
    at, end = 0, len(message)
    try:
        while at < end:
            tag, at = (message[at], at + 1) if message[at] < 128 else _varint(message, at)
            wire = tag & 7
            if wire in _FIXED_BYTES:
                value = _FIXED_BYTES[wire]
            elif wire in (0, 2) and tag > 7:
                value, at = (message[at], at + 1) if message[at] < 128 else _varint(message, at)
            else:
                raise BadMessage
            if wire == 0:
                yield tag >> 3, value
            elif at + value > end:
                raise BadMessage(tag >> 3, message[at:])
            else:
                at += value
                yield tag >> 3, message[at - value : at]
    except IndexError:
        raise BadMessage from None


def number_of(value: Value | None) -> int:
    return value if isinstance(value, int) else 0


def text_of(value: Value | None) -> str:
    return str(value, "utf-8", "replace") if isinstance(value, memoryview) else ""


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = message[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value & 0xFFFF_FFFF_FFFF_FFFF, at
    raise BadMessage
