"""The operations of collectives, and the names by which libraries know them."""

import re
from enum import IntEnum
from functools import lru_cache

from janusmon.model.text.names import plain_symbol

GROUP_EVENT = "group"
"""The name of a COLLECTIVE that only describes a group, or with no `group` the job."""


class Operation(IntEnum):
    """The labels are public. Up to BARRIER, no rank can finish before every rank has begun."""

    ALL_REDUCE = 0
    ALL_GATHER = 1
    REDUCE_SCATTER = 2
    ALL_TO_ALL = 3
    BARRIER = 4
    BROADCAST = 5
    REDUCE = 6
    GATHER = 7
    SCATTER = 8
    SEND = 9
    RECV = 10
    SEND_RECV = 11
    UNKNOWN = 12

    @property
    def label(self) -> str:
        return self.name.lower()

    def bus_factor(self, ranks: int | None) -> float | None:
        """What nccl-tests multiplies bytes over time by, to give the speed of a link."""
        if self in (Operation.BROADCAST, Operation.REDUCE, Operation.SEND_RECV):
            return 1
        if ranks is None or ranks < 2 or self in (Operation.BARRIER, Operation.UNKNOWN):
            return None
        return (1 + (self == Operation.ALL_REDUCE)) * (ranks - 1) / ranks


_WORDS = {
    "reducescatter": Operation.REDUCE_SCATTER,
    "allreduce|crossdevicereduce": Operation.ALL_REDUCE,
    "allgather": Operation.ALL_GATHER,
    "all(?:to|2)all": Operation.ALL_TO_ALL,
    "broadcast|bcast": Operation.BROADCAST,
    "sendrecv": Operation.SEND_RECV,
    **{
        each.label: each
        for each in Operation
        if each >= Operation.BARRIER and "_" not in each.label
    },
}
# These compute as well, or move data in several launches, so their time is not a transfer's.
_FUSED = re.compile("fus(?:ed|ion)|norm|gemm|matmul|dispatch|combine|moe")


@lru_cache(maxsize=4096)
def operation_named(text: str) -> Operation:
    """Of a call, however it is spelled: `allreduce_`, `_all_gather_base`, `ncclAllReduce`."""
    plain = text.lower().replace("_", "")
    if _FUSED.search(plain):
        return Operation.UNKNOWN
    return next((x for word, x in _WORDS.items() if re.search(word, plain)), Operation.UNKNOWN)


def operation_of_kernel(name: str) -> Operation:
    """For want of a description. NCCL's kernel `SendRecv` serves every operation."""
    found = operation_named(plain_symbol(name))
    return Operation.UNKNOWN if found >= Operation.SEND or found == Operation.BARRIER else found
