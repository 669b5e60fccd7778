"""Small traces written by hand, and what a store made of them."""

import json

from janusmon.importers.target import Options
from janusmon.session.files import open_files


def read(path, content=None, **options):
    """The store of a file, which is first written if `content` is given."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return open_files([path], Options(**options)).store


def span(name, ts, dur, pid=1, tid=1, cat=None, **args):
    event = {"ph": "X", "name": name, "ts": ts, "dur": dur, "pid": pid, "tid": tid, "args": args}
    return event | ({"cat": cat} if cat else {})


def kernel(name, ts, dur, stream=7, **args):
    return span(name, ts, dur, 0, stream, "kernel", device=0, stream=stream, **args)


def label(name, pid, tid=None):
    what = "process_name" if tid is None else "thread_name"
    return {"ph": "M", "name": what, "pid": pid, "tid": tid or 0, "args": {"name": name}}


def timeline(store, *kinds):
    """The name, start and end of each event, in order."""
    rows = store.events(kinds=kinds or None).rows()
    found = [(store.catalog.names[row.name], row.start_ns, row.end_ns) for row in rows]
    return sorted(found, key=lambda each: (each[1], each[0], each[2]))


def only(store, kind):
    (row,) = store.events(kinds=[kind]).rows()
    return row


def spelled_out(store, events=None):
    """Every event with its ids replaced by what they stand for, to compare across stores."""
    catalog, lanes = store.catalog, []
    for lane in catalog.lanes:
        source = catalog.sources[lane.source]
        device = lane.device is not None and catalog.devices[lane.device]
        of_device = device and (device.index, device.name, device.api, device.properties)
        where = source.host, source.pid, source.rank, source.name, of_device
        lanes.append(json.dumps([lane.kind, lane.ident, lane.name, where], sort_keys=True))
    attrs = [json.dumps(each, sort_keys=True) for each in catalog.attrs]
    rows = (store.events() if events is None else events).rows()
    return sorted(
        (*row[:3], lanes[row.lane], catalog.names[row.name], row.flags, attrs[row.attrs], *row[7:])
        for row in rows
    )
