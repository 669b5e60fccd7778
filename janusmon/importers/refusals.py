"""What else users of GPUs have at hand: each kind's name, and the way to a file that is read."""

import codecs
import json
import re
import shlex
from typing import NamedTuple

from janusmon.importers import wire
from janusmon.importers.input import Input, OtherKind, Unreadable
from janusmon.importers.neighbours import NSYS_SUFFIXES


class _Refusal(NamedTuple):
    content: bytes  # a pattern that the start of the file matches
    says: str  # with {} for the path
    suffixes: tuple[str, ...] = ()
    is_trace: bool = False  # so a folder that holds one lacks part of its run without it


_TO_SQLITE = "open what this writes: nsys export --type=sqlite"
_TO_TRACE = 'write a timeline with torch.profiler\'s export_chrome_trace("trace.json")'
_PERFETTO = _Refusal(
    rb"(?!)",
    "is in Perfetto's format; open what this writes: traceconv json {} trace.json, "
    "or run rocprofv3 with --output-format rocpd",
    (".pftrace", ".perfetto-trace", ".perfetto"),
    True,
)
_PICKLE = rb"\x80[\x02-\x05]"
_LINE = rb"(?:[^\n]*\n){0,20}?[^\n]*"  # of the first few
_REFUSALS = (
    _Refusal(
        rb"version https://git-lfs",
        "is a Git LFS pointer, not the file itself; fetch that with: git lfs pull",
        is_trace=True,
    ),
    _Refusal(
        rb"(?!)",
        "is an unfinished capture of Nsight Systems; run nsys import {}, and then "
        "nsys export --type=sqlite on its report",
        (".qdstrm",),
        True,
    ),
    _Refusal(
        rb"NVIDIA Tegra Profiler Report",
        f"is in Nsight Systems' own format; {_TO_SQLITE} {{}}",
        NSYS_SUFFIXES,
        True,
    ),
    _Refusal(
        rb"NVR\0",
        "is a report of Nsight Compute, which has counters but no timeline; read it with "
        "ncu --import {}, or record a timeline with nsys profile",
        (".ncu-rep", ".nsight-cuprof-report"),
    ),
    _PERFETTO,
    _Refusal(
        rb"PK\x03\x04(?=.*(?:xl/|opendocument\.spreadsheet))|\xd0\xcf\x11\xe0",
        "is a workbook; save its sheet as CSV, or open the profiler's own file",
    ),
    _Refusal(
        rb"PK\x03\x04.{26,300}/data\.pkl", f"is what torch.save writes, not a trace; {_TO_TRACE}"
    ),
    _Refusal(rb"PK\x03\x04", "is a zip archive; open what this writes: unzip {}"),
    _Refusal(rb".{257}ustar", "is a tar archive; open what this writes: tar -xf {}"),
    _Refusal(rb"7z\xbc\xaf", "is a 7-Zip archive; open what this writes: 7z x {}"),
    _Refusal(rb"\x28\xb5\x2f\xfd", "is compressed with zstd; open what this writes: unzstd {}"),
    _Refusal(rb"\xfd7zXZ", "is compressed with xz; open what this writes: unxz -k {}"),
    _Refusal(rb"BZh\d1AY", "is compressed with bzip2; open what this writes: bunzip2 -k {}"),
    _Refusal(rb"\x04\x22\x4d\x18", "is compressed with lz4; open what this writes: unlz4 {}"),
    _Refusal(rb"\x1f\x8b", "is compressed with gzip twice; open what this writes: gunzip -k {}"),
    _Refusal(
        _PICKLE + rb"(?=.*device_traces|.{0,40}segments)",
        "is a PyTorch memory snapshot, which has no kernels; draw it with: "
        "python -m torch.cuda._memory_viz trace_plot {} -o memory.html",
    ),
    _Refusal(
        rb'(?:%s|\s*\{\s*")(?=.*(?:pg_config|collective_seq_id))(?=.*entries)' % _PICKLE,
        "is a dump of PyTorch's flight recorder; read it with: "
        "janus debug streams --flight-recorder={}",
    ),
    _Refusal(_PICKLE, f"is a Python pickle, which janus never loads; {_TO_TRACE}"),
    _Refusal(
        rb".{12,40}brain\.Event:",
        "is a TensorBoard event file, which has no timeline; open the log folder, "
        "whose plugins/profile has the profiler's .xplane.pb",
    ),
    _Refusal(
        rb'\s*\[\s*\{(?=.*"frame"\s*:)(?=.*"(?:children|metrics)"\s*:)',
        "is a call tree of Triton's Proton, which has no timeline; read it with "
        'proton-viewer -m time/ms {}, or record with proton.start(data="trace")',
        (".hatchet", ".hatchet_msgpack"),
    ),
    _Refusal(
        rb'\s*\{(?=.*"nodes"\s*:)(?=.*"(?:ctrl_deps|rf_id)")',
        f"is a PyTorch execution trace, which has no times; {_TO_TRACE}",
    ),
    _Refusal(
        rb'\s*\{(?=.*"(?:CudaEvent|TraceProcessEvent|NvtxEvent)"|\s*"type"\s*:\s*"String")',
        f"is Nsight Systems' export as JSON; {_TO_SQLITE} REPORT.nsys-rep",
    ),
    _Refusal(
        rb'\s*\[\s*\{(?=.*"(?:Start|Total Time) \(\w+\)")',
        f"is a report of nsys stats as JSON; use --format csv, or {_TO_SQLITE} REPORT.nsys-rep",
    ),
    _Refusal(
        rb"\x89HDF|ARROW1",
        f"is in HDF5's or Arrow's format; if Nsight Systems wrote it, {_TO_SQLITE} REPORT.nsys-rep",
    ),
    _Refusal(
        rb'PAR1|"?kind"?[,;\t]"?name"?[,;\t]"?start_ns',
        "is a table for other tools, which janus cannot read back; open the run that it was "
        "made from, or what this writes: janus profile export RUN -o trace.json",
    ),
    _Refusal(
        _LINE + rb"==\d+== (?:NVPROF|Profiling)",
        "is what nvprof prints; open what this writes: nvprof -o run.nvvp PROGRAM",
    ),
    _Refusal(
        rb"==PROF==|" + _LINE + rb'Kernel Name"?[,;\t][^\n]*(?:Metric Name|__)',
        "is a table of Nsight Compute, which has no timeline; record one with nsys profile",
    ),
    _Refusal(
        _LINE + rb"Total Time \(\w+\)",
        "is a summary of Nsight Systems, which has no timeline; open what this writes: "
        "nsys stats --report cuda_gpu_trace,cuda_api_trace --format csv -o . REPORT.nsys-rep",
    ),
    _Refusal(
        rb"[^\n]*(?:TotalDurationNs|Counter_Name)",
        "has rocprof's totals or counters, but no timeline; open what this writes: "
        "rocprofv3 --kernel-trace --memory-copy-trace --hip-trace -- PROGRAM",
    ),
    _Refusal(
        rb"[^\n]*KernelName[^\n]*gpu-id|SQLite format 3.*CREATE TABLE (?:KERN|OPS|HIP|HSA)\b",
        "is a table of the first rocprof; open the results.json that rocprof --hip-trace writes",
    ),
    _Refusal(_LINE + rb"Self CPU %", f"is the table that PyTorch's profiler prints; {_TO_TRACE}"),
    _Refusal(
        _LINE + rb"(?:NVIDIA-SMI|<nvidia_smi_log|utilization\.gpu|NVSMI LOG)",
        "is what nvidia-smi prints, which has no kernels; record them with: janus run PROGRAM",
    ),
    _Refusal(
        rb"PERFILE2",
        "is a profile of Linux perf, which has no device work; read it with: perf report -i {}",
    ),
    _Refusal(
        rb"(?i)\s*<(?:!doctype html|html)",
        "is a web page; if it was meant to be a trace, download the raw file",
    ),
    _Refusal(
        rb"(?!)", "is a program, not a trace; watch it with: janus monitor python {}", (".py",)
    ),
    _Refusal(rb"\x7fELF|#!", "is a program, not a trace; watch it with: janus monitor {}"),
)


def refuse_by_name(source: Input) -> None:
    """For a file that no reader takes. Returns if its kind is not known either."""
    head = source.head[: 1 << 16]
    if head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.decode(json.detect_encoding(head), errors="replace").encode()
    for each in _REFUSALS:
        if (
            re.match(each.content, head, re.DOTALL)
            or source.path.suffix in each.suffixes
            or (each is _PERFETTO and _has_packets(head))
        ):
            says = each.says.replace("{}", shlex.quote(str(source.path)))
            raise Unreadable(says) if each.is_trace else OtherKind(says)


def _has_packets(head: bytes) -> bool:
    """Perfetto's format has no mark: it is a protobuf whose only field is repeated messages."""
    count = 0
    try:
        for number, packet in wire.fields(memoryview(head)):
            if number != 1 or not list(wire.fields(packet)):
                return False
            count += 1
    except wire.BadMessage as error:
        return count > 1 and error.number == 1
    return count > 1
