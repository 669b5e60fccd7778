"""The arguments with which PyTorch's profiler describes a collective's kernel."""

from janusmon.importers.chrome.details import WorkArguments
from janusmon.importers.chrome.records import text
from janusmon.importers.collectives import size_bytes
from janusmon.importers.json_stream import decode
from janusmon.importers.target import ImportWriter
from janusmon.model.collectives import Operation, operation_named
from janusmon.model.events import Event, Int64, Kind


def describe_kernel(row: Event, args: WorkArguments, target: ImportWriter) -> None:
    """Adds a COLLECTIVE for a kernel that has them. The host's `record_param_comms` agree."""
    if row.kind != Kind.KERNEL or not row.corr or not row.start_ns <= row.end_ns != 0:
        return
    operation, members = operation_named(args.collective), _members(args.members)
    pairs = operation in (Operation.SEND, Operation.RECV)
    other = args.source if operation == Operation.RECV else args.destination
    peer = members.index(other) if other in members else args.peer
    elements = args.outputs if operation in (Operation.RECV, Operation.SCATTER) else args.inputs
    attrs = target.attributes(
        group=text(args.group) or None,
        group_size=args.group_size if args.group_size > 0 else None,
        members=members or None,
        peer=peer if pairs and peer >= 0 else None,
        dtype=args.dtype or None,
    )
    target.add_one(
        row._replace(
            kind=Kind.COLLECTIVE,
            name=target.catalog.name(operation.label),
            attrs=attrs,
            value=size_bytes(elements, args.dtype),
            aux=args.sequence + 1 if not pairs and 0 <= args.sequence < 1 << 62 else 0,
        )
    )


def _members(written: str) -> list[int]:
    """A long list is cut short with dots, and is then no JSON."""
    try:
        return decode(written.encode(errors="replace"), list[Int64])
    except ValueError:
        return []
