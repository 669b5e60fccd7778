"""The variables that bring the agent into a program. They add to the user's own."""

import re
from collections.abc import Mapping
from pathlib import Path

from janusmon.backends.installed import agent_path
from janusmon.model.facts import Notice
from janusmon.model.metrics import FROM_ANNOTATIONS, Metric

# The agent reads the same variables, in the same order.
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_RANK = re.compile(r"\s*\+?0*(\d{1,10})", re.ASCII)  # as strtoll takes it
_MAX_RANK = 2**31 - 1
_NVTX = "NVTX_INJECTION64_PATH"


def launcher_rank(environment: Mapping[str, str]) -> int | None:
    """The rank that torchrun, mpirun or srun gave this process."""
    found = (_RANK.fullmatch(environment.get(name, "")) for name in _RANK_VARIABLES)
    numbers = (int(each[1]) for each in found if each)
    return next((number for number in numbers if number <= _MAX_RANK), None)


def metric_bits(metrics: tuple[str, ...]) -> int:
    return sum(metric.bit for metric in Metric if metric in metrics)


def parts_per_million(max_overhead: float | None) -> int:
    """As the agent takes it. No limit is 0."""
    return round((max_overhead or 0) * 1e6)


def agent_environment(
    environment: Mapping[str, str], metrics: tuple[str, ...], max_overhead: float | None = None
) -> tuple[dict[str, str], list[Notice]]:
    """What to add to `environment` for the core and NVTX, and what the user should know."""
    added = {
        "JANUS_METRICS": str(metric_bits(metrics)),
        "JANUS_MAX_OVERHEAD": str(parts_per_million(max_overhead)),
        "JANUS_CORE_LIBRARY": str(agent_path("libjanus1.so")),
    }
    notices = []
    if "warps" in metrics:
        added["JANUS_WARP_LIBRARY"] = str(agent_path("libjanus_warp.so"))
    if FROM_ANNOTATIONS & set(metrics):
        ours = agent_path("libjanus_nvtx.so")
        if Path(environment.get(_NVTX) or ours).name == ours.name:
            added[_NVTX] = str(ours)
        else:
            text = f"NVTX ranges go to another tool; unset {_NVTX} to see them here."
            notices.append(Notice(text, warning=True))
    return added, notices
