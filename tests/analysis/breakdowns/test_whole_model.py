"""Classes, phases, modules and FLOPs of whole runs."""

import json

import pytest

from janusmon.analysis.analyze import analyze
from janusmon.analysis.breakdowns import whole_model
from janusmon.analysis.breakdowns.whole_model import model_view
from janusmon.analysis.common.rule_ids import Topic
from janusmon.analysis.steps import filling
from janusmon.analysis.steps.filling import filled_ledger
from janusmon.model.events import Kind
from janusmon.model.hardware.peaks import DevicePeaks
from janusmon.session.files import open_files
from tests.support.commands import janus
from tests.support.networks import TENSOR_GEMM, Network, eager
from tests.support.programs import MS, US

SQUARE = [1024, 1024]
PRODUCT = 2 * 1024**3
STEPS = 6


def product(run, duration_ns=MS, **settings):
    run.call("mm", TENSOR_GEMM, duration_ns, SQUARE, SQUARE, **settings)
    run.writer.flush()  # so that slices can fall anywhere


def training(run):
    """Two layers. The first is checkpointed, and autograd's thread reuses the second's number."""
    first = run.now // US
    with run.module("Net"):
        with run.module("a"), run.inside("CheckpointFunction", value=first + 1):
            product(run)
        with run.module("b"):
            with run.operator("t", sequence=first + 1):
                pass
            product(run, 2 * MS, sequence=first + 1)
    with run.node("MmBackward0", first + 1):
        product(run, 4 * MS)
    with run.node("CheckpointFunctionBackward", first):
        with run.module("a"):
            product(run, sequence=first + 1)
        with run.node("MmBackward0", first + 1, forward_thread=2):
            product(run, 8 * MS)
    with run.inside("Optimizer.step#SGD.step", Kind.RANGE):
        run.call("add_", eager("Add"), 100 * US, SQUARE, SQUARE)


def test_backward_work_and_recomputation_go_to_their_modules():
    view = model_view(Network().repeat(training, STEPS))
    found = {
        (*row.parents, row.name): (row.count, row.self_ns, row.backward_ns, row.recomputed_ns)
        for row in view.modules
    }
    each = STEPS * MS
    assert found == {
        ("Net",): (STEPS, 0, 13 * each, each),
        ("Net", "a"): (STEPS, 10 * each, 9 * each, each),
        ("Net", "b"): (STEPS, 6 * each, 4 * each, 0),
    }
    assert [(row.phase, row.total_ns, row.flops) for row in view.phases] == [
        ("forward", 3 * each, 2 * STEPS * PRODUCT),
        ("backward", 13 * each, 3 * STEPS * PRODUCT),
        ("optimizer", each // 10, None),
    ]


def test_mfu_leaves_out_the_recomputation_that_hfu_counts():
    analysis = analyze(Network().repeat(training, STEPS))
    use, at_peak = analysis.model.use, STEPS * PRODUCT / 312e12 / (analysis.span_ns / 1e9)
    assert (use.mfu, use.hfu) == pytest.approx((4 * at_peak, 5 * at_peak))
    assert (use.flops, use.peak_flops_per_s) == (5 * STEPS * PRODUCT, 312e12)


def test_slices_of_any_size_give_the_same_view(monkeypatch):
    store = Network().repeat(training, STEPS)
    whole = model_view(store)
    monkeypatch.setattr(whole_model, "SLICE_EVENTS", 2)
    assert len(store.slices(store.extent(), 2)) > 3 * STEPS
    sliced = model_view(store)
    for table in ("modules", "phases", "operators", "rates"):
        assert getattr(sliced, table) == getattr(whole, table)


@pytest.mark.parametrize("batch", [1, 1 << 15])
def test_the_ledger_has_each_steps_time_by_class(monkeypatch, batch):
    monkeypatch.setattr(filling, "_BATCH_EVENTS", batch)
    monkeypatch.setattr(filling, "SLICE_EVENTS", batch)
    rows = filled_ledger(Network().repeat(training, 30)).rows(0)
    assert rows.column("class.matmul_ns", 0).tolist() == [16 * MS] * 30
    assert rows.column("class.optimizer_ns", 0).tolist() == [100 * US] * 30


def test_the_operator_decides_a_class_but_for_layout_kernels():
    def body(run):
        with run.operator("convolution"):
            run.launch("nchwToNhwcKernel", MS)
            run.launch(TENSOR_GEMM, 2 * MS)
        with run.inside("CompiledFunction"):
            run.launch(TENSOR_GEMM, 4 * MS)

    view = model_view(Network().repeat(body, 1))
    assert [
        (row.kernel_class, row.total_ns, row.by_name_ns, row.flops) for row in view.classes
    ] == [
        ("matmul", 4 * MS, 4 * MS, None),
        ("convolution", 2 * MS, 0, None),
        ("layout", MS, 0, None),
    ]
    assert "--record-shapes" in view.use.unknown


def test_a_closure_is_no_part_of_the_optimizer():
    def body(run):
        with run.inside("Optimizer.step#Adam.step", Kind.RANGE):
            product(run)
            with run.node("MmBackward0", 1):
                product(run, 2 * MS)
            run.call("add_", eager("Add"), 4 * MS)

    found = [(row.phase, row.total_ns) for row in model_view(Network().repeat(body, 1)).phases]
    assert found == [("forward", MS), ("backward", 2 * MS), ("optimizer", 4 * MS)]


def test_an_operator_that_autocast_calls_again_counts_once_at_its_real_precision():
    def body(run):
        with run.operator("mm", SQUARE, SQUARE, dtype="float"):
            run.call("copy_", eager("Copy"), MS)
            product(run)

    view = model_view(Network().repeat(body, 1))
    assert [(row.precision, row.flops, row.total_ns) for row in view.rates] == [
        ("16-bit", PRODUCT, MS)
    ]
    assert [(row.name, row.count, row.self_ns, row.total_ns) for row in view.operators] == [
        ("aten::mm", 1, MS, 2 * MS),
        ("aten::copy_", 1, MS, MS),
    ]


def test_there_is_no_mfu_while_a_graph_hides_most_of_the_flops():
    def body(run):
        product(run)
        run.launch(TENSOR_GEMM, 3 * MS)

    view = model_view(Network().repeat(body))
    assert (view.use.flops, view.use.mfu, view.use.hfu) == (STEPS * PRODUCT, None, None)
    assert "75%" in view.use.unknown
    assert view.classes[0].flops_per_s == pytest.approx(PRODUCT / 1e-3)


def test_an_unknown_device_has_rates_and_takes_its_peak_from_the_user(tmp_path):
    path = tmp_path / "run.janus"
    store = Network(path, "AMD Radeon Graphics", "rocm").repeat(product)
    view = model_view(store)
    assert (view.use.mfu, view.classes[0].peak_share) == (None, None)
    assert "--peak-flops" in view.use.unknown
    given = model_view(store, peaks=DevicePeaks.given(PRODUCT * 4e3, None))
    assert given.classes[0].peak_share == pytest.approx(0.25)
    asked = "profile", "analyze", path, "--peak-flops=8TFLOP/s", "--peak-bandwidth=1e12"
    use = json.loads(janus(*asked, "--format=json").stdout)["model"]
    assert (use["peak_flops_per_s"], use["peak_bytes_per_s"]) == (8e12, 1e12)
    assert f"MFU is {use['mfu']:.1%}" in janus(*asked, "--focus=model").stdout
    assert "--peak-flops=989 is not" in janus(*asked, "--peak-flops=989", status=2).stderr


def test_real_traces_have_their_flops_and_their_faults(traces):
    for name, expected in json.loads((traces / "model.json").read_text())["traces"].items():
        analysis = analyze(open_files([traces / name]).store)
        view, kernels = analysis.model, analysis.tables.kernels
        assert view.total_ns == sum(row.total_ns for row in kernels), name
        flops = {row.kernel_class: row.flops for row in view.classes}
        for each, known in expected.get("classes", {}).items():
            assert flops[each] == known["flops"], name
        found = {finding.rule for finding in analysis.diagnosis.findings_on(Topic.MODEL)}
        assert found >= set(expected["rules"]), name
        assert not found & set(expected["not_rules"]), name
