"""Running the examples in the manual."""

import shlex

from tests.support.commands import ROOT, janus


def run_examples(page, folder):
    """Run, in a folder that has their inputs, a page's commands that read recordings."""
    lines = (ROOT / "docs" / page).read_text().splitlines()
    commands = [line for line in lines if line.startswith(("janus profile ", "janus debug "))]
    assert commands
    for command in commands:
        janus(*shlex.split(command)[1:], cwd=folder)
