"""Runs the samplers of gauges, each on its own thread, since any of them may block."""

import queue
import threading
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from janusmon.backends.protocol import GaugeSample, Sampler
from janusmon.model.entities import Device, Lane, LaneKind, Source
from janusmon.model.events import Events, Kind, sample_bits
from janusmon.model.facts import Notice
from janusmon.recording.writer import Writer

_CPU_SHARE = 0.003  # a sampler that would take more of a core than this is called less often
_MAX_PAUSE_S = 2.0
_PATIENCE = 10  # samples with no reading, after which a sampler is seldom asked


class Sampling:
    """Samplers are made on their threads too: starting a vendor's library can take seconds."""

    def __init__(
        self,
        makers: Sequence[Callable[[], Sampler]],
        pids: Callable[[], Sequence[int]],
        interval_ns: int,
    ) -> None:
        self._pids = pids
        self._interval_s = interval_ns / 1e9
        self._results: queue.SimpleQueue[tuple[int, list[GaugeSample]] | Notice] = (
            queue.SimpleQueue()
        )
        self._stopped = threading.Event()
        for make in makers:
            threading.Thread(target=self._run, args=[make], name="sampler", daemon=True).start()

    def _run(self, make: Callable[[], Sampler]) -> None:
        try:
            sampler, told, pause_s, fruitless = make(), 0, 0.0, 0
            while not self._stopped.wait(pause_s):
                began_s, began_cpu_s = time.monotonic(), time.thread_time()
                readings = sampler.sample(self._pids())
                self._results.put((time.monotonic_ns(), readings))
                fruitless = 0 if readings else fruitless + 1
                for notice in sampler.notices[told:]:
                    self._results.put(notice)
                    told += 1
                thrifty_s = min((time.thread_time() - began_cpu_s) / _CPU_SHARE, _MAX_PAUSE_S)
                if fruitless > _PATIENCE:
                    thrifty_s = _MAX_PAUSE_S
                pause_s = max(self._interval_s, thrifty_s) - (time.monotonic() - began_s)
        except Exception as error:
            self._results.put(Notice(f"Some gauges have stopped: {error!r}", warning=True))

    def stop(self) -> None:
        self._stopped.set()

    def record(self, writer: Writer, source: Source) -> None:
        """Add what has been sampled since the last call."""
        taken: list[tuple[int, GaugeSample]] = []
        while not self._results.empty():
            result = self._results.get()
            if isinstance(result, Notice):
                writer.notify(result)
            else:
                taken += [(result[0], reading) for reading in result[1]]
        if taken:
            writer.add(_gauges(taken, writer, source))


def _gauges(taken: list[tuple[int, GaugeSample]], writer: Writer, source: Source) -> Events:
    catalog = writer.catalog
    owner = catalog.source(source)
    devices = {id(reading.device): reading.device for _, reading in taken}
    lanes = {
        key: catalog.lane(Lane(owner, LaneKind.SAMPLES, None, _device(writer, device)))
        for key, device in devices.items()
    }
    return Events.of(
        [time_ns for time_ns, _ in taken],
        kind=Kind.GAUGE,
        lane=[lanes[id(reading.device)] for _, reading in taken],
        name=[catalog.name(reading.name) for _, reading in taken],
        value=sample_bits([reading.value for _, reading in taken]),
    )


def _device(writer: Writer, device: Device | None) -> int | None:
    """A device keeps what the program calls it, which need not be what the sampler does."""
    if device is None:
        return None
    for known in writer.catalog.devices:
        if known.key == device.key:
            name, api = known.name or device.name, known.api or device.api
            device = replace(device, index=None, name=name, api=api)
    return writer.catalog.device(device)
