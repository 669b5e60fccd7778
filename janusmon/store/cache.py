"""Decoded frames, kept up to a size."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_Value = TypeVar("_Value")


class Cache:
    """Drops the least recently used entries once their sizes pass the capacity."""

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self._used_bytes = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def clear(self) -> None:
        self._used_bytes = 0
        self._entries.clear()

    def get(self, key: Hashable, load: Callable[[], tuple[_Value, int]]) -> _Value:
        """The value for `key`. On a miss, `load` gives it and its size."""
        if key in self._entries:
            self._entries.move_to_end(key)
            cached: _Value = self._entries[key][0]
            return cached
        value, size_bytes = self._entries[key] = load()
        self._used_bytes += size_bytes
        while self._used_bytes > self.capacity_bytes:
            self._used_bytes -= self._entries.popitem(last=False)[1][1]
        return value
