"""Names in little room."""

import gzip
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from janusmon.analysis.common.labels import brief
from janusmon.model.text.names import short_name
from janusmon.model.text.shortening import ShortNames
from janusmon.report.document import Report, Section, Table, Unit
from janusmon.report.formats import markdown, text
from tests.support.programs import MS, Program
from tests.support.screens import User

GEMM = "sm80_xmma_fprop_implicit_gemm_indexed_tf32f32_nhwckrsc_tilesize{}_stage4_execute_kernel"
TILES = ["128x128x16", "256x64x32", "64x64x64"]
GEMMS = [GEMM.format(tile) for tile in TILES]
NEGATE = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::neg_kernel_cuda("
    "at::TensorIteratorBase&)::{lambda()#2}::operator()() const::{lambda()#7}::operator()() const"
    "::{lambda(float)#1}, at::detail::Array<char*, 2> >(int, at::detail::Array<char*, 2>)"
)


def fitted(names, width):
    short = ShortNames(names)
    return [short.fit(name, width) for name in names]


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (NEGATE, "vectorized_elementwise_kernel<4, neg_kernel_cuda(float)>"),
        ("ncclKernel_AllReduce(ncclDevComm*, unsigned long)", "ncclKernel_AllReduce"),
        ("void cutlass::Kernel2<cutlass_80_gemm>(cutlass_80_gemm::Params)", "cutlass_80_gemm"),
        ("_Z5saxpyifPfS_", "saxpy"),
        ("_ZN2ck6kentryILi128E" + "NS_5TupleIfEE" * 99 + "EEvv", f"kentry<128{', Tuple' * 99}>"),
        ("_Z99short", "_Z99short"),
        ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Pageable -> Device)"),
        ("forward(batch 3)", "forward(batch 3)"),
    ],
    ids=lambda each: each[:20],
)
def test_what_tells_nothing_goes_and_a_symbol_is_made_readable(name, short):
    assert short_name(name) == short


def test_a_generic_kernel_keeps_what_it_does_even_alone():
    assert fitted([NEGATE], 30) == ["vectorized_el…neg_kernel_cuda…"]
    assert "neg_kernel_cuda" in brief(NEGATE.replace("<4,", "<4," + " float," * 20))


def test_names_with_one_short_form_say_how_their_full_forms_differ():
    assert fitted(["void a::add(float*)", "void a::add(int*)"], 20) == ["add [float]", "add [int]"]


@settings(max_examples=60, deadline=None)
@given(st.sets(st.text("ab_1<", max_size=30).map("kernel_".__add__)), st.integers(8, 30))
def test_names_fit_and_stay_distinct(names, width):
    shown = fitted([*names], width)
    assert len({*shown}) == len(names)
    assert all(len(each) <= width for each in shown)


def test_the_part_that_differs_is_in_every_report_and_on_the_screens():
    table = Table(
        Unit.NAME("kernel") + Unit.TEXT("wide"), [["x" * 90 + x, "y" * 25] for x in GEMMS]
    )
    report, run = Report("", [Section("", [table])]), Program()
    for name in GEMMS:
        run.launch(name, MS)
    user = User(run.finish(), (110, 24))
    shown = [user.press("2"), user.resize(80, 24) and user.press("1"), user.press("3")]
    for page in [*shown, user.press("M"), text.render(report, 60), markdown.render(report)]:
        assert all(tile in page for tile in TILES), page


@pytest.mark.parametrize("trace", ["kineto/a100-nccl.json.gz", "model/mi300-resnet-train.json.gz"])
def test_real_kernels_are_told_apart_by_their_own_words(traces, trace):
    content = gzip.decompress((traces / trace).read_bytes()).decode()
    names = [*{*re.findall(r'"cat": ?"kernel",\s*"name": ?"([^"]*)"', content)}]
    assert any(name.startswith("_Z") for name in names)
    shown = fitted(names, 40)
    assert len({*shown}) == len(names) > 50
    assert not [each for each in shown if each.startswith("_Z") or " #" in each]
