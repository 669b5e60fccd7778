"""The summary that ends a headless run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from janusmon.analysis.analyze import analyze
from janusmon.analysis.common.results import Diagnosis
from janusmon.analysis.diagnose import diagnose
from janusmon.analysis.totals.tracing_cost import tracing_share
from janusmon.model.events import Kind
from janusmon.model.facts import Notice
from janusmon.model.intervals import Window
from janusmon.model.units import duration
from janusmon.report.formats.text import summary
from janusmon.session.files import open_files
from janusmon.store.store import Store

_MAX_EVENTS = 20_000_000  # a few seconds' work, since the job's exit waits for it
_LEAST, _COSTLY = 0.001, 0.03


def closing_summary(recording: Path, already_said: Sequence[Notice]) -> str:
    store = open_files([recording]).store
    if window := _last_part(store):
        covered = f"Each total here covers the last {duration(window.duration_ns)}"
        store.notify(Notice(f"{covered}; `janus profile analyze` reads the whole run."))
    analysis = analyze(store, window)
    if window:  # the ledger has been filled for it anyway
        analysis = replace(analysis, diagnosis=diagnose(store))
    unsaid = tuple(notice for notice in analysis.notices if notice not in already_said)
    return summary(replace(analysis, notices=(*unsaid, *_own_cost(store, analysis.diagnosis))))


def _own_cost(store: Store, diagnosis: Diagnosis) -> Iterator[Notice]:
    if store.is_sampled or len(store.expired()) or not diagnosis.devices:
        return
    share = tracing_share(store, diagnosis.window)
    text = f"Tracing slowed the program by an estimated {share:.1%}."
    if store.totals(diagnosis.window).where(Kind.KERNEL).count:
        text = (
            f"Tracing added to the host's work, by an estimated {share:.1%} of the run's time. "
            "The program loses little of that while its device stays busy, but can lose several "
            "times as much while the device waits for launches."
        )
    if share > _COSTLY:
        text += " To pay less, trace only some steps with --max-overhead=1%."
    yield Notice(text if share >= _LEAST else f"Tracing cost an estimated {_LEAST:.1%} or less.")


def _last_part(store: Store) -> Window | None:
    """None if the whole run is short enough."""
    extent = store.extent()
    if extent is None or store.estimate() <= _MAX_EVENTS:
        return None
    halves = store.slices(extent, _MAX_EVENTS // 2)[-2:]
    return Window(halves[0].start_ns, extent.end_ns + 1)
