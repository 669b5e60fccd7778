"""The `janus_bench` fixture. Every pytest run loads this module, so it imports little."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

import janusmon

if TYPE_CHECKING:
    from janusmon import BenchResult

_PROPERTY = "janus_bench"


@pytest.fixture
def janus_bench(request: pytest.FixtureRequest) -> Callable[..., BenchResult]:
    """`janusmon.bench`, named after the test and listed at the end of the session."""

    def bench(fn: Callable[[], object], **options: Any) -> BenchResult:
        result = janusmon.bench(fn, **{"name": request.node.name, **options})
        # Properties reach JUnit files, and the main process of pytest-xdist.
        request.node.user_properties.append((_PROPERTY, str(result)))
        return result

    return bench


def pytest_terminal_summary(terminalreporter: Any) -> None:
    lines = [
        line
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, ())
        for key, line in getattr(report, "user_properties", ())
        if key == _PROPERTY
    ]
    if lines:
        terminalreporter.section("janusmon benchmarks")
        for line in lines:
            terminalreporter.line(line)
