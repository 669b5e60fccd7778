"""The shape of the code: where tests live, what `make check` covers, and what names mean."""

import ast
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.support.commands import ROOT

PACKAGE = ROOT / "janusmon"
ACROSS_PACKAGES = {"agents", "cluster", "cuda", "gpu", "pytorch", "rocm", "warp", "xpu"}
"""The folders that test the agent, or janusmon together with another tool."""


def test_each_folder_of_tests_mirrors_one_of_the_package():
    folders = {
        path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/*/**/test_*.py")
    }
    mirroring = [folder for folder in folders if folder.parts[0] not in ACROSS_PACKAGES]
    assert mirroring
    assert [folder for folder in mirroring if not (PACKAGE / folder).is_dir()] == []


def test_every_package_has_quick_tests():
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", "not slow"]
    listed = subprocess.check_output(command, cwd=ROOT, text=True)
    covered = set(re.findall(r"^tests/(\w+)/.*::", listed, re.MULTILINE))
    packages = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert "model" in packages
    assert packages - covered == set()
    assert "gpu" not in covered


def type_names(path):
    """The classes and type aliases that a module offers to others."""
    for node in ast.parse(path.read_text()).body:
        match node:
            case (
                ast.ClassDef(name=name)
                | ast.AnnAssign(target=ast.Name(id=name))
                | ast.Assign(targets=[ast.Name(id=name)])
            ) if re.fullmatch(r"[A-Z]\w*[a-z]\w*", name):
                yield name


def test_no_two_types_have_one_name():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for name in type_names(path):
            homes[name].append(str(path.relative_to(PACKAGE)))
    assert homes["Events"] == ["model/events.py"]
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


VENDOR = re.compile("cuda|cupti|nvml|nvidia|opencl", re.IGNORECASE)
KNOW_VENDORS = ("backends/", "demo/", "importers/", "model/hardware/vendors.py", "warp.py")
"""The last is public, and extends CuPy's classes. It has no other vendor to choose."""
ONLY_WRITTEN = {
    "api/tensors.py": {"cuda:"},  # the device of a CuPy array, as PyTorch would name it
    "exporters/chrome_events.py": {"cuda_runtime", "cuda_sync"},  # Kineto's, for any vendor
}


def vendor_names(source):
    """Those in code, and in strings that are not prose or that something is compared with."""
    nodes = list(ast.walk(ast.parse(source)))
    tests = (node for node in nodes if isinstance(node, ast.Compare | ast.MatchValue))
    compared = {inner for node in tests for inner in ast.walk(node)}
    for node in nodes:
        for _, text in ast.iter_fields(node):
            named = isinstance(text, str) and VENDOR.search(text)
            if named and (len(text.split()) == 1 or node in compared):
                yield text


@pytest.mark.parametrize(
    ("source", "chooses"),
    [
        ("if device.api == 'cuda': pass", True),
        ("LABELS = {'opencl': 'dev'}", True),
        ("if 'NVIDIA A100' in name: pass", True),
        ("if options.no_cupti: pass", True),
        ("from janusmon.backends.cuda import gpus", True),
        ("import pynvml", True),
        ("advice = 'Use CUDA graphs.'", False),
    ],
)
def test_a_choice_by_vendor_is_told_from_a_sentence(source, chooses):
    assert any(vendor_names(source)) == chooses


def test_only_backends_and_the_vendor_table_choose_by_vendor():
    files = {str(path.relative_to(PACKAGE)): path for path in PACKAGE.rglob("*.py")}
    found = {
        name: names
        for name, path in files.items()
        if not name.startswith(KNOW_VENDORS) and (names := set(vendor_names(path.read_text())))
    }
    assert found == ONLY_WRITTEN
