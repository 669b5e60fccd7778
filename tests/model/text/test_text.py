import pytest

from janusmon.model import units
from janusmon.model.text.demangle import demangle
from janusmon.model.text.names import is_collective, printable, short_name


@pytest.mark.parametrize(
    ("symbol", "readable"),
    [
        ("_Z4axpyIfEvPT_i", "void axpy<float>(float*, int)"),
        ("_ZTSZ4mainEUlvE_", "main::{lambda()#1}"),
        ("f", "f"),
        ("_Znonsense", "_Znonsense"),
    ],
)
def test_only_mangled_names_are_demangled(symbol, readable):
    assert demangle(symbol) == readable


def test_what_a_terminal_would_act_on_is_escaped():
    assert printable("a\x1b[2J\n\x9b\u202e é") == r"a\x1b[2J\n\x9b\u202e é"


def test_a_signature_is_shortened_and_an_operator_is_not():
    assert short_name("void at::native::add<(at::Kind)1, float>(int)") == "add<(Kind)1, float>"
    computed = "std::enable_if<(((8)>(0)))&&a::b<c>::d, void>::type vllm::norm<8>(void (*)(int))"
    assert short_name(computed) == "norm<8>"
    assert short_name("aten::add_") == "aten::add_"


def test_collectives_are_known_by_name():
    collectives = [
        "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)",
        "void vllm::cross_device_reduce_1stage<half, 8>()",
        "void deep_ep::intranode::dispatch<8>()",
    ]
    assert all(map(is_collective, collectives))
    assert not any(map(is_collective, ["hardmax", "void at::native::reduce_kernel<512>()"]))


def test_numbers_have_three_figures_and_unknown_is_not_zero():
    shown = [units.duration(value) for value in (0, 999, 999_600, 12_340, 4e12, None)]
    assert shown == ["0 ns", "999 ns", "1.00 ms", "12.3 µs", "4000 s", "n/a"]
    assert [units.percent(part, 1000) for part in (0, 1, 999, 1000)] == [
        "0%",
        "<1%",
        ">99%",
        "100%",
    ]
