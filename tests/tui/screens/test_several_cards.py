from janusmon.model.entities import Device, Lane, LaneKind
from janusmon.model.events import Kind, sample_bits
from tests.support.programs import Program
from tests.support.screens import User, train


def test_the_overview_gives_the_gauges_of_the_gpu_that_does_the_work():
    run = Program()
    idle, run.device = run.device, run.catalog.device(Device("used", 5, "Big GPU", "cuda"))
    train(run)
    for device, percent in ((idle, 2), (run.device, 91)):
        lane = run.catalog.lane(Lane(run.source, LaneKind.SAMPLES, device=device))
        value = int(sample_bits(percent))
        run.add(Kind.GAUGE, lane, "utilization_percent", run.now - 1, run.now - 1, value=value)
    assert "GPU5  util 91%" in User(run.finish(), size=(80, 40)).row("util ")
