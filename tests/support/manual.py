"""The manual's `console` blocks: commands after `$ `, and what they print, with `...` for a cut."""

import os
import re
import shutil
import subprocess
import sys
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.commands import ROOT, dependency

SAMPLES = ROOT / "examples/manual"
_FIGURE = re.compile(r"[-+<>]?\d[\d.,]*(?: ?(?:[nµm]?s|[kMG]?B(?:/s)?)\b)?")


class Example(NamedTuple):
    command: str
    shown: str

    @property
    def excerpts(self):
        return [each for each in re.split(r"(?m)^ *\.\.\.\n", self.shown) if each.strip()]

    @property
    def repeats_exactly(self):
        """It reads one of the samples, and so measures nothing anew."""
        reads = self.command.startswith(("janus profile ", "janus debug "))
        return reads and any((SAMPLES / word).exists() for word in re.split("[ =]", self.command))

    def is_shown_by(self, printed):
        def plain(text):
            return " ".join((text if self.repeats_exactly else _FIGURE.sub("0", text)).split())

        pattern = ".*?".join(re.escape(plain(each)) for each in self.excerpts)
        return re.search(pattern, plain(printed)) is not None

    def renewed(self, printed):
        """With each excerpt replaced by as many lines of the output, those most like it."""
        lines, shown = printed.splitlines(keepends=True), self.shown
        for old in self.excerpts:
            size = old.count("\n")
            parts = ("".join(lines[at : at + size]) for at in range(len(lines)))
            new = max(parts, key=lambda part: SequenceMatcher(None, old, part, False).ratio())
            shown = shown.replace(old, new, 1)
        return Example(self.command, shown)

    def __str__(self):
        return f"$ {self.command}\n{self.shown}"


def examples_in(page):
    blocks = re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL)
    parts = [part for block in blocks for part in re.split(r"(?m)^\$ ", block)[1:]]
    return [Example(*part.split("\n", 1)) for part in parts]


def shell(script, folder, program="sh", first_on_path=()):
    path = [*first_on_path, Path(sys.executable).parent, os.environ["PATH"]]
    # Parallel tests inherit a width, at which reports would drop columns that the manual shows.
    inherited = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    return subprocess.run(
        [program, "-c", script],
        cwd=folder,
        env=inherited | {"PATH": ":".join(map(str, path)), "LC_ALL": "C.UTF-8"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def run_examples(examples, folder):
    """Each with what it printed, in a copy of the samples. One may fail only before `echo $?`."""
    shutil.copytree(SAMPLES, folder, dirs_exist_ok=True)
    status = 0
    for example, following in zip(examples, [*examples[1:], None], strict=False):
        if "parquet" in example.command:
            pytest.importorskip("pyarrow")
        needs_torch = re.search(r"\b(model|job)\.py", example.command)
        torch = [dependency("torch") / "bin"] if needs_torch else []
        result = shell(f"(exit {status}); {example.command}", folder, first_on_path=torch)
        status = result.returncode
        assert status == 0 or (following and following.command == "echo $?"), result.stdout
        yield example, result.stdout
