"""`janus profile steps`, as a user runs it."""

import csv
import io
import json
import subprocess

import numpy as np
import pytest

from tests.support.commands import JANUS, janus
from tests.support.programs import MS
from tests.support.training import Training

RUN = Training(1000, ranks=2).pause("torch.save", range(99, 1000, 100), 300 * MS, rank=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranks")
    for rank in range(2):
        RUN.record(rank, path / f"{1 - rank}.janus")
    return path


def test_every_format_has_the_same_row_for_each_rank_and_step(folder, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    document = json.loads(janus("profile", "steps", folder, "--format=json").stdout)
    rows = document["steps"]
    assert document["schema"] == 1
    assert [(x["rank"], x["step"]) for x in rows] == [(r, n) for r in (0, 1) for n in range(1000)]
    assert [row["duration_ns"] for row in rows[1:1000]] == np.diff(RUN.edges_ns)[1:].tolist()
    saving, waiting = rows[1099], rows[99]
    assert (saving["cause"], saving["cause_ns"]) == ("checkpoint", 300 * MS)
    assert (waiting["cause"], waiting["exposed_comm_ns"]) == (None, 302 * MS)
    janus("profile", "steps", folder, "-o", tmp_path / "steps.parquet")
    assert parquet.read_table(tmp_path / "steps.parquet").to_pylist() == rows
    table = csv.DictReader(io.StringIO(janus("profile", "steps", folder, "--format=csv").stdout))
    assert list(table) == [{k: "" if x is None else str(x) for k, x in y.items()} for y in rows]


def test_the_text_of_a_long_run_is_short_and_names_its_stalls(folder):
    text = janus("profile", "steps", folder).stdout
    assert len(text.splitlines()) < 80
    assert "Every 100th step loses 300 ms to saving a checkpoint" in text
    assert text.count("saving a checkpoint (torch.save) on rank 1") == 11
    marks, band = text.partition("┌ saving a checkpoint\n")[2].splitlines()[:2]
    assert marks.count("A") == 10
    assert [at for at, glyph in enumerate(band) if glyph in "▇█"] == [
        at for at, letter in enumerate(marks) if letter == "A"
    ]


def test_a_reader_that_stops_early_is_no_error(folder):
    command = [*JANUS, "profile", "steps", folder, "--format=csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_it_writes_over_nothing(tmp_path):
    Training(10).record(path=tmp_path / "run.janus")
    (tmp_path / "steps.parquet").touch()
    for output in (["steps.parquet"], ["run.janus", "--force"]):
        result = janus(
            "profile", "steps", "run.janus", "--format=csv", "-o", *output, status=2, cwd=tmp_path
        )
        assert output[0] in result.stderr
