"""The manual's examples run, its links lead somewhere, and what it says to type exists."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from janusmon.cli.main import janus as root
from tests.support.commands import ROOT, need

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def shell(script, folder, program="sh"):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    result = subprocess.run(
        [program, "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def test_getting_started_runs_as_written(tmp_path):
    (tmp_path / "train.py").write_text(*blocks("getting-started.md", "python"))
    _, asked, checked = (shell(block, tmp_path) for block in blocks("getting-started.md", "sh"))
    assert "decode frame" in asked
    assert re.search("host-starved.*load batch", checked)


@pytest.mark.parametrize(
    ("page", "said"), [("commands.md", "hello\n--metrics=its-own\n"), ("long-runs.md", "sleep 1")]
)
def test_other_examples_run_as_written(tmp_path, page, said):
    assert said in shell("".join(blocks(page, "sh")), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    assert page.parent == ROOT or f"(docs/{page.name})" in PAGES[0].read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_has_the_options_it_is_shown_with(page):
    for line in re.findall(r"(?:^|`)janus ([^`#\n]*)", page.read_text(), re.MULTILINE):
        command, words = root, line.split()
        while (
            isinstance(command, click.Group) and words and words[0] in command.list_commands(None)
        ):
            command = command.get_command(None, words.pop(0))
        known = {"--help", *(name for each in command.params for name in each.opts)}
        for word in words:
            runs_program = any(each.name == "program" for each in command.params)
            if word == "--" or (runs_program and not word.startswith("--")):
                break
            assert not word.startswith("--") or word.partition("=")[0] in known, line


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("janus mo", "monitor"),
        ("janus profile an", "analyze"),
        ("janus monitor --real", "--real-time-profile"),
        ("janus profile analyze run.janus --format mark", "markdown"),
    ],
)
def test_bash_completes_commands_options_and_choices(tmp_path, typed, offered):
    (line,) = re.findall(r"\| bash \| `(.*)`", (ROOT / "docs/commands.md").read_text())
    words = f"COMP_WORDS=({typed}); COMP_CWORD={typed.count(' ')}"
    script = f'{line}; {words}; _janus_completion janus; echo "${{COMPREPLY[@]}}"'
    assert shell(script, tmp_path, need("bash")).split() == [offered]
