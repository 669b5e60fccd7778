"""The shared operations on columns, against plain Python."""

from collections import Counter

import numpy as np
import pytest

from janusmon.analysis.common.columns import distinct, sums


@pytest.mark.parametrize("count", [0, 1, 7, 5000])
@pytest.mark.parametrize(
    "spreads", [(1,), (3, 1, 40), (900, 900, 900), (1 << 62, 5), (2, 1 << 40, 1 << 40)]
)
def test_distinct_gives_the_first_row_of_each_combination_in_order(count, spreads):
    random = np.random.default_rng(count)
    columns = [random.choice(random.integers(-x, x, 30), count) for x in spreads]
    columns += [random.integers(250, 256, count, dtype=np.uint8), random.random(count) < 0.5]
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    expected = sorted(set(rows))
    firsts, index = distinct(*columns)
    assert firsts.tolist() == [rows.index(each) for each in expected]
    assert [expected[at] for at in index] == rows


@pytest.mark.parametrize("count", [0, 1, 500])
def test_sums_are_exact_with_the_largest_first_and_ties_by_key(count):
    random = np.random.default_rng(count)
    keys, values = random.integers(-1, 200, count), random.integers(3, size=count) + (1 << 54)
    counts, totals = Counter(keys.tolist()), Counter()
    for key, value in zip(keys.tolist(), values.tolist(), strict=True):
        totals[key] += value
    expected = sorted(counts, key=lambda key: (-totals[key], key))
    assert sums(keys, values) == [(key, counts[key], totals[key]) for key in expected]
