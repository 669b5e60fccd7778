"""Reads a pickle of plain data. No unpickler sees it, so none of it can run."""

import pickletools
from typing import Any

_MAX_OPCODES = 3_000_000  # each makes one object at most, so this bounds memory

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_SCALARS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_SHORT_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


def plain_data(data: bytes) -> Any:
    """Raises ValueError. Tuples become lists and keys must be text, so nothing deep is hashed.

    Lists and maps may still be shared, or hold themselves.
    """
    try:
        return _Machine().run(data)
    except (AttributeError, LookupError, TypeError):
        raise ValueError("it is malformed") from None


class _Machine:
    def __init__(self) -> None:
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def run(self, data: bytes) -> Any:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if count > _MAX_OPCODES:
                raise ValueError("it holds too much")
            self._obey(opcode.name, argument)
        return self._stack.pop()

    def _take(self, count: int | None) -> list[Any]:
        """From the top of the stack; with None, down to the last mark."""
        first = self._marks.pop() if count is None else len(self._stack) - count
        if first < 0:
            raise IndexError
        taken = self._stack[first:]
        del self._stack[first:]
        return taken

    def _obey(self, name: str, argument: Any) -> None:
        stack = self._stack
        if name in ("BINGET", "LONG_BINGET"):
            stack.append(self._memo[argument])
        elif name in _SCALARS or name in _CONSTANTS:
            stack.append(_CONSTANTS.get(name, argument))
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            self._memo[len(self._memo) if argument is None else argument] = stack[-1]
        elif name == "MARK":
            self._marks.append(len(stack))
        elif name in ("EMPTY_LIST", "EMPTY_DICT"):
            stack.append([] if name == "EMPTY_LIST" else {})
        elif name == "TUPLE" or name in _SHORT_TUPLES:
            stack.append(self._take(_SHORT_TUPLES.get(name)))
        elif name in ("APPEND", "APPENDS"):
            items = self._take(1 if name == "APPEND" else None)
            stack[-1].extend(items)
        elif name in ("SETITEM", "SETITEMS"):
            items = self._take(2 if name == "SETITEM" else None)
            if not all(isinstance(key, str) for key in items[::2]):
                raise ValueError("it has a key that is not text")
            stack[-1].update(zip(items[::2], items[1::2], strict=True))
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"it holds more than plain data ({name})")
