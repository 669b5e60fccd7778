"""The Model screen."""

import pytest

from tests.support.networks import SOFTMAX, TENSOR_GEMM, Network
from tests.support.programs import MS
from tests.support.screens import User, training

SQUARE = [4096, 4096]


def layers(run):
    with run.module("Net"):
        with run.module("big"), run.operator("linear"):
            run.call("mm", TENSOR_GEMM, 9 * MS, SQUARE, SQUARE)
        with run.module("[red]small"), run.operator("softmax"):
            run.call("_softmax", SOFTMAX, MS, SQUARE)


@pytest.fixture
def user():
    found = User(Network().repeat(layers, 10), (100, 30))
    found.press("M")
    return found


def test_it_opens_on_the_largest_branch_with_its_rate(user):
    # 137 GFLOP in 9 ms, of an A100's 312 TFLOP/s.
    assert user.row("aten::mm").split()[-4:] == ["ms", "15.3", "TFLOP/s", "5%"]
    assert "MFU 4.4%" in user.text
    assert "matmul 90%  reduction 10%" in user.text
    assert "▸ [red]small" in user.text


def test_a_branch_unfolds_down_to_its_kernel_and_folds_again(user):
    assert "softmax_warp" not in user.press("G")
    assert "softmax_warp" in user.press("enter")
    assert "softmax_warp" not in user.press("h")
    assert "▾ big" not in user.press("h", "h")
    assert user.row(">").split()[:3] == [">", "▸", "Net"]


def test_the_filter_reaches_what_is_folded_and_enter_shows_it(user):
    assert "aten::mm" not in user.type("\\softmax_warp")
    assert "aten::_softmax" in user.text
    user.press("G", "enter")
    assert user.viewer.screen.name == "Timeline"


def test_operators_are_listed_by_shape(user):
    user.press("t")
    assert "[4096x4096] [4096x4096]" in user.row("> mm")
    assert "67.1 GB/s" in user.row("_softmax")


def test_a_run_without_operators_has_classes_and_says_what_flops_need():
    text = User(training()).press("M")
    assert "matmul 98%" in text
    assert "--record-shapes" in text
