"""What every test shares."""

import compileall
import os
import signal
import tempfile
from pathlib import Path

import pytest

import janusmon
from benchmarks.support import building
from janusmon.backends.opencl.loader import intel_cpu_runtime
from tests.support.marks import marks_of

POCL = Path("/etc/OpenCL/vendors/pocl.icd")


def pytest_configure():
    """A background job or nohup ignores these, and so would every program that a test starts."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_sessionstart(session):
    """As pip leaves it. Where Python may write no bytecode, each janus would compile it all."""
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(Path(janusmon.__file__).parent, quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for mark in marks_of(item):
            item.add_marker(mark)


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


@pytest.fixture
def pocl(monkeypatch):
    """Makes PoCL the only OpenCL runtime."""
    if not POCL.exists():
        pytest.skip("PoCL is not installed")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(POCL))


@pytest.fixture
def intel_opencl(monkeypatch):
    """Makes Intel's CPU runtime the only one."""
    variables = intel_cpu_runtime() or pytest.skip("intel-opencl-rt is not installed")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def opencl(request):
    """Selects an OpenCL runtime that works without a GPU."""
    request.getfixturevalue("pocl" if POCL.exists() else "intel_opencl")


@pytest.fixture(scope="session")
def producer(tmp_path_factory):
    return building.producer(tmp_path_factory.mktemp("producer"))
