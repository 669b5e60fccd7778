"""Plain views of a store, for assertions."""

from collections import Counter

from janusmon.analysis.steps.filling import filled_ledger
from janusmon.model.events import Kind
from janusmon.store.store import Store


class MemoryMedium:
    def __init__(self, data):
        self.data = bytes(data)

    def size(self):
        return len(self.data)

    def read(self, offset, length):
        return self.data[offset : offset + length]


def store_of(data):
    store = Store()
    store.add(MemoryMedium(data))
    return store


def names(store, *kinds):
    """How often each name occurs among events of these kinds; ranges by default.

    Collections are left out. On a busy machine, any may last long enough to be recorded.
    """
    catalog, events = store.catalog, store.events(kinds=kinds or [Kind.RANGE])
    return Counter(
        catalog.names[name]
        for name, attrs in zip(events.name.tolist(), events.attrs.tolist(), strict=True)
        if catalog.attrs[attrs].get("cause") != "garbage-collection"
    )


def table(store):
    """Every column of every process's rows, as lists, and with no ids."""
    ledger, catalog, found = filled_ledger(store), store.catalog, {}
    for source in ledger.sources:
        rows, process = ledger.rows(source), catalog.sources[source].key
        found[process, None, "start_ns"] = rows.start_ns().tolist()
        for device in (None, *rows.devices):
            label = device if device is None or device < 0 else catalog.devices[device].key
            for name in rows.names(device):
                column = rows.column(name, device).tolist()
                named = name.startswith("name.")
                found[process, label, name] = [catalog.names[x] if named else x for x in column]
    return {key: column for key, column in found.items() if any(column)}


def notices(store):
    return "\n".join(notice.text for notice in store.notices)
