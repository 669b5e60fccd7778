"""What a benchmark reports. Each `bench_*.py` has `run()`, which yields Figures."""

import operator
from typing import Literal, NamedTuple

_COMPARISONS = {"<=": operator.le, ">=": operator.ge}


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    target: tuple[Literal["<=", ">="], float] | None = None
    detail: str = ""  # the raw measurements behind a ratio

    @property
    def met(self) -> bool:
        return self.target is None or bool(_COMPARISONS[self.target[0]](self.value, self.target[1]))


class Unavailable(Exception):
    """This machine lacks something that the benchmark needs."""
