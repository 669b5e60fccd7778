"""Runs all the checks, and sums up what will work."""

from msgspec import Struct

from janusmon.backends import backends
from janusmon.backends.checks import SELF_TEST, Check, Feature, SelfTestDevice, works
from janusmon.doctor.machine import check_agent, check_py_spy, check_terminal
from janusmon.doctor.self_test import self_test

FEATURES = (
    *(feature for backend in backends() for feature in backend.features),
    Feature("ranges", "ranges and operators", ("agent",)),
    Feature("stacks", "a stuck program's stacks", ("py-spy",)),
    Feature("screens", "the screens", ("terminal",)),
)
_HOST = SelfTestDevice("host", "janusmon.doctor.host_workload", 0, "CPU")


class Examination(Struct, frozen=True):
    checks: list[Check]
    works: dict[str, bool]

    @property
    def failed_self_test(self) -> bool:
        return any(check.topic == SELF_TEST and check.status == "problem" for check in self.checks)


def examine(with_self_test: bool) -> Examination:
    checks = [check_agent()]
    for backend in backends():
        checks += backend.checks(works(checks, "agent"))
    checks += [check_py_spy(), check_terminal()]
    if with_self_test:
        found = [each for backend in backends() for each in backend.self_test_devices(checks)]
        checks += [each if isinstance(each, Check) else self_test(each) for each in [_HOST, *found]]
    working = {each.key: all(works(checks, topic) for topic in each.topics) for each in FEATURES}
    return Examination(checks, working)
