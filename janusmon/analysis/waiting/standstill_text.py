"""A standstill in words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from janusmon.analysis.common.labels import brief
from janusmon.analysis.waiting.standstills import Holdup, Standstill
from janusmon.model.group_calls import RankCall
from janusmon.model.units import duration

_LISTED = 4
_SPANS = 8


def ranks_named(ranks: Iterable[int]) -> str:
    """Such as `ranks 0, 2 and 4-63`."""
    ordered = sorted(set(ranks))
    spans: list[list[int]] = []
    for rank in ordered:
        if spans and rank == spans[-1][-1] + 1:
            spans[-1].append(rank)
        else:
            spans.append([rank])
    words = [
        word
        for span in spans[:_SPANS]
        for word in ([f"{span[0]}-{span[-1]}"] if len(span) > 2 else map(str, span))
    ]
    if rest := sum(map(len, spans[_SPANS:])):
        words.append(f"{rest:,} more")
    listed = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    return f"rank {listed}" if len(ordered) == 1 else f"ranks {listed}"


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _what(each: Standstill) -> str:
    call, group = each.call, f"group {brief(each.group)}"
    if call.sequence is None:
        return f"a {brief(call.operation)} of rank {call.rank} in {group}"
    return f"{brief(call.operation)} #{call.sequence} of {group}"


def _as_made(call: RankCall) -> str:
    size = f" of {call.size_bytes:,} bytes" if call.size_bytes else ""
    return brief(call.operation) + size + (f" ({brief(call.dtype)})" if size and call.dtype else "")


def summary(found: Holdup, is_hang: bool = True) -> str:
    root, waited_ns = found.root, found.root.waited_ns
    if found.cycle:
        ranks = ranks_named(call.rank for each in found.cycle for call in each.inside)
        verb = "wait" if is_hang else "seem to be waiting"
        return (
            f"{_capital(ranks)} {verb} for each other, in calls that they made in different orders"
        )
    if root.odd:
        odd = next(each for each in root.inside if each.rank in root.odd)
        return (
            f"{_capital(ranks_named(root.odd))} called {_as_made(odd)} where the others of group "
            f"{brief(root.group)} called {_as_made(root.call)}"
        )
    if root.mismatched:
        return (
            f"The ranks of group {brief(root.group)} disagree on collective #{root.call.sequence}"
        )
    waited = "" if waited_ns is None else f" for {duration(waited_ns)}"
    if found.culprits:
        verb = "never entered" if is_hang else "has yet to enter"
        verb = "came too late for" if set(found.culprits) <= set(root.late) else verb
        verb = verb if len(found.culprits) == 1 else verb.replace("has", "have")
        where = f"the other end of {_what(root)}" if root.call.sequence is None else _what(root)
        held = waited and f", which {'waited' if root.ended else 'has been waiting'}{waited}"
        return f"{_capital(ranks_named(found.culprits))} {verb} {where}{held}"
    state = "stuck" if is_hang else "waiting for other ranks"
    silent = f", with no word of {ranks_named(root.unknown)}" if root.unknown else ""
    return f"{_what(root)} {'was' if root.ended else 'has been'} {state}{waited}{silent}"


def sentences(found: Holdup) -> Iterator[str]:
    every = [*(found.cycle or [found.root]), *found.others]
    for each in every[:_LISTED]:
        yield " ".join(_about(each))
    if len(every) > _LISTED:
        yield f"{len(every) - _LISTED:,} more stand still."


def _about(each: Standstill) -> Iterator[str]:
    call = each.call
    if each.mismatched:
        ways = defaultdict(list)
        for made in each.inside:
            ways[_as_made(made)].append(made.rank)
        listed = (f"{way} on {ranks_named(ranks)}" for way, ranks in list(ways.items())[:_LISTED])
        yield f"Collective #{call.sequence} of group {brief(each.group)} is {'; '.join(listed)}."
    else:
        size = f" ({call.size_bytes:,} bytes)" if call.size_bytes else ""
        where = f", from {brief(call.line)}" if call.line else ""
        ranks = _capital(ranks_named(made.rank for made in each.inside))
        what = _what(each).replace(f" of rank {call.rank} in", " in")
        yield f"{ranks} entered {what}{size}{where}."
    if each.absent:
        late = _capital(ranks_named(each.absent))
        yield f"{late} did not{' answer it' if call.sequence is None else ''}."
    if each.late:
        yield f"It had timed out when {ranks_named(each.late)} came."
    if each.queued:
        yield f"On {ranks_named(each.queued)} it came after an unfinished call of another group."
    if each.unknown:
        yield f"Whether {ranks_named(each.unknown)} did is not known."


def advice(found: Holdup) -> str:
    root = found.root
    if found.cycle:
        return "Make every rank call the collectives of different groups in the same order."
    if root.mismatched:
        return (
            "Every rank of a group must make the same calls, with the same sizes and types, in the "
            "same order. Look for a branch or a shape that depends on the rank or on its data. "
            "TORCH_DISTRIBUTED_DEBUG=DETAIL checks each call."
        )
    if found.culprits:
        return (
            f"Look on {ranks_named(found.culprits)} for a branch that skips the call, a shorter "
            "dataset, or work that outlasts the group's timeout."
        )
    if root.unknown:
        return f"Look at the log and the host of {ranks_named(root.unknown)}."
    return (
        "No rank is known to be missing, so look at the network and the devices. With NCCL, "
        "NCCL_DEBUG=INFO and `ncclras` say more. RCCL takes the same variable, and oneCCL takes "
        "CCL_LOG_LEVEL=info."
    )
