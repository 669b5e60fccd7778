"""The files that profilers write side by side, told by their names."""

import re
from pathlib import Path

NSYS_SUFFIXES = (".nsys-rep", ".qdrep")

_ROCPROF_TABLES = (
    *("kernel_trace", "memory_copy_trace", "hip_api_trace", "marker_api_trace"),
    *("hsa_api_trace", "rccl_api_trace", "regions_trace", "agent_info"),
)
_NSYS_TABLES = (
    *("cuda_gpu_trace", "gputrace", "cuda_api_trace", "cudaapitrace"),
    *("nvtx_pushpop_trace", "nvtxpptrace"),
)
_TABLE = re.compile(rf"(|.*_)({'|'.join(_ROCPROF_TABLES + _NSYS_TABLES)})\.csv(?:\.gz)?", re.S)


def tables_with(path: Path) -> list[Path]:
    """The CSV files that hold one run between them, this among them and the kernels first."""
    found = _TABLE.fullmatch(path.name)
    if found is None or not path.is_file():
        return [path]
    tables = []
    for table in _ROCPROF_TABLES if found[2] in _ROCPROF_TABLES else _NSYS_TABLES:
        copies = (path.with_name(f"{found[1]}{table}.csv{gz}") for gz in ("", ".gz"))
        tables += [path] if table == found[2] else [x for x in copies if x.is_file()][:1]
    return tables


def better_copy(path: Path) -> Path | None:
    """A neighbour that holds the same run, which would otherwise count twice."""
    plain = path.name.removesuffix(".gz")
    others = [plain, f"{plain.removesuffix('.json')}.janus"]
    if path.suffix in NSYS_SUFFIXES:
        others.append(f"{path.stem}.sqlite")
    if plain.endswith(".trace.json"):
        others.append(f"{plain.removesuffix('trace.json')}xplane.pb")
    if found := _TABLE.fullmatch(plain):
        others += [f"{found[1]}results.db", f"{found[1]}results.json", f"{found[1][:-1]}.sqlite"]
    if found := re.fullmatch(r"(.*_results)\.(json|pftrace)", plain):
        others += [f"{found[1]}.db", f"{found[1]}.json"]
    neighbours = [path.parent / name for name in others if name]
    if plain == "perfetto_trace.json":
        neighbours += path.parent.glob("*.xplane.pb")
    return next((other for other in neighbours if other != path and other.is_file()), None)
