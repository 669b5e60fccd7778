"""What every test shares."""

import os
import tempfile
from pathlib import Path

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"only tests that need a GPU may skip in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a whole module may not skip in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def runtime_folder(monkeypatch):
    """Each test's sockets are its own. The path is short because a socket's must be."""
    with tempfile.TemporaryDirectory(prefix="janus") as folder:
        monkeypatch.setenv("JANUS_RUNTIME_DIR", folder)
        yield Path(folder)


@pytest.fixture(scope="session")
def traces():
    """The folder of real traces."""
    folder = Path(os.environ.get("JANUS_TRACES", ""))
    if not (folder / "expected.json").is_file():
        pytest.skip("JANUS_TRACES does not name the folder of real traces")
    return folder.resolve()
