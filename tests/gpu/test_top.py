"""`janus top` against nvidia-smi."""

import shutil
import subprocess

import pytest

from janusmon.model.events import Kind
from tests.gpu.attaching import Endless
from tests.support.commands import janus

pytestmark = pytest.mark.gpu


def queried(query):
    program = shutil.which("nvidia-smi") or pytest.skip("nvidia-smi is not installed")
    text = subprocess.check_output([program, query, "--format=csv,noheader"], text=True)
    return [line.split(", ") for line in text.splitlines()]


def test_every_gpu_and_the_process_on_one_are_listed(cuda_python):
    with Endless(cuda_python, "cuda", "launches", Kind.KERNEL, 0) as program:
        users = [pid for (pid,) in queried("--query-compute-apps=pid")]
        rows = [line.split() for line in janus("top").stdout.splitlines()]
    for index, name in queried("--query-gpu=index,name"):
        (row,) = (each for each in rows if each[:1] == [f"GPU{index}"])
        assert name in " ".join(row)
    (own,) = (each for each in rows if each[:2] == ["PyTorch", str(program.pid)])
    if str(program.pid) in users:  # In a container, the driver may know it by another id.
        assert any(word.startswith("GPU") for word in own[2:5])
