"""What each operator, class of kernel and module costs. These outlast a change of kernels."""

from collections import Counter
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from janusmon.analysis.breakdowns.whole_model import tally_of
from janusmon.analysis.common.model_view import KernelClass, ModelPhase
from janusmon.analysis.compare.change import level
from janusmon.analysis.compare.named_costs import MAX_NAMES, Cost, whole_steps
from janusmon.analysis.operators.tallying import ModelTally, Sum
from janusmon.model.events import Floats, Ints, Mask
from janusmon.model.intervals import Window
from janusmon.store.store import Store

_NOT_CALLS = ModelPhase.BACKWARD.code, ModelPhase.RECOMPUTATION.code  # of a module


class ModelCosts(NamedTuple):
    """Each operator and module has the time of those inside it too."""

    operators: dict[str, Cost]
    classes: dict[str, Cost]
    modules: dict[str, Cost]


def model_costs(
    store: Store, window: Window | None, edges_ns: Ints | None = None, traced: Mask | None = None
) -> ModelCosts:
    """In one of the `traced` steps between some edges, or without those in all of the window."""
    tally = tally_of(store, window, edges_ns=edges_ns)
    placer, classes = tally.placer, list(KernelClass)
    tables: list[dict[str, Floats]] = [{}, {}, {}]
    for leaf, sums in tally.leaves.items():
        times_ns = sums[Sum.TIME_NS : Sum.TIME_NS + 1] if edges_ns is None else tally.steps[leaf]
        owners = (
            placer.operators.names[leaf.operators],
            [classes[leaf.kernel_class].value],
            placer.modules.names[leaf.module],
        )
        for table, names in zip(tables, owners, strict=True):
            for name in set(names):
                table[name] = table.get(name, 0) + times_ns
    in_all_ns = np.atleast_1d(sum(tables[1].values()))
    told = np.ones(len(in_all_ns), np.bool_) if traced is None else traced[: len(in_all_ns)]
    whole = whole_steps(np.flatnonzero(in_all_ns), told)
    share = in_all_ns[whole].sum() / max(in_all_ns.sum(), 1)  # of the calls, those in whole steps
    found = ModelCosts({}, {}, {})
    for costs, table, calls in zip(found, tables, _calls(tally), strict=True):
        for name in nlargest(MAX_NAMES, table, lambda name: table[name].sum()):  # noqa: B023
            times_ns = table[name][whole]
            if len(busy_ns := times_ns[times_ns > 0]):
                each = level(busy_ns).times(len(busy_ns) / len(times_ns))
                costs[name] = Cost(each, round(max(calls[name], 1) * share) / len(times_ns))
    return found


def _calls(tally: ModelTally) -> list[Counter[str]]:
    operators, classes, modules = Counter[str](), Counter[str](), Counter[str]()
    for (phase, module, called), count in tally.calls.items():
        if called:
            operators[tally.placer.operators.names[called][-1]] += count
        elif module and phase not in _NOT_CALLS:
            modules[tally.placer.modules.names[module][-1]] += count
    for leaf, sums in tally.leaves.items():
        classes[list(KernelClass)[leaf.kernel_class].value] += round(sums[Sum.COUNT])
    return [operators, classes, modules]
