import os

import pytest

from janusmon.demo import choice
from tests.support.commands import analyze, janus
from tests.support.demo import check_demo_findings


def check(report):
    assert len(report["streams"]) == 3
    check_demo_findings(report)
    assert report["quality"].pop("complete")
    assert not any(report["quality"].values())


@pytest.mark.parametrize("runtime", ["pocl", "intel_opencl"])
def test_the_demo_names_its_device_and_both_faults(runtime, request, tmp_path):
    request.getfixturevalue(runtime)
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = janus("demo", "--seconds=2", "-o", tmp_path / "demo.janus", env=environment)
    report = analyze(tmp_path / "demo.janus")
    assert f"The demo runs on {report['devices'][0]['name'].strip()} (OpenCL)" in result.stderr
    assert result.stderr.count("The demo runs on") == 1
    check(report)


def test_with_no_device_the_demo_uses_numpy(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda _: None)
    chosen = choice.choose()
    assert chosen.device == "CPU (NumPy)"
    janus("run", "-o", tmp_path / "demo.janus", *chosen.command, 2)
    check(analyze(tmp_path / "demo.janus"))
