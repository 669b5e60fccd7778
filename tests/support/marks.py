"""Marks tests by what they use, so that a new test is sorted without being told."""

import inspect
import re
from functools import cache
from types import CodeType

_SLOW = {
    *("compile_c", "compile_with_core", "producer", "need", "dependency", "DEPS"),
    *("Terminal", "traces"),
    *("executable", "Popen", "'run'", "'monitor'", "'demo'", "run_examples"),
}
"""What compiles, needs a tool, a terminal, a browser or real traces, or runs a program."""
_ALONE = {"pocl", "intel_opencl", "opencl"}
"""A CPU that stands in for a device takes every core."""


def marks_of(item):
    """`slow` and `alone`, from the fixtures and helpers that a test reaches."""
    fixtures = [each[-1].func for each in item._fixtureinfo.name2fixturedefs.values()]
    used = set(item.fixturenames).union(*map(_names, [item.function, *fixtures]))
    # A parameter may name a fixture.
    used |= set(re.findall(r"\w+", item.name)[1:]) & _ALONE
    if used & _ALONE or item.get_closest_marker("alone"):
        return ["slow", "alone"]
    return ["slow"] if used & _SLOW or item.get_closest_marker("gpu") else []


@cache
def _names(function):
    """The names and quoted strings in a function, and in the tests' helpers that it names."""
    names, seen, todo = set(), set(), [function]
    while todo:
        thing = inspect.unwrap(todo.pop())
        if thing in seen:
            continue
        seen.add(thing)
        if inspect.isclass(thing):
            todo += filter(_is_helper, vars(thing).values())
        elif inspect.isfunction(thing):
            own = set(_mentioned(thing.__code__))
            names |= own
            found = [thing.__globals__.get(name) for name in own]
            found += [vars(m).get(name) for m in filter(inspect.ismodule, found) for name in own]
            todo += filter(_is_helper, found)
    return names


def _mentioned(code):
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _mentioned(constant)
        else:
            yield from map(repr, constant if isinstance(constant, tuple) else [constant])


def _is_helper(thing):
    return callable(thing) and str(getattr(thing, "__module__", "")).startswith("tests.")
