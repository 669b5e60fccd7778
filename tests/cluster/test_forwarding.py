"""`janus attach` through a socket that OpenSSH forwards. The server runs on a pipe, not a port."""

import shlex
import subprocess

from janusmon.capture.sockets import live_runs
from janusmon.model.events import Kind
from janusmon.session.live import LiveSession
from tests.support.commands import JANUS, dependency, need, wait_for


def ssh_command(folder):
    sshd = dependency("openssh-server") / "usr/sbin/sshd"
    for key in ("host", "user"):
        keygen = [need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
        subprocess.run(keygen, check=True)
    (folder / "known").write_text("node " + (folder / "host.pub").read_text())
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\n"
    )
    options = [
        "ProxyCommand=" + shlex.join([str(sshd), "-i", "-f", str(folder / "sshd_config")]),
        f"UserKnownHostsFile={folder}/known",
        f"IdentityFile={folder}/user",
        "IdentitiesOnly=yes",
        "IdentityAgent=none",
        "BatchMode=yes",
    ]
    return [need("ssh"), "-F", "none", *(f"-o{option}" for option in options)]


def test_attach_follows_a_run_through_a_forwarded_socket(paced_run, tmp_path, runtime_folder):
    ssh, forwarded = ssh_command(tmp_path), runtime_folder / "forwarded"
    tunnel = viewer = None
    try:
        with paced_run() as ten_steps:
            [remote] = live_runs()
            tunnel = subprocess.Popen([*ssh, "-N", "-L", f"{forwarded}:{remote}", "node"])
            wait_for(forwarded.exists)
            viewer = subprocess.Popen([*JANUS, "attach", forwarded], stderr=subprocess.PIPE)
            assert viewer.stderr.readline().startswith(b"janus: ")
            session = LiveSession(forwarded)
            ten_steps()
            wait_for(lambda: session.poll() or len(session.store.events(None, [Kind.KERNEL])) == 10)
            session.close()
        assert b"cannot" not in viewer.communicate(timeout=60)[1]
        assert viewer.returncode == 0
    finally:
        for process in filter(None, (tunnel, viewer)):
            process.kill()
            process.wait()
