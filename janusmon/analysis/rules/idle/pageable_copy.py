"""Copies from or to pageable memory, which are slow and hold up the host."""

from collections.abc import Iterator

from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.rules.idle.copies import exposed_copies


def find(inquiry: Inquiry) -> Iterator[Finding]:
    if found := exposed_copies(inquiry, pageable=True):
        yield Finding(
            RuleId.PAGEABLE_COPY,
            found.saving_ns,
            f"Pageable {found.direction} copies{found.rate}",
            found.evidence,
            f"Pin the host memory ({found.words.pinning}, or pin_memory=True with "
            "non_blocking=True). The copies are then faster, and a second stream can hide them "
            "behind kernels.",
            found.instance,
        )
