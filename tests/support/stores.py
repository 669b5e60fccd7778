"""Plain views of a store, for assertions."""

from collections import Counter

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
    """How often each name occurs among events of these kinds; ranges by default."""
    events = store.events(kinds=kinds or [Kind.RANGE])
    return Counter(store.catalog.names[name] for name in events.name.tolist())


def notices(store):
    return "\n".join(notice.text for notice in store.notices)
