"""A ratio from interleaved pairs, with its confidence interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Ratio(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4f}, 95% interval {self.low:.4f} to {self.high:.4f}"


def ratio(ours: Sequence[Sequence[float]], theirs: Sequence[Sequence[float]]) -> Ratio:
    """The median ratio of the pairs, which come in a row for each set of processes.

    The bootstrap draws whole rows and then pairs within them, because two processes of one
    program differ by more than their own samples do.
    """
    pairs = np.array(ours) / np.array(theirs)
    random = np.random.default_rng(0)
    rows = random.integers(len(pairs), size=(_RESAMPLES, len(pairs), 1))
    columns = random.integers(pairs.shape[1], size=(_RESAMPLES, *pairs.shape))
    low, high = np.percentile(np.median(pairs[rows, columns], axis=(1, 2)), [2.5, 97.5])
    return Ratio(float(np.median(pairs)), float(low), float(high))
