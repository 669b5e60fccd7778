"""A recording from an H100, of `streams` in tests/gpu/programs/workloads.cu.

The expected values are what that program asks for. Its kernels spin by the GPU's own clock.
"""

from pathlib import Path

import pytest

from tests.support.commands import analyze

BYTES = 1 << 22


@pytest.fixture(scope="module")
def report():
    return analyze(Path(__file__).parent / "fixtures/h100-streams.janus")


def test_it_has_the_programs_kernels_with_their_lengths(report):
    spin, node = report["kernels"]
    assert (spin["name"], spin["count"]) == ("spin(unsigned long long)", 20)
    assert (node["name"], node["count"]) == ("node()", 4 * 5)
    assert spin["total_ns"] == pytest.approx(20 * 2_000_000, rel=0.02)


def test_it_has_a_pageable_copy_in_and_a_pinned_one_out(report):
    copies = {x["direction"]: (x["bytes"], x["pageable_count"]) for x in report["transfers"]}
    assert copies == {"HtoD": (BYTES, 1), "DtoH": (BYTES, 0)}


def test_the_stream_that_waits_never_runs_beside_the_other(report):
    [device] = report["devices"]
    assert device["name"] == "NVIDIA H100 80GB HBM3"
    assert device["compute_ns"] == sum(kernel["total_ns"] for kernel in report["kernels"])
    assert (device["missing_ns"], report["quality"]["complete"]) == (0, True)
