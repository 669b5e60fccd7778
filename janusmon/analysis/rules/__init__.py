"""Each rule is a module below here, named as its id, whose `find(inquiry)` yields findings."""

from importlib import import_module
from pkgutil import walk_packages

from janusmon.analysis.common.results import Finding
from janusmon.analysis.common.rule_ids import RuleId, Urgency
from janusmon.analysis.inquiry import Inquiry
from janusmon.analysis.rules.with_stacks import with_stacks

_MODULES = {
    each.name.rpartition(".")[2]: each.name for each in walk_packages(__path__, f"{__name__}.")
}
RULES = tuple(import_module(_MODULES[rule.name.lower()]) for rule in RuleId)


def findings(inquiry: Inquiry) -> tuple[Finding, ...]:
    """What has stopped the program first, then by saving; those with no estimate come last."""
    found = [with_stacks(each, inquiry.store) for rule in RULES for each in rule.find(inquiry)]
    found.sort(key=lambda each: (each.rule.urgency < Urgency.STOPPED, -(each.saving_ns or 0)))
    return tuple(found)
