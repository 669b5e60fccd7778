import re

import pytest

from janusmon.session import closing
from tests.support.commands import record
from tests.support.training import Training


def test_a_very_long_runs_summary_covers_its_end_and_says_so(producer, tmp_path, monkeypatch):
    _, result = record(tmp_path, producer, 600_000, 400_000)
    assert "covers the last" not in result.stderr
    monkeypatch.setattr(closing, "_MAX_EVENTS", 300_000)
    text = closing.closing_summary(tmp_path / "run.janus", ())
    assert "covers the last" in text
    assert 0 < int(re.search(r"([\d,]+) kernels", text)[1].replace(",", "")) < 130_000


# Four launches of 1.9 µs, a wait and the operators of 0.4 µs each, in a step of 20.015 ms.
@pytest.mark.parametrize(
    ("operators", "share", "costly"), [(120, "1.0%", False), (450, "3.8%", True)]
)
def test_the_summary_says_what_tracing_cost_and_how_to_pay_less(tmp_path, operators, share, costly):
    Training(8, operators=operators).record(path=tmp_path / "run.janus")
    text = " ".join(closing.closing_summary(tmp_path / "run.janus", ()).split())
    assert f"by an estimated {share}" in text
    assert ("--max-overhead=1%" in text) == costly
    assert "loses little of that while its device stays busy" in text
