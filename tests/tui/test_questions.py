"""What a newcomer asks, from the Overview at 80x24, by the keys that the screen offers."""

import gzip
import json
from collections import Counter

import pytest

from janusmon.model.units import duration
from janusmon.session.files import open_files
from tests.support.screens import User


def raw(path):
    return [x for x in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"] if "dur" in x]


def follow(user, hint):
    """Press the key that stands before a hint in the last row."""
    before, found, _ = user.text.splitlines()[-1].partition(f" {hint}")
    assert found, user.text
    return user.press(before.split()[-1].replace("Enter", "enter"))


@pytest.fixture
def vit(traces):
    """Inference on an H100, which the launches keep busy for only 16% of the time."""
    return traces / "model/h100-vit.json.gz"


def test_why_the_run_is_slow_takes_no_key_and_one_shows_it(vit):
    user = User(open_files([vit]))
    assert "(84% of 7.56 ms): launch cost" in user.row("Lost")
    assert user.row(">").split()[1] == "launch-bound"
    assert "Try: Do more in each launch" in user.text
    follow(user, "show me")
    assert "idle" in user.row(">GPU0")
    assert "launch cost" in user.row(" cause ")


def test_which_step_was_worst_and_why_takes_one_key(traces):
    path = traces / "kineto/v100-resnet50-2021.json.gz"
    steps = sorted((x for x in raw(path) if "ProfilerStep#" in x["name"]), key=lambda x: x["ts"])
    worst = max(steps[1:], key=lambda x: x["dur"])["name"].partition("#")[2]
    user = User(open_files([path]))
    overview = user.row("p95").split("n=")[0], user.row("Lost")
    follow(user, "worst step")
    assert "the longest" in user.row(f"─ Step {worst}: ")
    assert user.row(" why ").split()[1:3] == ["launch", "cost"]
    assert (user.row("p95").split("n=")[0], user.row("Lost")) == overview


def test_which_module_costs_most_takes_one_key(vit):
    events, own_us = raw(vit), Counter()
    modules = [x for x in events if x["name"].startswith("nn.Module: ")]
    launches = {x["args"]["correlation"]: x for x in events if x.get("cat", "").startswith("cuda_")}
    for kernel in (x for x in events if x.get("cat") == "kernel"):
        at = launches[kernel["args"]["correlation"]]["ts"]
        around = (x for x in modules if x["ts"] <= at < x["ts"] + x["dur"])
        own_us[min(around, key=lambda x: x["dur"])["name"].split()[1]] += kernel["dur"]
    [(name, time_us)] = own_us.most_common(1)
    user = User(open_files([vit]))
    lines = follow(user, "top module").splitlines()
    first = lines[lines.index(user.row("Costliest modules")) + 1]
    assert first.split()[0] == name
    assert duration(time_us * 1000) in first
    assert name in user.press("tab", "enter")
    assert user.viewer.screen.name == "Timeline"


def test_which_rank_is_late_takes_one_key(traces):
    known = json.loads((traces / "collectives.json").read_text())["files"]["kineto/dlrm-8rank"]
    ranks = known["matched"]["by_rank"]
    late = max(range(len(ranks)), key=lambda rank: ranks[rank]["caused_wait_ns"])
    user = User(open_files(sorted((traces / "kineto/dlrm-8rank").iterdir())))
    assert f"Rank {late} is the slowest" in follow(user, "late rank")
    assert f">r{late} GPU" in follow(user, "late rank")


def test_a_large_terminal_is_filled(vit):
    user = User(open_files([vit]), (200, 60))
    for key in "123459M":
        rows = [line[:130].strip() for line in user.press(key).splitlines()]
        assert rows.count("") <= len(rows) // 4, user.text
