import sys

from click.testing import CliRunner

from janusmon.backends.checks import SELF_TEST, Check, works
from janusmon.cli.commands import doctor
from janusmon.doctor import machine
from janusmon.doctor.examination import Examination

CHECKS = [Check("agent", "ok", "found"), Check(SELF_TEST, "problem", "[bold]显卡", "replace it")]


def test_a_topic_works_only_if_a_check_of_it_passed():
    assert [works(CHECKS, topic) for topic in ("agent", SELF_TEST, "gpu")] == [True, False, False]


def test_checks_are_listed_in_columns_with_their_fixes(monkeypatch):
    examination = Examination(CHECKS, {})
    monkeypatch.setattr(doctor, "examine", lambda *_: examination)
    assert examination.failed_self_test
    assert CliRunner().invoke(doctor.command, []).output.splitlines()[:3] == [
        "ok       agent      found",
        "problem  self-test  [bold]显卡",
        "                    fix: replace it",
    ]


def test_a_missing_py_spy_comes_with_the_command_that_installs_it(monkeypatch):
    assert machine.check_py_spy().status == "ok"
    monkeypatch.setattr(machine, "find_py_spy", lambda: None)
    check = machine.check_py_spy()
    assert (check.status, check.fix) == ("absent", f"{sys.executable} -m pip install py-spy")
