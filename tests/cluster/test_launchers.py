"""Real jobs under torchrun and mpirun, which talk over loopback and files only."""

import socket
import subprocess
import sys

import pytest

from janusmon.session.files import open_files
from tests.support.commands import JANUS, analyze, dependency, janus, need


@pytest.fixture
def torchrun(programs, tmp_path, monkeypatch):
    """The words that start two ranks of the job, with `wrapper` around each."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1")
    binaries = dependency("torch") / "bin"

    def words(*options, wrapper=()):
        meeting = f"--rdzv-endpoint={tmp_path}/meeting", "--rdzv-conf=store_type=file"
        launcher = binaries / "torchrun", "--nproc-per-node=2", "--rdzv-backend=c10d", *meeting
        job = binaries / "python", programs / "ddp.py", tmp_path / "store", *options
        return [*launcher, "--local-addr=127.0.0.1", "--no-python", *wrapper, *job]

    return words


def notices(path):
    return " ".join(notice.text for notice in open_files([path]).store.notices)


def stragglers(path):
    return [each["summary"] for each in analyze(path)["findings"] if each["rule"] == "straggler"]


def test_a_slowed_rank_is_named_from_a_file_for_each_rank(torchrun, tmp_path):
    wrapper = [*JANUS, "run", "-o", tmp_path / "run/%h-%r.janus"]
    subprocess.run(torchrun("--slow=1", wrapper=wrapper), check=True, capture_output=True)
    names = sorted(path.name for path in (tmp_path / "run").iterdir())
    assert names == [f"{socket.gethostname()}-{rank}.janus" for rank in (0, 1)]
    [summary] = stragglers(tmp_path / "run")
    assert "rank 1" in summary.lower()
    assert "line up exactly" in notices(tmp_path / "run")


def test_no_rank_is_blamed_in_an_even_job(torchrun, tmp_path):
    janus("run", "-o", tmp_path / "run.janus", *torchrun())
    store = open_files([tmp_path / "run.janus"]).store
    assert {source.rank for source in store.catalog.sources} >= {0, 1}
    assert stragglers(tmp_path / "run.janus") == []
    assert "ended early" not in notices(tmp_path / "run.janus")


def test_killing_a_rank_leaves_a_run_that_says_which_ended_early(torchrun, tmp_path):
    result = janus("run", "-o", tmp_path / "run.janus", *torchrun("--kill=1"), status=1)
    assert "Rank 1 ended early after 10 steps" in " ".join(result.stderr.split())
    report = janus("profile", "analyze", tmp_path / "run.janus").stdout
    assert "Rank 1 ended early" in " ".join(report.split())
    assert any(each["name"].startswith("aten::") for each in analyze(tmp_path)["ranges"])


def test_mpirun_gives_a_file_for_each_rank_that_reads_as_one_run(programs, tmp_path):
    # mpirun listens on every interface whatever it is told, so it gets a network of its own.
    isolated = [need("unshare"), "--net", "--map-root-user"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("network namespaces are not allowed here")
    isolated += ["sh", "-c", f'{need("ip")} link set lo up && exec "$@"', "sh"]
    launcher = [*isolated, need("mpirun"), "-np", "3", "--oversubscribe", "--allow-run-as-root"]
    wrapper = [*JANUS, "run", "-o", tmp_path / "run/%h-%r.janus"]
    job = [sys.executable, programs / "paced.py"]
    subprocess.run([*launcher, *wrapper, *job], check=True, capture_output=True)
    assert len(list((tmp_path / "run").iterdir())) == 3
    report = analyze(tmp_path / "run")
    assert sorted(stream["rank"] for stream in report["streams"]) == [0, 1, 2]
    assert [(each["name"], each["count"]) for each in report["kernels"]] == [("solve", 30)]
    assert report["quality"]["complete"]


def test_no_rank_is_blamed_when_one_signal_ends_them_all(tmp_path):
    # The ranks hold different amounts of memory, so their teardowns end far apart.
    job = """if True:
    import os, signal, subprocess, sys, time
    rank = "import janusmon, os, time; janusmon.step(); "
    rank += "held = b'x' * (int(os.environ['RANK']) << 30); print(flush=True); time.sleep(60)"
    ranks = []
    for number in "01":
        ranks.append(subprocess.Popen(
            [sys.executable, "-c", rank], env=os.environ | {"RANK": number},
            stdout=subprocess.PIPE, process_group=ranks[0].pid if ranks else 0))
        ranks[-1].stdout.readline()
    time.sleep(0.5)
    os.killpg(ranks[0].pid, signal.SIGTERM)
    [each.wait() for each in ranks]
    """
    janus("run", "-o", tmp_path / "run.janus", sys.executable, "-c", job)
    assert analyze(tmp_path)["notices"] == []
