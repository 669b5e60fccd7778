"""The operators, modules and optimizer steps of all threads, nested."""

import re
from collections.abc import Callable
from dataclasses import replace
from enum import IntFlag, auto
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from janusmon.analysis.common.columns import groups, named
from janusmon.analysis.common.model_view import KernelClass
from janusmon.analysis.device.launches import Submitted
from janusmon.analysis.device.operators_as_work import DATA_LOADING
from janusmon.analysis.host.stacks import PROFILER_STEP, SpanTree
from janusmon.analysis.operators.arithmetic import has_flops
from janusmon.analysis.operators.classes import converts_layout, kernel_class, operator_class
from janusmon.model.catalog import Catalog
from janusmon.model.events import (
    RANGES,
    Events,
    Ints,
    Kind,
    Mask,
    kind_bits,
    looked_up,
    stable_order,
)

MODULE_FRAME = "nn.Module: "
NODE_WRAPPER = "autograd::engine::evaluate_function: "
_Code = TypeVar("_Code", np.int16, np.int64)


class Role(IntFlag):
    MODULE = auto()
    NODE = auto()  # of autograd's backward pass
    OPTIMIZER = auto()
    LOADING = auto()
    COMPILED = auto()
    LOSS = auto()
    FLOPS = auto()
    LAYER = auto()  # an operator that only a forward pass calls
    MATH_ATTENTION = auto()


_ROLES = {
    Role.NODE: rf"^{NODE_WRAPPER}|^[\w:]+Backward\d*$|^torch::autograd::AccumulateGrad",
    Role.OPTIMIZER: r"^Optimizer\.step#",
    Role.LOADING: DATA_LOADING.pattern,
    Role.COMPILED: r"Compiled(?:Function|FxGraph| Region)",
    Role.LOSS: r"^aten::\w*(?:_loss|cross_entropy)",
    Role.LAYER: r"^aten::(?:linear|conv(?:_transpose)?\dd|scaled_dot_product_attention"
    r"|(?:layer|batch|group|rms)_norm)$",
    Role.MATH_ATTENTION: r"^aten::_scaled_dot_product_attention_math",
}


@lru_cache(maxsize=1 << 14)
def _roles(name: str) -> int:
    found = sum(role for role, pattern in _ROLES.items() if re.search(pattern, name))
    return found | Role.FLOPS * has_flops(name)


class Forest:
    """Each span comes after those that hold it.

    A column about spans has one more entry, at -1, for what lies outside them all.
    """

    def __init__(self, events: Events, catalog: Catalog, longest_ns: int | None = None) -> None:
        self.catalog = catalog
        spans = _after_closures(_chosen(events, catalog), catalog)
        if longest_ns is not None:
            spans = spans[spans.duration_ns <= longest_ns]
        self._trees: dict[int, tuple[int, SpanTree]] = {}
        self._enclosing: dict[Role, Ints] = {}
        parents, count = [], 0
        for lane, rows in groups(spans.lane):
            tree = SpanTree(spans[count : count + len(rows)])
            self._trees[lane] = count, tree
            parents.append(np.where(tree.parent < 0, -1, tree.parent + count))
            count += len(rows)
        outside = Events.of([0])
        self.spans = Events.concat([*(tree.spans for _, tree in self._trees.values()), outside])
        for first, tree in self._trees.values():  # so that the spans are held once
            tree.spans = self.spans[first : first + len(tree.spans)]
        self.parent: Ints = np.concatenate([*parents, [-1]])
        self._roles = self.by_name(_roles).astype(np.int16)
        self._roles |= (self.spans.aux > 0) * np.int16(Role.NODE)
        self._roles[_is_module(self.spans, catalog)] = Role.MODULE

    def __len__(self) -> int:
        return len(self.parent)

    def by_name(self, value: Callable[[str], int]) -> Ints:
        return looked_up(self.spans.name, lambda name: value(self.catalog.names[name]))

    def has(self, roles: Role) -> Mask:
        found: Mask = self._roles & int(roles) != 0
        return found

    def within(self, roles: Role) -> Mask:
        """Which spans have one of these roles, or lie in one that has."""
        found: Mask = self._inherited_roles & int(roles) != 0
        return found

    @cached_property
    def _inherited_roles(self) -> NDArray[np.int16]:
        return self._inherited(self._roles, np.bitwise_or)

    def _inherited(self, values: NDArray[_Code], join: np.ufunc) -> NDArray[_Code]:
        above = np.where(self.parent < 0, np.arange(len(self)), self.parent)
        values = values.copy()
        join(values, values.take(above), out=values)
        while not np.array_equal(further := above.take(above), above):
            join(values, values.take(further), out=values)
            above = further
        return values

    def enclosing(self, role: Role) -> Ints:
        """The innermost span with a role that each is or lies in, or -1."""
        if role not in self._enclosing:
            self._enclosing[role] = self.nearest(self.has(role))
        return self._enclosing[role]

    def nearest(self, chosen: Mask) -> Ints:
        """The same, of any chosen spans."""
        if not chosen.any():
            return np.full(len(self), -1)
        found = np.where(chosen, np.arange(len(self)), self.parent)
        found[-1] = -1
        while not np.array_equal(further := found.take(found), found):
            found = further
        return found

    def above(self, rows: Ints) -> Mask:
        """These spans, and all that hold them."""
        found = np.zeros(len(self), dtype=np.bool_)
        while len(rows := rows[~found[rows] & (rows >= 0)]):
            found[rows] = True
            rows = self.parent[rows]
        return found

    def launching(self, submitted: Submitted) -> Ints:
        """The innermost span around each launch, or -1."""
        found = np.full(len(submitted), -1, dtype=np.int64)
        for lane, rows in groups(submitted.lane):
            if lane in self._trees:
                first, tree = self._trees[lane]
                inner = tree.innermost(submitted.start_ns[rows])
                found[rows] = np.where(inner < 0, -1, inner + first)
        return found

    @cached_property
    def classes(self) -> Ints:
        own = self.by_name(lambda name: operator_class(name).code)
        return self._inherited(
            np.where(self.has(Role.MODULE), KernelClass.OTHER.code, own), np.minimum
        )

    def kernel_classes(self, kernels: Events, spans: Ints) -> tuple[Ints, Mask]:
        """The class of each kernel, launched in these spans, and where only its name says."""
        names = self.catalog.names
        found = looked_up(kernels.name, lambda name: kernel_class(names[name]).code)
        theirs = self.classes[spans]
        by_name = theirs == KernelClass.OTHER.code
        converts = named(self.catalog, kernels.name, converts_layout)
        stands = by_name | converts | self.catalog.collectives().take(kernels.name)
        return np.where(stands, found, theirs), by_name

    @cached_property
    def calls(self) -> Ints:
        """The operator whose inputs describe each span's work: that with FLOPs, or else itself."""
        counts, names = self.has(Role.FLOPS), self.spans.name
        # Autocast and tensor subclasses call an operator again, with the inputs that it really has.
        outer = self.enclosing(Role.FLOPS)[self.parent]
        counts[outer[counts & (outer >= 0) & (names[outer] == names)]] = False
        counts &= self.nearest(counts)[self.parent] < 0
        found = self.nearest(counts)
        own = np.where(self.spans.is_kind(Kind.OP), np.arange(len(self)), -1)
        return np.where(found < 0, own, found)

    @cached_property
    def computes(self) -> Mask:
        """Which spans stand in for kernels, in a process that has none."""
        found = self.spans.is_kind(Kind.OP) | self.has(Role.OPTIMIZER | Role.COMPILED)
        found &= ~self.within(Role.LOADING) & (self.classes != KernelClass.COMMUNICATION.code)
        return found

    def self_ns(self, duration_ns: Ints) -> Ints:
        found = duration_ns.copy()
        np.subtract.at(found, self.parent, duration_ns)
        return found.clip(min=0)


def _is_module(spans: Events, catalog: Catalog) -> Mask:
    found = spans.is_kind(Kind.RANGE)
    found[found] = looked_up(spans.attrs[found], lambda at: "module" in catalog.attrs[at]) > 0
    return found | spans.is_kind(Kind.FRAME)


@lru_cache(maxsize=1 << 14)
def _wanted_kinds(name: str) -> int:
    wanted = {
        Kind.FRAME: name.startswith(MODULE_FRAME),
        Kind.RANGE: _roles(name) & (Role.OPTIMIZER | Role.LOADING | Role.COMPILED),
        Kind.OP: not PROFILER_STEP.match(name),
    }
    return kind_bits(kind for kind, is_wanted in wanted.items() if is_wanted)


def _chosen(events: Events, catalog: Catalog) -> Events:
    """Lane by lane."""
    rows = np.flatnonzero(events.is_kind(*RANGES, Kind.FRAME))
    kinds = looked_up(events.name.take(rows), lambda at: _wanted_kinds(catalog.names[at]))
    modules = events.is_kind(Kind.RANGE) & _is_module(events, catalog)
    rows = rows[(kinds >> events.kind.take(rows) & 1 > 0) | modules.take(rows)]
    return events[rows.take(stable_order(events.lane.take(rows)))]


def _after_closures(spans: Events, catalog: Catalog) -> Events:
    """Lightning and LBFGS run whole passes inside `Optimizer.step`, whose own work comes after."""
    roles = looked_up(spans.name, lambda name: _roles(catalog.names[name]))
    steps = np.flatnonzero(roles & int(Role.OPTIMIZER) != 0)
    if not len(steps):
        return spans
    start_ns, sources = spans.start_ns.copy(), catalog.lane_sources().take(spans.lane)
    for source, rows in groups(sources[steps]):
        nodes = (roles & int(Role.NODE) != 0) & (sources == source)
        ends_ns, own = np.append(-(1 << 62), np.sort(spans.end_ns.compress(nodes))), steps[rows]
        last_ns = ends_ns[np.searchsorted(ends_ns, spans.end_ns[own]) - 1]
        start_ns[own] = np.maximum(start_ns[own], last_ns)
    return replace(spans, start_ns=start_ns)
