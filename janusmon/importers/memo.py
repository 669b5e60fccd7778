"""A cache whose hits run no Python, for mapping over millions of events."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from janusmon.model.events import Ints

_Key = TypeVar("_Key", bound=Hashable)
_MAX_ENTRIES = 1 << 16


class Memo(dict[_Key, int], Generic[_Key]):
    def __init__(self, compute: Callable[[_Key], int]) -> None:
        self._compute = compute

    def __missing__(self, key: _Key) -> int:
        if len(self) >= _MAX_ENTRIES:
            self.clear()
        value = self[key] = self._compute(key)
        return value

    def column(self, keys: Iterable[_Key]) -> Ints:
        return np.fromiter(map(self.__getitem__, keys), np.int64)
