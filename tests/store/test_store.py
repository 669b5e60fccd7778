import numpy as np
import pytest

from janusmon.model.events import COLUMNS, Events, Kind
from janusmon.model.intervals import Window
from janusmon.model.tracks import Layer, Track
from janusmon.store.busy import Grid
from tests.support.runs import RunBuilder

COUNT = 700_000
SPAN_US = 10_000_000


@pytest.fixture(scope="module", params=["summarised", "unsummarised"])
def run(request):
    """Overlapping kernels on three streams, delivered late and out of order, in whole µs."""
    random = np.random.default_rng(1)
    builder = RunBuilder(summarised=request.param == "summarised")
    lanes = [builder.stream(ident) for ident in range(3)]
    names = [builder.catalog.name(f"kernel {n}") for n in range(20)]
    start_us = np.sort(random.integers(0, SPAN_US - 200_000, COUNT))
    start_us += random.integers(0, 50_000, COUNT)
    length_us = random.integers(0, 12, COUNT)
    length_us[::100_000] = 120_000
    events = Events.of(
        start_us * 1000,
        end_ns=(start_us + length_us) * 1000,
        kind=Kind.KERNEL,
        lane=random.choice(lanes, COUNT),
        name=random.choice(names, COUNT),
        corr=np.arange(COUNT),
        value=random.integers(-1, 1 << 40, COUNT),
    )
    for first in range(0, COUNT, 9_999):
        builder.writer.add(events[first : first + 9_999])
    return events, builder.finish()


def painted_us(events):
    depth = np.zeros(SPAN_US + 1, dtype=int)
    np.add.at(depth, events.start_ns // 1000, 1)
    np.add.at(depth, events.end_ns // 1000, -1)
    return np.cumsum(depth)[:-1] > 0


def test_every_column_comes_back(run):
    events, store = run
    read = store.events()
    read = read[np.argsort(read.corr)]
    for column in COLUMNS:
        assert (getattr(read, column) == getattr(events, column)).all(), column
    assert store.quality().complete


@pytest.mark.parametrize("cell_us", [20, 5_000, 20_000, 100_000, 1_000_000, 2_000_000])
def test_busy_time_is_exact_at_every_zoom(run, cell_us):
    events, store = run
    cells = min(200, SPAN_US // cell_us - 2)
    grid = Grid(cell_us * 1000, cell_us * 1000, cells)
    tracks = {Track(0, Layer.DEVICE): events, Track(1, Layer.ANY): events[events.lane == 1]}
    busy = store.busy(list(tracks), grid)
    for track, part in tracks.items():
        painted = painted_us(part)[cell_us : cell_us * (cells + 1)].reshape(cells, cell_us)
        assert busy[track].tolist() == (painted.sum(axis=1) * 1000).tolist()


@pytest.mark.parametrize("window", [None, Window(1_234_567_000, 9_000_000_000)])
def test_totals_are_exact_and_percentiles_within_one_percent(run, window):
    events, store = run
    totals = store.totals(window)
    events = events[window.holds(events.start_ns)] if window else events
    medians = totals.kernel_percentiles(0.5)
    for name in range(1, 21):
        durations = events.duration_ns[events.name == name]
        rows = totals.name == name
        assert totals.rows["count"][rows].sum() == len(durations)
        assert totals.rows["total_ns"][rows].sum() == durations.sum()
        assert totals.rows["max_ns"][rows].max() == durations.max()
        exact = np.percentile(durations, 50, method="inverted_cdf")
        assert medians[name] == pytest.approx(exact, rel=0.01)


def test_slices_cover_the_window_once(run):
    events, store = run
    slices = store.slices(Window(0, SPAN_US * 1000), 100_000)
    assert len(slices) > 4
    assert sum(each.holds(store.events(each).start_ns).sum() for each in slices) == len(events)


def test_an_empty_run_answers_every_query():
    store = RunBuilder().finish()
    assert store.extent() is None
    assert len(store.events()) == len(store.totals()) == len(store.open_events()) == 0
    assert store.totals().kernel_percentiles(0.5) == {}
    assert not store.busy([Track(0, Layer.DEVICE)], Grid(0, 10, 5))[0, Layer.DEVICE].any()
    assert store.quality().complete


def test_known_attributes_of_the_wrong_type_are_left_out():
    builder = RunBuilder(sm_count="many", warp_size=32)
    attrs = {"grid": "wide", "block": [32, 1, 1], "flops": -1, "registers": [], "novel": None}
    builder.add(Kind.KERNEL, builder.stream(), "gemm", 0, 10, attrs)
    store = builder.finish()
    assert store.catalog.attrs[store.events().attrs[0]] == {"block": [32, 1, 1], "novel": None}
    assert store.catalog.devices[0].properties == {"warp_size": 32}
