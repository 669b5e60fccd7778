"""One budget and one cause for each of a process's rows, however many devices it has."""

import numpy as np

from janusmon.analysis.common.results import HostCause
from janusmon.analysis.common.totals import BudgetPart
from janusmon.analysis.device.tally import ACTIVE_SHARE, cost_column
from janusmon.model.events import Ints
from janusmon.model.ledger import Rows

NAMED_CAUSES = tuple(cause for cause in HostCause if cause != HostCause.HOST_CODE)

_BUSY = BudgetPart.COMPUTE, BudgetPart.EXPOSED_COMM, BudgetPart.EXPOSED_COPY
_IDLE = list(BudgetPart).index(BudgetPart.IDLE)


def active_devices(rows: Rows) -> list[int]:
    """Those that do much of the process's work. With no device, that is HOST."""
    if len(devices := rows.devices) < 2:
        return devices
    busy_ns = [sum(rows.total(part.key, device) for part in _BUSY) for device in devices]
    least_ns = ACTIVE_SHARE * max(busy_ns)
    return [device for device, own_ns in zip(devices, busy_ns, strict=True) if own_ns >= least_ns]


def mean_column(rows: Rows, name: str, devices: list[int]) -> Ints:
    each = [rows.column(name, device) for device in devices]
    if len(each) == 1:
        return each[0]
    return sum(each, np.zeros(len(rows), dtype=np.int64)) // max(len(each), 1)


def budget_parts(rows: Rows, devices: list[int]) -> Ints:
    """A line for each BudgetPart, with its mean over the devices. They add up to each row."""
    found = np.zeros((len(BudgetPart), len(rows)), dtype=np.int64)
    for at, part in enumerate(BudgetPart):
        if part != BudgetPart.IDLE:
            found[at] = mean_column(rows, part.key, devices)
    found[_IDLE] = rows.column("duration_ns") - found.sum(axis=0)
    return found


def costliest_causes(rows: Rows, devices: list[int]) -> tuple[Ints, Ints]:
    """For each row, an index into NAMED_CAUSES and what that added to it, which may be nothing."""
    cost_ns = np.array([mean_column(rows, cost_column(cause), devices) for cause in NAMED_CAUSES])
    return cost_ns.argmax(axis=0), cost_ns.max(axis=0)
