import tempfile

import pytest
from msgspec.structs import replace

from janusmon.model.entities import Lane, LaneKind
from janusmon.model.events import Direction, Event, Kind, sample_bits
from janusmon.model.facts import Loss, Progress
from janusmon.recording.files import FileMedium
from janusmon.store.store import Store
from tests.support.runs import RunBuilder
from tests.support.training import Training

SECOND = 10**9


class Followed(RunBuilder):
    """A run that is read while it is written."""

    def __init__(self):
        pytest.importorskip("prometheus_client")
        from janusmon.exporters.prometheus import RunMetrics

        super().__init__(rank=3)
        self.store = Store()
        self.store.live = True
        self.store.add(FileMedium(self.file))
        self.metrics = RunMetrics(self.store)

    def kernel(self, name, start_s, end_s, stream=7):
        self.add(Kind.KERNEL, self.stream(stream), name, start_s * SECOND, end_s * SECOND)

    def next_segment(self):
        last, self.file = self.file, tempfile.TemporaryFile()  # noqa: SIM115
        self.writer.continue_in(self.file)
        last.flush()
        self.file.flush()
        self.store.add(FileMedium(self.file))
        self.store.advance()

    def look(self, now_s):
        self.writer.reach(int(now_s * SECOND))
        self.writer.flush()
        self.file.flush()
        self.store.advance()
        self.metrics.update()

    def values(self, name, label):
        families = self.metrics.registry.collect()
        samples = [each for family in families for each in family.samples]
        return {x.labels[label]: x.value for x in samples if x.name == f"janus_{name}_total"}


def test_work_is_counted_once_however_often_it_is_looked_at():
    run = Followed()
    run.kernel("void ns::gemm<float>(int)", 0, 2)
    run.add(Kind.COPY, run.stream(), "copy", 0, SECOND, value=500, flags=Direction.DtoH)
    for now_s in (3, 4):
        run.look(now_s)
        assert run.values("kernels", "kernel") == {"gemm<float>": 1}
        assert run.values("kernel_seconds", "rank") == {"3": 2}
        assert run.values("transfer_bytes", "direction") == {"DtoH": 500}


def test_counters_go_on_growing_when_segments_are_deleted():
    run = Followed()
    for second in range(5):
        run.kernel("gemm", second, second + 1)
        run.writer.lose(Loss("dropped", 7, run.source, second * SECOND, second * SECOND))
        run.look(second + 1.5)
        assert run.values("kernels", "kernel") == {"gemm": second + 1}
        assert run.values("lost_events", "reason")["dropped"] == 7 * (second + 1)
        run.next_segment()
        run.store.remove(run.store.parts[0])
    assert sum(run.values("device_seconds", "state").values()) == pytest.approx(5)


def test_a_kernels_label_is_that_of_the_first_release():
    run = Followed()
    run.kernel("void at::native::add<4, at::detail::Array<char*, 3> >(int, float*)", 0, 1)
    run.kernel("void cutlass::Kernel<gemm_128x64>(gemm_128x64::Params)", 1, 2)
    run.look(3)
    labels = {"add<4, Array<char*, 3> >", "Kernel<gemm_128x64>"}
    assert set(run.values("kernels", "kernel")) == labels


def test_labels_are_bounded_and_nothing_is_left_uncounted():
    run = Followed()
    for number in range(300):
        run.kernel(f"generated_{number}", number, number + 1)
    run.look(301)
    run.kernel("the_main_kernel", 301, 400)
    run.look(401)
    counts = run.values("kernels", "kernel")
    assert len(counts) <= 101
    assert sum(counts.values()) == 301
    assert counts["the_main_kernel"] == 1


def test_overlap_counts_once_and_lost_time_is_not_idle():
    run = Followed()
    run.kernel("a", 0, 2)
    run.kernel("b", 1, 3, stream=8)
    run.writer.lose(Loss("dropped", 1, run.source, 5 * SECOND, 7 * SECOND))
    run.look(10.5)
    assert run.values("device_seconds", "state") == {"busy": 3, "idle": 5, "missing": 2}


def test_no_time_is_idle_when_kernels_are_not_traced():
    run = Followed()
    run.writer.describe(replace(run.writer.info, metrics=("transfer_bw",)))
    run.add(Kind.COPY, run.stream(), "copy", 0, SECOND)
    run.look(10.5)
    assert run.values("device_seconds", "state") == {"busy": 0, "idle": 0, "missing": 10}


def test_time_under_unfinished_work_is_classed_once_it_has_ended():
    run = Followed()
    run.kernel("a", 0, 1)
    begun = Event(2 * SECOND, 2 * SECOND, Kind.KERNEL, run.stream())
    run.writer.progress(run.source, Progress((begun,), complete_until_ns=2 * SECOND))
    run.look(9)
    assert run.values("device_seconds", "state") == {"busy": 1, "idle": 1, "missing": 0}
    run.kernel("long", 2, 10)
    run.writer.progress(run.source, Progress())
    run.look(11.5)
    assert run.values("device_seconds", "state") == {"busy": 9, "idle": 2, "missing": 0}


def test_each_step_and_its_loss_count_once_a_second_after_it_ends():
    training = Training(200).pause("torch.save", [50, 150], 2 * SECOND)
    run, edges_ns = Followed(), training.edges_ns
    events, seen = training.events(run), []
    for first_s in range(1, 12):
        run.writer.add(events[events.end_ns // SECOND == first_s])
        run.look(first_s + 1)
        run.metrics.update()
        count = run.metrics.registry.get_sample_value(
            "janus_step_duration_seconds_count", {"rank": "3", "steps": "marked"}
        )
        assert (count or 0) == (edges_ns[1:] <= first_s * SECOND).sum()
        seen.append(run.values("lost_seconds", "cause").get("checkpoint"))
    assert list(dict.fromkeys(seen)) == [None, 0, 2, 4]
    total_s = run.metrics.registry.get_sample_value(
        "janus_step_duration_seconds_sum", {"rank": "3", "steps": "marked"}
    )
    assert total_s == pytest.approx((edges_ns[-1] - edges_ns[0]) / SECOND)
    assert sum(run.values("lost_seconds", "cause").values()) == pytest.approx(4, rel=0.01)


def test_a_gauge_has_its_latest_value_until_it_is_no_longer_sampled():
    run = Followed()
    card, host = (
        run.catalog.lane(Lane(run.source, LaneKind.SAMPLES, device=x)) for x in (run.device, None)
    )
    samples = [
        (card, "power_watts", 1, 90),
        (card, "power_watts", 2, 70),
        (host, "rss_bytes", 9, 5),
    ]
    for lane, name, at_s, value in samples:
        run.add(Kind.GAUGE, lane, name, at_s * SECOND, at_s * SECOND, value=int(sample_bits(value)))
    value = run.metrics.registry.get_sample_value
    run.look(10)
    assert value("janus_power_watts", {"rank": "3", "device": "0"}) == 70
    run.look(20)
    assert value("janus_power_watts", {"rank": "3", "device": "0"}) is None
    assert value("janus_rss_bytes", {"rank": "3", "device": ""}) == 5
