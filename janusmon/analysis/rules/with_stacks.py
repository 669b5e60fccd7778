"""Adds every thread's Python stack to a `hang`, and to a long `stall`."""

from dataclasses import replace

from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId
from janusmon.analysis.host.threads import thread_stacks
from janusmon.model.intervals import Window
from janusmon.store.store import Store

_LONG_NS = 1_000_000_000  # the collector asks for stacks after so long


def with_stacks(finding: Finding, store: Store) -> Finding:
    """They are of the rank to blame, or else of the one that shows it, with its workers."""
    if (instance := finding.instance) is None:
        return finding
    window, catalog = instance.window, store.catalog
    frames_ns: int | None = window.start_ns + window.duration_ns // 2
    if finding.rule == RuleId.STALL and finding.steps:
        if (lost_ns := int(finding.steps.lost_ns.max())) < _LONG_NS:
            return finding
        # Only then is the middle of the step sure to lie in the stall.
        frames_ns = frames_ns if 2 * lost_ns > window.duration_ns else None
    elif finding.rule != RuleId.HANG:
        return finding
    if finding.rank is None and instance.lane >= len(catalog.lanes):
        return finding
    rank = finding.rank
    if rank is None:
        rank = catalog.sources[catalog.lanes[instance.lane].source].rank
    sources = [at for at, each in enumerate(catalog.sources) if each.rank == rank]
    found = thread_stacks(store, sources, Window(window.start_ns, window.end_ns + 1), frames_ns)
    return replace(finding, stacks=found)
