"""The causes that need another machine's settings, on made-up /proc files."""

import os
import pwd

import pytest

from janusmon.capture.attach.refusals import why_denied, why_not_loadable

ME, OTHER = os.geteuid(), 4_000_000
PTRACE = f"{1 << 19:016x}"


def describe(proc, pid, uid=ME, mnt=1, pid_namespace=2, **fields):
    usual = {"Name": "python", "State": "S (sleeping)", "TracerPid": 0, "Threads": 1}
    usual |= {"Uid": f"{uid}\t{uid}\t{uid}\t{uid}", "CapEff": "0" * 16}
    usual |= {"Seccomp": 0, "Seccomp_filters": 0, "Gid": "5\t5\t5\t5"}
    (folder := proc / str(pid) / "ns").mkdir(parents=True)
    lines = [f"{key}:\t{value}\n" for key, value in (usual | fields).items()]
    (folder.parent / "status").write_text("".join(lines))
    (folder / "mnt").symlink_to(f"mnt:[{mnt}]")
    (folder / "pid").symlink_to(f"pid:[{pid_namespace}]")


def machine(proc, program, janus=None, yama=None):
    describe(proc, "self", **janus or {})
    describe(proc, 9, Name="gdb\x1b[2J")
    if program is not None:
        describe(proc, 7, **program)
    if yama is not None:
        (folder := proc / "sys/kernel/yama").mkdir(parents=True)
        (folder / "ptrace_scope").write_text(f"{yama}\n")
    return proc


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (None, ["has ended"]),
        ({"State": "Z (zombie)"}, ["has ended"]),
        ({"State": "T (stopped)"}, ["is stopped", "kill -CONT 7"]),
        ({"State": "t (tracing stop)", "TracerPid": 9}, ["traced by gdb", "(9)", "Try again"]),
        ({"uid": OTHER}, [f"belongs to #{OTHER}", "as that user"]),
        ({"mnt": 5}, ["mount namespace", "inside that container"]),
        ({"pid_namespace": 5}, ["pid namespace", "inside that container"]),
        ({"Seccomp": 2, "Seccomp_filters": 1}, ["seccomp filter of its own", "under janus"]),
    ],
)
def test_what_is_known_beforehand_has_a_cause_and_a_remedy(tmp_path, program, words):
    text = why_not_loadable(7, machine(tmp_path, program))
    assert [word for word in words if word not in text] == []
    assert "\x1b" not in text


def test_an_owner_is_named(tmp_path):
    proc = machine(tmp_path, {}, janus={"uid": OTHER})
    assert f"belongs to {pwd.getpwuid(ME).pw_name}." in why_denied(7, proc)


@pytest.mark.parametrize("program", [{}, {"State": "Z (zombie)", "Threads": 3}])
def test_yama_and_a_shared_filter_are_no_reason_not_to_try(tmp_path, program):
    container = {"Seccomp": 2, "Seccomp_filters": 1}
    assert why_not_loadable(7, machine(tmp_path, program | container, container, yama=1)) is None


@pytest.mark.parametrize(
    ("yama", "janus", "words"),
    [
        (1, {}, ["ptrace_scope is 1", "PR_SET_PTRACER", "loosens the whole machine"]),
        (2, {}, ["CAP_SYS_PTRACE", "under janus"]),
        (3, {"CapEff": PTRACE}, ["rebooted", "under janus"]),
        (2, {"CapEff": PTRACE}, ["SELinux", "SYS_PTRACE"]),
        (0, {}, ["SELinux"]),
        (None, {}, ["SELinux"]),
    ],
)
def test_a_denial_is_put_down_to_yama_only_where_it_applies(tmp_path, yama, janus, words):
    text = why_denied(7, machine(tmp_path, {}, janus, yama))
    assert [word for word in words if word not in text] == []


def test_a_program_whose_files_are_not_its_users_forbids_debuggers(tmp_path):
    proc = machine(tmp_path, {"uid": OTHER}, {"uid": OTHER}, yama=1)
    assert "forbids debuggers" in why_denied(7, proc)


def test_a_denial_is_put_down_to_a_group_that_differs(tmp_path):
    proc = machine(tmp_path, {"Gid": "\t".join([str(OTHER)] * 4)})
    assert f"under the group #{OTHER}" in why_denied(7, proc)
