"""What a host thread was doing, in the few words that choose the advice."""

import re
from functools import lru_cache

import numpy as np

from janusmon.analysis.common.columns import named
from janusmon.analysis.common.results import HostCause
from janusmon.model.catalog import Catalog
from janusmon.model.entities import Attributes
from janusmon.model.events import RANGES, Events, Ids, Ints, Mask, looked_up

OPTIMIZER_MARK = "optimizer step"
"""The name of the step marks that the agent infers."""


# What frameworks and people call these things, for ranges that do not say what they are. Activation
# checkpointing, autograd's evaluate_function and a compiled region are ordinary work, so each
# pattern must match from the start of a name or of its last part.
_PART = r"(?:^|[\]./:#]) ?"
_END = r"(?:[ _#:-]*(?:step|epoch)?[ _#-]*\d+)?$"
_NAMES = {
    cause: re.compile(pattern, re.IGNORECASE)
    for cause, pattern in {
        HostCause.CHECKPOINT: (
            rf"^(?:checkpoint(?:ing)?|ckpt|torch\.save){_END}"
            rf"|{_PART}_?(?:(?:save|write|dump)[ _-]?(?:checkpoint|ckpt|model|state|pretrained)"
            rf"|(?:checkpoint|ckpt)[ _.-]?(?:save|write)){_END}"
        ),
        HostCause.COMPILATION: (
            r"\(dynamo_timed\)$|^(?:torch|triton|jax)\.compile\b"
            rf"|^(?:re|jit[ _]|xla[ _]?|backend_)?compil(?:e|ation){_END}"
            r"|^(?:nvrtcCompileProgram|cl(?:Build|Compile)Program)$"
        ),
        HostCause.EVALUATION: (
            rf"^(?:eval|evaluate|evaluation|validate|validation)(?:[ _]loop)?{_END}"
            rf"|{_PART}(?:validation_step|val_next)$"
        ),
        HostCause.GARBAGE_COLLECTION: (
            r"^(?:python[ _])?gc$|^gc[ ._]collect\b|^garbage[ _-]collect"
        ),
        HostCause.DATA_LOADING: (
            rf"DataLoader|DataPipe|Dataset|^(?:data[ _-]?load(?:ing)?|IteratorGetNext"
            rf"|(?:load|next|get|fetch)[ _-]?(?:data|batch)){_END}"
        ),
    }.items()
}
_BY_VALUE = {cause.value: cause for cause in HostCause}


@lru_cache(maxsize=1 << 14)
def cause_of_name(name: str) -> HostCause | None:
    return next((cause for cause, pattern in _NAMES.items() if pattern.search(name)), None)


def _stated(attrs: Attributes) -> HostCause | None:
    return _BY_VALUE.get(str(attrs.get("cause")))


def state_a_cause(attrs: Ids, catalog: Catalog) -> Mask:
    """By their attributes, which spans the agent made to name a pause."""
    return looked_up(attrs, lambda at: bool(_stated(catalog.attrs[at]))) > 0


def cause_spans(events: Events, catalog: Catalog) -> dict[HostCause, Events]:
    """The ranges of each cause that occurs, in HostCause's order. The agent's say their own."""
    rows = np.flatnonzero(events.is_kind(*RANGES))
    by_name = named(catalog, events.name.take(rows), cause_of_name)
    spans = events[rows[by_name | state_a_cause(events.attrs.take(rows), catalog)]]
    pairs, index = np.unique(spans.name.astype(np.int64) << 32 | spans.attrs, return_inverse=True)
    causes = [
        _stated(catalog.attrs[pair & 0xFFFFFFFF]) or cause_of_name(catalog.names[pair >> 32])
        for pair in pairs.tolist()
    ]
    return {
        cause: spans[np.array([each == cause for each in causes])[index]]
        for cause in HostCause
        if cause in causes
    }


def holding_up(
    events: Events, launching: Ints, trains: bool, catalog: Catalog
) -> dict[HostCause, Events]:
    """Of one process's cause spans, those that keep the `launching` threads from their work.

    A collection holds the interpreter's lock, and so stops them all. A server's main thread waits
    for input on behalf of its workers; in a program that trains, such a thread is a bystander.
    """
    found = {}
    for cause, spans in cause_spans(events, catalog).items():
        keep = np.isin(spans.lane, launching) | (cause == HostCause.GARBAGE_COLLECTION)
        if cause == HostCause.WAITING_FOR_INPUT and not trains:
            lanes = ((at, catalog.lanes[at]) for at in np.unique(spans.lane).tolist())
            main = [at for at, lane in lanes if lane.ident == catalog.sources[lane.source].pid]
            keep |= np.isin(spans.lane, main)
        if keep.any():
            found[cause] = spans[keep]
    return found
