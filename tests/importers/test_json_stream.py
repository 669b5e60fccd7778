"""The chunked reader, against the standard library's parser and Decimal."""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from janusmon.importers.chrome.times import UNIT_NS, nanoseconds
from janusmon.importers.json_stream import JsonStream
from janusmon.importers.json_syntax import Malformed

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
# Text that looks like the places where the reader cuts.
texts = st.lists(st.sampled_from(['"', "\\", "}", "{", "},{", "]", "[", ":", " ", "é", "a"])).map(
    "".join
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**12), 10**12) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
events = st.lists(st.fixed_dictionaries({"ph": texts, "args": values}), max_size=12)
layouts = st.sampled_from([{"separators": (",", ":")}, {}, {"indent": 2}, {"sort_keys": True}])
sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))


def walk(text, sizes):
    """The events, the value after them, how many were skipped, and whether the end was reached."""
    piece, window = sizes
    stream = JsonStream((text[at : at + piece] for at in range(0, len(text), piece)), window)
    found, last = [], None
    with suppress(Malformed):
        for key in stream.members():
            if key == "events":
                for batch in stream.batches(dict[str, Any], known_by="ph"):
                    found += batch
            elif key == "last":
                last = stream.value(object)
            else:
                stream.skip()
        return found, last, stream.skipped, True
    return found, last, stream.skipped, False


@seeded
@given(values, events, values, layouts, sizes)
def test_any_valid_document_reads_as_it_does_whole(first, items, last, layout, sizes):
    text = json.dumps({"first": first, "events": items, "last": last}, **layout).encode()
    assert walk(text, sizes) == (items, last, 0, True)


@seeded
@given(events, layouts, sizes, st.floats(0, 1, exclude_max=True))
def test_a_cut_document_gives_exactly_its_whole_items(items, layout, sizes, share):
    text, ends = b'{"events": [', []
    for item in items:
        text += b", " * bool(ends) + json.dumps(item, **layout).encode()
        ends.append(len(text))
    length = int(share * (len(text) + 2))
    whole = [item for item, end in zip(items, ends, strict=True) if end <= length]
    assert walk((text + b"]}")[:length], sizes) == (whole, None, 0, False)


@seeded
@given(events, st.sets(st.integers(0, 11)), layouts, sizes)
def test_each_item_with_a_raw_quote_is_skipped_and_counted(items, broken, layout, sizes):
    written = [
        '{"ph": "X", "name": "say "hi", "args": {"dims": [[1], [{}]]}}'
        if at in broken
        else json.dumps(item, **layout)
        for at, item in enumerate(items)
    ]
    text = f'{{"events": [{", ".join(written)}], "last": 7}}'.encode()
    good = [item for at, item in enumerate(items) if at not in broken]
    assert walk(text, sizes) == (good, 7, len(items) - len(good), True)


numbers = st.builds(
    lambda digits, places: format(Decimal(digits).scaleb(-places), "f"),
    st.integers(-(10**9), 10**9) | st.integers(10**15, 4 * 10**15),
    st.sampled_from([0, 1, 3, 3, 3, 4, 9]),
) | st.integers(0, 2 * 10**18).map(lambda digits: format(Decimal(digits).scaleb(-3), "f"))


@seeded
@given(st.lists(numbers, max_size=4), st.booleans(), st.sampled_from(["ns", "us"]))
def test_times_are_exact_to_the_nanosecond(written, quoted, unit):
    raw = [msgspec.Raw(f'"{each}"' if quoted else each) for each in written]
    wanted = [round(Decimal(each) * UNIT_NS[unit]) for each in written]
    assert nanoseconds(raw, UNIT_NS[unit]).tolist() == wanted
