"""Interval arithmetic against sets of integers."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from janusmon.model.intervals import Intervals, Window

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
times = st.integers(-30, 30)
spans = st.lists(st.tuples(times, times), max_size=10)


def build(pairs):
    intervals = Intervals.merge([start for start, _ in pairs], [end for _, end in pairs])
    return intervals, {time for start, end in pairs for time in range(start, end)}


def points(intervals):
    assert (intervals.start_ns < intervals.end_ns).all()
    assert (intervals.start_ns[1:] > intervals.end_ns[:-1]).all()
    pairs = zip(intervals.start_ns, intervals.end_ns, strict=True)
    return {time for start, end in pairs for time in range(start, end)}


@seeded
@given(spans, spans)
def test_set_operations(first, second):
    (a, in_a), (b, in_b) = build(first), build(second)
    assert points(a) == in_a
    assert a.total_ns == len(in_a)
    assert points(a | b) == in_a | in_b
    assert points(a & b) == in_a & in_b
    assert points(a - b) == in_a - in_b


@seeded
@given(spans, times, times)
def test_windows(pairs, start, end):
    intervals, inside = build(pairs)
    window = set(range(start, end))
    assert points(intervals.clip(Window(start, end))) == inside & window
    assert points(intervals.gaps(Window(start, end))) == window - inside
    before = intervals.covered_before(np.array([start, end])).tolist()
    assert before == [sum(time < edge for time in inside) for edge in (start, end)]
