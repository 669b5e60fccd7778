"""Live operators from an unmodified PyTorch script in an environment of its own."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from janusmon.model.events import Kind
from tests.support.commands import analyze
from tests.support.watched import torch_python, watch

TRAIN = Path(__file__).parent / "programs" / "train.py"
FEATURES = TRAIN.with_name("features.py")
SLOW_LINE = 1 + next(
    at for at, line in enumerate(TRAIN.read_text().splitlines()) if "the slow line" in line
)


def _train(folder, *arguments, options=()):
    return watch([torch_python(), TRAIN, *arguments], folder, options)


def _run(folder, source, **settings):
    return watch([torch_python(), "-c", source], folder, **settings)


def test_the_first_optimizer_ends_each_step(tmp_path):
    run = _train(tmp_path)
    ranges, operators = run.counts(Kind.RANGE), run.counts(Kind.OP)
    assert ranges["forward pass"] == ranges["Optimizer.step#Adam.step"] == 6
    assert operators["AddmmBackward0"] == operators["aten::addmm"] == 12
    assert "Warning" not in run.result.stderr

    steps = run.rows(Kind.STEP)
    ends = [row.end_ns for row in run.rows(Kind.RANGE, name="Optimizer.step#Adam.step")]
    nexts = [row.start_ns for row in run.rows(Kind.RANGE, name="Optimizer.step#SGD.step")]
    assert all(a <= step.start_ns <= b for a, step, b in zip(ends, steps, nexts, strict=True))
    report = analyze(run.path)
    assert {"name": "aten::addmm", "count": 12}.items() <= next(
        each for each in report["ranges"] if each["name"] == "aten::addmm"
    ).items()


def test_other_threads_and_loader_workers_appear(tmp_path):
    run = _train(tmp_path, "--thread", "--workers=2")
    (threaded,), (main,) = (
        run.rows(Kind.OP, name=name) for name in ("aten::erfinv", "aten::lgamma")
    )
    assert threaded.pid == main.pid
    assert threaded.lane != main.lane
    workers = Counter(row.pid for row in run.rows(Kind.OP, name="aten::cos"))
    assert list(workers.values()) == [12, 12]
    assert main.pid not in workers
    assert "Leaked" not in run.result.stderr


def test_an_operator_keeps_its_own_name_where_a_freed_one_was(tmp_path):
    source = """
import torch
for number in range(20):
    library = torch.library.Library("own", "DEF")
    library.define(f"op{number}(Tensor x) -> Tensor")
    library.impl(f"op{number}", torch.Tensor.erf, "CPU")
    for _ in range(2):
        getattr(torch.ops.own, f"op{number}")(torch.ones(1))
    library._destroy()
"""
    operators = _run(tmp_path, source).counts(Kind.OP)
    assert [operators[f"own::op{number}"] for number in range(20)] == [2] * 20
    assert operators["aten::erf"] == operators["aten::ones"] == 40


def test_operators_are_recorded_once_beside_every_kind_of_profiler(tmp_path):
    run = watch([torch_python(), TRAIN.with_name("profilers.py")], tmp_path, ["--record-shapes"])
    assert run.printed == [2, 2, 1, 1]
    operators = run.counts(Kind.OP)
    assert (operators["aten::erf"], operators["aten::tan"]) == (11, 2)
    assert run.counts(Kind.RANGE)["by hand"] == run.counts(Kind.RANGE)["outer"] == 1
    assert "PyTorch" not in run.notices


@pytest.mark.parametrize("options", [[], ["--no-rocprofiler"]])
def test_a_profiler_that_may_lose_its_rocm_kernels_is_warned_of(tmp_path, options):
    source = "import torch; torch.version.hip = '7.0'\nwith torch.profiler.profile(): pass"
    run = watch([torch_python(), "-c", source], tmp_path, options, {"JANUS_ROCM": "1"})
    assert ("may have no ROCm kernels" in run.notices) == (not options)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_slow_dataset_is_the_top_finding_with_its_line(tmp_path, workers):
    run = _train(tmp_path, "--delay=0.02", f"--workers={workers}", options=["--with-stack"])
    finding = analyze(run.path)["findings"][0]
    assert finding["rule"] == "host-starved"
    assert "DataLoader" in finding["summary"]
    assert f"train.py({SLOW_LINE})" in json.dumps(finding)


def test_a_slow_dataset_is_found_without_stacks(tmp_path):
    finding = analyze(_train(tmp_path, "--delay=0.02").path)["findings"][0]
    assert finding["rule"] == "host-starved"
    assert "DataLoader" in finding["summary"]


def test_features_that_dislike_observers_give_their_usual_results(tmp_path):
    expected = json.loads(subprocess.check_output([torch_python(), FEATURES]))
    run = watch([torch_python(), FEATURES], tmp_path, ["--record-shapes", "--profile-memory"])
    assert run.printed == expected
    assert "Leaked" not in run.result.stderr
    assert "Exception ignored" not in run.result.stderr


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    command = [torch_python(), TRAIN.with_name("odd_cases.py")]
    run = watch(command, tmp_path_factory.mktemp("odd"), ["--record-shapes", "--profile-memory"])

    def rows(case, *kinds, name=None):
        start_ns, end_ns = run.printed[case]
        return [row for row in run.rows(*kinds, name=name) if start_ns <= row.start_ns <= end_ns]

    rows.run = run
    return rows


def test_tensor_memory_follows_storages(odd):
    changes = odd("storages", Kind.MEMORY)
    assert [row.value for row in changes] == [4000, 8000, -8000, -4000]
    assert [row.attrs for row in changes] == 4 * [
        {"space": "cpu tensors", "thread": changes[0].pid}
    ]
    assert changes[0].aux == changes[3].aux != changes[1].aux


def test_a_forked_child_reports_neither_its_parents_tensors_nor_its_ranges(odd):
    (around,) = odd("fork", Kind.RANGE, name="around a fork")
    changes = [(row.value, row.pid == around.pid) for row in odd("fork", Kind.MEMORY)]
    assert changes == [(400, True), (800, False), (-800, False), (-400, True)]


def test_a_range_may_end_on_another_thread_and_out_of_order(odd):
    first, second = (odd("roaming", Kind.RANGE, name=name)[0] for name in ("first", "my::second"))
    assert first.start_ns < second.start_ns < first.end_ns < second.end_ns
    assert first.lane == second.lane
    assert not len(odd.run.store.open_events())


def test_a_function_of_the_programs_own_is_tied_to_its_backward_node(odd):
    (forward,), (node,) = (odd("function", Kind.OP, name=x) for x in ("Twice", "TwiceBackward"))
    assert (forward.value, forward.aux) == (node.value, 0)
    assert node.aux > 0 < node.value


def test_unusual_arguments_are_described(odd):
    def shapes(name):
        return [json.loads(row.attrs["shapes"]) for row in odd("arguments", Kind.OP, name=name)]

    assert shapes("aten::erf") == [[[1, 2, 1, 3, 1, 4, 1]]]
    assert shapes("aten::index") == [[[2, 3], [[], [1]]]]
    assert shapes("aten::lerp") == [[[5], [5], []]]  # from TorchScript's stack
    (attention,) = odd("arguments", Kind.OP, name="aten::scaled_dot_product_attention")
    assert json.loads(attention.attrs["values"])[3:7] == ["", 0.0, True, 0.125]
    assert json.loads(attention.attrs["types"])[:4] == [*3 * ["bfloat16"], ""]


def test_modules_keep_their_paths_however_they_are_called(odd):
    names = [row.name for row in odd("modules", Kind.RANGE) if "module" in row.attrs]
    whole = ["Holder", "body", "body.0", "body.1", "Softmax"]
    assert names == [
        *("Linear", *whole),  # a part that runs first is renamed
        *("Sequential", "body.0", "body.1"),  # a slice, and a part on its own
        *whole,  # with a layer replaced
        *("Holder", "body", "body.0"),  # which raises
    ]


def test_endless_distinct_shapes_are_cut_off_with_a_notice(odd):
    described = ["shapes" in row.attrs for row in odd("many_shapes", Kind.OP, name="aten::alias")]
    assert described == sorted(described, reverse=True)
    assert 16_000 < sum(described) < len(described) == 17_000
    assert "too many distinct sets of shapes" in odd.run.notices


def test_ittapi_tasks_arrive_under_their_domain(tmp_path):
    run = _run(
        tmp_path,
        """if True:
        import ittapi
        first, second = (ittapi.overlapped_task(name, domain="mine") for name in "ab")
        with ittapi.task("nested", domain="mine"):
            first.begin(), second.begin(), first.end()
        second.end()
        """,
    )
    nested, first, second = run.rows(Kind.RANGE)
    assert [row.name for row in (nested, first, second)] == ["nested", "a", "b"]
    assert first.end_ns <= nested.end_ns <= second.end_ns
    assert nested.attrs == first.attrs == {"domain": "mine"}


def test_thousands_of_names_that_differ_by_a_digit_stay_apart(tmp_path):
    names = [
        f"block {a:02}.l{b:02}.h{c:02}" for a in range(15) for b in range(15) for c in range(15)
    ]
    run = _run(
        tmp_path,
        f"""if True:
        import torch
        for name in 2 * {names}:
            with torch.profiler.record_function(name):
                pass
        """,
    )
    assert [row.name for row in run.rows(Kind.RANGE)] == 2 * names
