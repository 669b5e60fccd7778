"""Runs the small transformer that several benchmarks time, by itself or as twins.

Two seconds of one process differ by more than janus costs. So forked twins share a core, where the
kernel switches between them every few milliseconds and the machine's moods touch them alike.
"""

import subprocess

from benchmarks.support.building import ROOT

PYTHON = ROOT / ".deps/torch/bin/python"
# Otherwise glibc returns the tensors' pages on some steps and not others, which adds up to a tenth.
_STEADY_HEAP = f"MALLOC_TRIM_THRESHOLD_={1 << 30}", f"MALLOC_MMAP_THRESHOLD_={1 << 25}"
WARM_UP = 2  # steps


def command(program: str) -> list[str]:
    return ["env", *_STEADY_HEAP, str(PYTHON), str(ROOT / "benchmarks/programs" / program)]


class Twins(subprocess.Popen[bytes]):
    """Talks to programs/twins.py."""

    def __init__(self, command: list[str], stderr: int | None = None) -> None:
        super().__init__(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr)

    def ask(self, line: str) -> list[int]:
        assert self.stdin and self.stdout
        self.stdin.write(f"{line}\n".encode())
        return [*map(int, self.stdout.readline().split())]

    def steps(self, count: int) -> list[tuple[int, ...]]:
        """Each twin's times, after some steps that are not timed."""
        return [*zip(*[self.ask("step") for _ in range(WARM_UP + count)][WARM_UP:], strict=True)]
