"""Calls that fail, and the errors that end all device work."""

from janusmon.model.events import Kind
from janusmon.session.files import open_files
from tests.cuda.machine import names_of, open_work, warnings
from tests.support.commands import analyze

ILLEGAL_ADDRESS = "fails=700"


def attributes(store, kind):
    return [store.catalog.attrs[at] for at in store.events().only(kind).by_start().attrs]


def test_a_failed_call_has_its_code_and_an_ordinary_one_is_not_fatal(machine):
    store, _ = machine.run("kernel fails=9 name=k", "sync stream=13 fails=900", "sync stream=13")
    assert attributes(store, Kind.LAUNCH) == [{"error": 9}]
    assert attributes(store, Kind.SYNC) == [{"stream": 13, "error": 900}, {"stream": 13}]
    assert not attributes(store, Kind.MARK)


def test_an_illegal_address_is_an_error_and_no_hang(machine):
    with machine.start() as running:
        running.do("kernel name=good", "sync", "kernel endless=1 name=_Z3badPi")
        running.until(lambda: open_work(running.store))
        running.do(f"sync {ILLEGAL_ADDRESS}", "kernel name=refused", "sync")
        running.until(lambda: not open_work(running.store))
        assert running.end() == 0
    store = open_files([machine.recording]).store
    [mark] = store.events().only(Kind.MARK).rows()
    assert store.catalog.names[mark.name] == "cudaErrorIllegalAddress"
    assert mark.lane == store.events().only(Kind.SYNC).lane[0]
    assert store.catalog.attrs[mark.attrs] == {
        "device_error": "cudaErrorIllegalAddress",
        "error": 700,
        "call": "cudaStreamSynchronize",
        "pending": "_Z3badPi",
        "pending_count": 1,
    }
    assert not len(store.open_events())
    assert not warnings(store)
    findings = analyze(machine.recording)["findings"]
    assert findings[0]["rule"] == "device-error"
    assert "have finished is bad." in findings[0]["evidence"]
    assert "hang" not in [finding["rule"] for finding in findings]


def test_a_query_can_bring_the_error_and_the_newest_suspects_are_named(machine):
    launches = [f"kernel endless=1 name=k{number}" for number in range(6)]
    query = f"call api=cudaEventQuery_v3020 event=64 {ILLEGAL_ADDRESS}"
    store, _ = machine.run(*launches, "copy endless=1 kind=1", query, "_exit 0")
    [attrs] = attributes(store, Kind.MARK)
    assert (attrs["call"], attrs["pending_count"]) == ("cudaEventQuery", 7)
    assert attrs["pending"].splitlines() == ["k2", "k3", "k4", "k5", "Memcpy"]
    assert not names_of(store, store.events().only(Kind.CALL, Kind.SYNC))
