"""What janus must say of its demo, on any device."""

import pytest


def check_demo_findings(report):
    named = {(each["rule"], each["name"]): each for each in report["findings"]}
    assert ("host-starved", "decode frame") in named
    stall = named["stall", "save checkpoint"]
    assert stall["cause"] == "checkpoint"
    # A workload that tests its device first has one step more before its first frame.
    first = stall["steps"]["first"]
    assert first in (19, 20)
    # The last checkpoint may fall in the last step, which is never complete.
    [saves] = [each for each in report["ranges"] if each["name"] == "save checkpoint"]
    count = stall["steps"]["count"]
    assert count in (saves["count"] - 1, saves["count"])
    assert stall["steps"]["last"] == first + 20 * (count - 1)
    assert stall["saving_ns"] / count == pytest.approx(saves["total_ns"] / saves["count"], rel=0.5)
