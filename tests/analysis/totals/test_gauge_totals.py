from janusmon.analysis.totals.gauges import gauge_totals
from janusmon.model.entities import Lane, LaneKind
from janusmon.model.events import Kind, sample_bits
from tests.support.runs import RunBuilder


def test_every_sample_weighs_the_same_whichever_block_it_is_in():
    run = RunBuilder()
    lane = run.catalog.lane(Lane(run.source, LaneKind.SAMPLES, device=run.device))
    for block in ([10, 20, 30], [100, float("nan")]):
        for value in block:
            run.add(Kind.GAUGE, lane, "power_watts", 5, 5, value=int(sample_bits(value)))
        run.writer.flush()
    (total,) = gauge_totals(run.finish(), None)
    assert (total.count, total.min, total.mean, total.max) == (4, 10, 40, 100)
