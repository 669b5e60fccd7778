"""Converts many traces to recordings side by side."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from janusmon.importers.formats import convert
from janusmon.importers.input import Input
from janusmon.importers.target import Options
from janusmon.importers.workers import forked
from janusmon.model.errors import JanusError
from janusmon.model.units import OnProgress
from janusmon.recording.files import FileMedium

_WORTH_BYTES = 1 << 18


def convert_all(
    paths: Sequence[Path], options: Options, on_progress: OnProgress
) -> dict[Path, FileMedium]:
    """Those that could be read; none, if they are quicker read in turn."""
    sizes = {path: path.stat().st_size for path in paths}
    total_bytes = sum(sizes.values())
    # The workers are of more use on the parts of a file that is most of the work.
    if total_bytes < _WORTH_BYTES or 4 * max(sizes.values()) > 3 * total_bytes:
        return {}
    outputs = {path: tempfile.TemporaryFile() for path in sizes}  # noqa: SIM115
    media = {path: FileMedium(output) for path, output in outputs.items()}

    def converts(path: Path) -> bool:
        try:
            with path.open("rb") as file:
                source = Input(path, file, lambda _: None)
                convert(source, outputs[path], replace(options, workers=1))
                outputs[path].flush()
        except (JanusError, OSError):
            return False
        return True

    found, done_bytes = {}, 0
    with forked(converts, min(options.workers, len(sizes))) as submit:
        for path, result in [(path, submit(path)) for path in sizes]:
            on_progress(done_bytes / total_bytes)
            if result.result():
                found[path] = media[path]
            done_bytes += sizes[path]
    return found
