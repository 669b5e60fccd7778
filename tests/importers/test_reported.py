"""Inputs shaped like public bug reports of other profilers, against the right result for each."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.commands import janus

_EXPECTED = Path(os.environ.get("JANUS_TRACES", "")) / "reported" / "expected.json"
CASES = json.loads(_EXPECTED.read_text()) if _EXPECTED.is_file() else {"none": {}}


def figures(report):
    def total(table, key):
        return sum(row[key] or 0 for row in report[table])

    return {
        "kernel_count": total("kernels", "count"),
        "kernel_ns": total("kernels", "total_ns"),
        "copy_count": total("transfers", "count"),
        "copy_bytes": total("transfers", "bytes"),
        "devices": sum(row["device"] is not None for row in report["devices"]),
        "steps": report["steps"] and report["steps"]["count"],
        **{key: total("devices", key) for key in ("exposed_comm_ns", "missing_ns")},
        **{key: report[key] for key in ("span_ns", "busy_ns")},
        **{key: report["quality"][key] for key in ("dropped", "untimed")},
    }


@pytest.mark.parametrize("name", CASES)
def test_each_reported_input_gives_the_right_result(traces, name):
    case, folder = CASES[name], traces / "reported"
    result = janus(*case["args"], status=case["exit"], cwd=folder)
    said = [result.stderr]
    if "--format=json" in case["args"]:
        report = json.loads(result.stdout)
        found, findings = figures(report), report["findings"]
        assert {key: found[key] for key in case.get("equals", {})} == case.get("equals", {})
        assert [key for key in case.get("positive", []) if not found[key] > 0] == []
        assert [each for each in findings if each["rule"] in case.get("no_rules", [])] == []
        said += report["notices"]
        said += [each[key] for each in findings for key in ("summary", "evidence", "advice")]
    text = "\n".join(said)
    for argument in case["args"]:
        text = text.replace(argument, "") if (folder / argument).is_file() else text
    assert re.search(case.get("says", ""), text, re.IGNORECASE), text
