"""Summaries of arrays."""

import math

from janusmon.model.events import Kind
from tests.support.watched import torch_packages


def _summaries(run):
    return {row.name: row.attrs for row in run.rows(Kind.TENSOR)}


def _expected(shape, dtype, low, high, mean, nan_count=0):
    found = {"min": low, "max": high, "mean": mean, "nan_count": nan_count}
    return {"shape": shape, "dtype": dtype, "device": "cpu"} | {
        key: value for key, value in found.items() if value is not None
    }


def test_numpy_arrays_of_every_sort(watched):
    run = watched("""
        import warnings
        import numpy as np
        warnings.simplefilter("error")
        for name, array in {
            "nan": np.array([[1, np.nan], [2, 6]], np.float32),
            "half": np.full(4, 60000, np.float16),
            "int8": np.array([-128, 127, 127, 126], np.int8),
            "bool": np.array([True, False]),
            "complex": np.array([3 + 4j]),
            "infinite": np.array([-np.inf, np.inf]),
            "all nan": np.full(2, np.nan),
            "empty": np.zeros((0, 3)),
            "masked": np.ma.array([1.0, 9.0], mask=[0, 1]),
            "scalar": np.float64(2),
            "text": np.array(["a"]),
        }.items():
            janusmon.tensor(name, array)
    """)
    assert _summaries(run) == {
        "nan": _expected([2, 2], "float32", 1, 6, 3, nan_count=1),
        "half": _expected([4], "float16", 60000, 60000, 60000),
        "int8": _expected([4], "int8", -128, 127, 63),
        "bool": _expected([2], "bool", 0, 1, 0.5),
        "complex": _expected([1], "complex128", 5, 5, 5),
        "infinite": _expected([2], "float64", -math.inf, math.inf, None),
        "all nan": _expected([2], "float64", None, None, None, nan_count=2),
        "empty": _expected([0, 3], "float64", None, None, None),
        "masked": _expected([2], "float64", 1, 1, 1),
        "scalar": _expected([], "float64", 2, 2, 2),
        "text": _expected([1], "<U1", None, None, None, None),
    }


def test_pytorch_tensors_of_every_sort(watched):
    run = watched(f"""
        sys.path.append({str(torch_packages())!r})
        import torch
        values = torch.tensor([1.0, float("nan"), 3.0], requires_grad=True)
        for name, array in dict(
            grad=values * 2,
            bfloat=values.bfloat16(),
            float8=values.to(torch.float8_e4m3fn),
            integer=torch.tensor([[1, 2]]),
            sparse=torch.eye(2).to_sparse(),
            meta=torch.empty(5, device="meta"),
        ).items():
            janusmon.tensor(name, array)
    """)
    assert _summaries(run) == {
        "grad": _expected([3], "float32", 2, 6, 4, nan_count=1),
        "bfloat": _expected([3], "bfloat16", 1, 3, 2, nan_count=1),
        "float8": _expected([3], "float8_e4m3fn", 1, 3, 2, nan_count=1),
        "integer": _expected([1, 2], "int64", 1, 2, 1.5),
        "sparse": _expected([2, 2], "float32", None, None, None, None),
        "meta": {"shape": [5], "dtype": "float32", "device": "meta"},
    }


def test_endless_summaries_stop_short_of_the_agents_table(watched):
    run = watched("""
        import numpy as np
        for number in range(16_390):
            janusmon.tensor("x", np.array([number]))
    """)
    rows = run.rows(Kind.TENSOR)
    assert len(rows) == 16_390
    assert [row.attrs.get("max") for row in rows[16_383:16_385]] == [16_383, None]
    assert "first 16,384 tensors" in run.notices
