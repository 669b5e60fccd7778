"""`--prometheus` on a real run, scraped by a real Prometheus server over loopback."""

import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request

import psutil
import pytest

from tests.support.commands import ROOT, dependency, janus, wait_for

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(port, path):
    try:
        return DIRECT.open(f"http://127.0.0.1:{port}{path}", timeout=30).read().decode()
    except OSError:
        return ""


def listeners(port):
    sockets = psutil.net_connections("tcp")
    return [
        each.laddr.ip for each in sockets if each.status == "LISTEN" and each.laddr.port == port
    ]


def query(port, expression):
    answer = get(port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
    rows = json.loads(answer)["data"]["result"] if answer else []
    return [float(row["value"][1]) for row in rows]


def test_a_prometheus_server_scrapes_a_run(paced_run, tmp_path):
    pytest.importorskip("prometheus_client")
    tools = dependency("prometheus") / "usr/bin"
    ours, theirs = free_port(), free_port()
    job = {"job_name": "janus", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}
    settings = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    command = [tools / "prometheus", f"--web.listen-address=127.0.0.1:{theirs}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            with paced_run("--prometheus", str(ours)) as ten_steps:
                assert listeners(ours) == ["127.0.0.1"]
                for count in (10, 20):
                    ten_steps()
                    wait_for(lambda n=count: query(theirs, "janus_steps_total") == [n])
                assert query(theirs, 'janus_kernels_total{kernel="solve"}') == [20]
                assert query(theirs, "janus_kernel_seconds_total")[0] >= 20 * 0.005
                assert query(theirs, 'janus_transfer_bytes_total{direction="HtoD"}') == [20_000]
                assert query(theirs, 'janus_lost_events_total{reason="dropped"}') == [0]
                wait_for(lambda: any(query(theirs, 'janus_device_seconds_total{state="idle"}')))
                manual = (ROOT / "docs/many-machines.md").read_text()
                for example in re.findall(r"\? \| `(.+\[1m\].+)` \|", manual):
                    wait_for(lambda example=example: query(theirs, example))
                page = get(ours, "/metrics").encode()
                subprocess.run([tools / "promtool", "check", "metrics"], input=page, check=True)
        finally:
            server.terminate()
    wait_for(lambda: not listeners(ours))


@pytest.mark.parametrize("address", ["http", "127.0.0.1:", "70000", "-1", "９４６４", "taken"])
def test_a_bad_address_is_refused_before_the_program_starts(address, tmp_path):
    pytest.importorskip("prometheus_client")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = address.replace("taken", str(taken.getsockname()[1]))
        result = janus("run", f"--prometheus={address}", "touch", "ran", status=2, cwd=tmp_path)
    assert address in result.stderr
    assert result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []
