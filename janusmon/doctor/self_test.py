"""Records a known workload on a device, as a user would, and compares what was captured."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from janusmon.backends.checks import SELF_TEST, Check, SelfTestDevice
from janusmon.backends.interpreter import own_python
from janusmon.backends.known_work import COPY_BYTES, KERNEL, LAUNCHES
from janusmon.backends.probing import ProbeFailed, ask
from janusmon.model.events import Direction, Flag, Kind
from janusmon.model.units import duration
from janusmon.recording.files import FileMedium
from janusmon.store.store import Store

_PATIENCE_S = 180
_CLOCK_SLACK_NS = 5_000_000


def self_test(target: SelfTestDevice) -> Check:
    where = f"{target.name} ({target.api})"
    with tempfile.TemporaryDirectory(prefix="janus") as folder:
        path = Path(folder, "self-test.janus")
        janus = [*own_python(), "-m", "janusmon", "run", "-o", str(path), "--"]
        command = [*janus, *own_python(), "-m", target.workload, str(target.number)]
        try:
            answer = ask(command, os.environ | target.environment, _PATIENCE_S)
        except ProbeFailed as failure:
            said = " ".join(failure.stderr.split())[:300]
            outcome = "did not finish" if failure.hung else f"failed: {said}"
            return Check(SELF_TEST, "problem", f"{where}: the workload {outcome}")
        store = Store()
        store.add(FileMedium.open(path))
        began_ns, ended_ns = json.loads(answer)
        if faults := list(_faults(store, target, began_ns, ended_ns)):
            warnings = " ".join(notice.text for notice in store.notices if notice.warning)
            return Check(SELF_TEST, "problem", f"{where}: {'; '.join(faults)}", warnings or None)
        events = store.events(kinds=[Kind.KERNEL, Kind.RANGE])
        what = "ranges" if target.api == "host" else "kernels and 2 copies"
        typical = duration(float(np.median(events.duration_ns)))
        return Check(SELF_TEST, "ok", f"{where}: {LAUNCHES} {what} captured, {typical} a launch")


def _faults(store: Store, target: SelfTestDevice, began_ns: int, ended_ns: int) -> Iterator[str]:
    events = store.events()
    kind = Kind.RANGE if target.api == "host" else Kind.KERNEL
    work = events[events.is_kind(kind) & (events.name == store.catalog.find_name(KERNEL))]
    if len(work) != LAUNCHES:
        yield f"{len(work)} of {LAUNCHES} {kind.noun}s captured"
    early = work.start_ns < began_ns - _CLOCK_SLACK_NS
    if (early | (work.end_ns > ended_ns + _CLOCK_SLACK_NS)).any():
        yield "their times disagree with the program's own clock"
    if kind == Kind.RANGE:
        return
    if not np.isin(work.corr, events.only(Kind.LAUNCH).corr).all():
        yield "some kernels have no launch call"
    copies = events.only(Kind.COPY)
    missing = [
        direction
        for direction in (Direction.HtoD, Direction.DtoH)
        if COPY_BYTES not in copies.value[copies.flags & Flag.DIRECTION == direction]
    ]
    names = [store.catalog.names[name] for name in events.only(Kind.KERNEL).name]
    if not target.copy_kernel or sum(target.copy_kernel in name for name in names) < len(missing):
        yield from (f"the {direction.name} copy is missing" for direction in missing)
