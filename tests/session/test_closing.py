import re

from janusmon.session import closing
from tests.support.commands import record


def test_a_very_long_runs_summary_covers_its_end_and_says_so(producer, tmp_path, monkeypatch):
    _, result = record(tmp_path, producer, 600_000, 400_000)
    assert "covers the last" not in result.stderr
    monkeypatch.setattr(closing, "_MAX_EVENTS", 300_000)
    text = closing.closing_summary(tmp_path / "run.janus", ())
    assert "covers the last" in text
    assert 0 < int(re.search(r"([\d,]+) kernels", text)[1].replace(",", "")) < 130_000
