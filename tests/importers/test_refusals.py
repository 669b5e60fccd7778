"""Files that are no traces, or not in a format that is read, are named with what to do."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import random
import re
import tarfile
import zipfile

import pytest
import zstandard

from janusmon.model.errors import JanusError
from janusmon.session.files import open_files
from tests.support.traces import kernel, read

TRACE = json.dumps([kernel("k", 1, 2)]).encode()


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, TRACE)
    return file.getvalue()


def tarred():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("trace.json"))
    return file.getvalue()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


KINDS = {
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:01\n", "git lfs pull"),
    "nsys": (b"NVIDIA Tegra Profiler Report 2024", "nsys export --type=sqlite '"),
    "nsys lines": (b'{"type": "String", "id": "0"}\n{"Type": 79}\n', "export as JSON"),
    "nsys totals": (b"\nTime (%),Total Time (ns),Name\n1,2,k\n", "--report cuda_gpu_trace"),
    "ncu": (b"NVR\0\2\0\0\0", "Nsight Compute.*ncu --import '"),
    "ncu table": (b'"ID","Kernel Name","Metric Name"\n', "Nsight Compute"),
    "nvprof": (b"==21== NVPROF is profiling process 21\n", "nvprof -o"),
    "rocprof": (b'"Index","KernelName","gpu-id"\n', "results.json"),
    "counters": (
        b"Agent_Id,Queue_Id,Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\n1,1,k,c,1,2\n",
        "rocprofv3 --kernel-trace",
    ),
    "perfetto": (b"\n\x04\x40\x01\x50\x01" * 3, "Perfetto.*traceconv json '"),
    "hatchet": (b'[{"children": [], "frame": {"name": "ROOT"}}]', "proton-viewer"),
    "execution": (b'{"schema": "1", "nodes": [{"ctrl_deps": 1}]}', "execution trace"),
    "zip": (zipped("trace.json"), "unzip '"),
    "workbook": (zipped("[Content_Types].xml", "xl/workbook.xml"), "save its sheet as CSV"),
    "checkpoint": (zipped("model/data.pkl"), "torch.save"),
    "tar": (tarred(), "tar -xf '"),
    "zstd": (zstandard.compress(TRACE), "unzstd '"),
    "xz": (lzma.compress(TRACE), "unxz"),
    "bzip2": (bz2.compress(TRACE), "bunzip2"),
    "snapshot": (pickle.dumps({"segments": [Trap()]}), "memory snapshot.*_memory_viz"),
    "flight": (pickle.dumps({"pg_config": {}, "entries": []}, 2), "--flight-recorder='"),
    "flight JSON": (b'{"entries": [], "pg_config": {}}', "--flight-recorder='"),
    "pickle": (pickle.dumps(Trap()), "pickle, which janus never loads"),
    "events": (bytes(12) + b"\t" + bytes(8) + b"\x1a\rbrain.Event:2", "TensorBoard event file"),
    "smi": (b"Mon May 3\n+---+\n| NVIDIA-SMI 550.54 |\n", "nvidia-smi"),
    "page": (b"\n\n<!DOCTYPE html><html>", "web page"),
    "program": (b"\x7fELF\2\1", "janus monitor '"),
}
TEXTS = {kind for kind, (content, _) in KINDS.items() if re.fullmatch(rb"[ -~\n]+", content)}


@pytest.mark.parametrize("seed", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in (1, 2))])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_is_named_by_its_content_whatever_it_is_called(tmp_path, kind, seed):
    rng, (content, says) = random.Random(f"{kind} {seed}"), KINDS[kind]
    if kind in TEXTS and seed:  # as PowerShell or Notepad saves it
        text = content.decode().replace("\n", rng.choice(["\n", "\r\n"]))
        content = text.encode(rng.choice(["utf-8-sig", "utf-16"]))
    path = tmp_path / f"my {{}} $run{rng.choice(['', '.json', '.csv', '.db', '.janus'])}"
    if kind != "tar" and rng.random() < 0.3:
        content = gzip.compress(content)
    with pytest.raises(JanusError, match=says) as refusal:
        read(path, content)
    assert "\n" not in str(refusal.value)
    assert not says.endswith("'") or f"'{path}'" in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "says"),
    [("r.qdrep", "nsys export"), ("r.qdstrm", "nsys import"), ("t.py", "janus monitor python")],
)
def test_a_file_with_no_mark_is_named_by_its_suffix(tmp_path, name, says):
    with pytest.raises(JanusError, match=says):
        read(tmp_path / name, b"x = 1\n")


def test_a_folder_warns_only_of_files_that_are_part_of_the_run(tmp_path):
    (tmp_path / "memory.pickle").write_bytes(KINDS["snapshot"][0])
    with pytest.raises(JanusError, match=r"nothing that can be read.*memory snapshot"):
        open_files([tmp_path])
    (tmp_path / "rank0.json").write_bytes(TRACE)
    (tmp_path / "rank1.json.gz").write_bytes(KINDS["lfs"][0])
    (notice,) = open_files([tmp_path]).store.notices
    assert "rank1.json.gz is a Git LFS pointer" in notice.text
