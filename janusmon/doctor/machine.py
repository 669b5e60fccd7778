"""Checks janusmon's own agent, py-spy and the terminal."""

import locale
import os
import sys

from janusmon.backends.checks import Check
from janusmon.backends.installed import agent_path
from janusmon.capture.stacks.py_spy import find_py_spy
from janusmon.model.errors import JanusError

_SMALLEST_TERMINAL = (80, 24)


def check_agent() -> Check:
    fix = "In janusmon's source folder: pip install --force-reinstall ."
    try:
        core = agent_path("libjanus1.so")
    except JanusError as error:
        return Check("agent", "problem", str(error), fix)
    if not core.exists():
        return Check("agent", "problem", f"{core} is missing", fix)
    return Check("agent", "ok", str(core.parent))


def check_py_spy() -> Check:
    if (program := find_py_spy()) is None:
        fix = f"{sys.executable} -m pip install py-spy"
        return Check("py-spy", "absent", "not installed, so a stuck program has no stacks", fix)
    return Check("py-spy", "ok", program)


def check_terminal() -> Check:
    kind = os.environ.get("TERM", "unknown")
    terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]
    if not terminals or kind == "dumb":
        return Check("terminal", "absent", "none, so `janus monitor` records without its screens")
    size = os.get_terminal_size(terminals[0])
    found = f"{kind}, {size.columns}×{size.lines}"
    if locale.getencoding().upper().replace("-", "") != "UTF8":
        return Check("terminal", "problem", f"{kind}, not UTF-8", "export LC_ALL=C.UTF-8")
    if size.columns < _SMALLEST_TERMINAL[0] or size.lines < _SMALLEST_TERMINAL[1]:
        return Check("terminal", "problem", found, "Make it at least 80×24.")
    return Check("terminal", "ok", found)
