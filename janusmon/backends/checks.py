"""What a backend tells the doctor."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from janusmon.backends.interpreter import own_python
from janusmon.backends.probing import ProbeFailed, ask

SELF_TEST = "self-test"  # the topic of its results
_LISTING_S = 120

CheckResult: TypeAlias = Literal["ok", "absent", "problem"]


class Check(Struct, frozen=True):
    """The fields are keys of the doctor's JSON."""

    topic: str
    status: CheckResult  # "absent" is for what this machine simply does not have
    found: str
    fix: str | None = None


class Feature(NamedTuple):
    """What a user can have."""

    key: str  # in the JSON's `works`
    label: str
    topics: tuple[str, ...]  # that must be in order for it


class SelfTestDevice(Struct, frozen=True):
    """A device that the self-test can run its workload on."""

    api: str
    workload: str  # a module that runs `known_work.main`
    number: int
    name: str
    environment: dict[str, str] = {}
    copy_kernel: str | None = None  # the name of one that its runtime may run in place of a copy


def works(checks: Sequence[Check], topic: str) -> bool:
    return any(check.topic == topic and check.status == "ok" for check in checks)


def list_devices(workload: str, environment: Mapping[str, str]) -> dict[str, Any]:
    """Asked in another process, because a broken driver can crash or hang."""
    command = [*own_python(), "-m", workload]
    unwatched = {**os.environ, **environment, "JANUS_SOCKET": ""}
    try:
        return dict(json.loads(ask(command, unwatched, _LISTING_S)))
    except ProbeFailed as failure:
        unexplained = "its driver hangs" if failure.hung else "its driver crashes"
        return {"devices": [], "problem": failure.complaint or unexplained}
