"""The manual's examples run, its links lead somewhere, and what it says to type exists.

After a change to a report, `python -m tests.test_manual [PAGE...]` renews the output shown.
"""

import re
import sys
import tempfile
from pathlib import Path

import click
import pytest

from janusmon.cli.main import janus as root
from tests.support.commands import ROOT, need
from tests.support.manual import SAMPLES, Example, examples_in, run_examples, shell

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [*filter(examples_in, PAGES)], ids=name_of)
def test_the_commands_print_what_the_page_shows(page, tmp_path):
    for example, printed in run_examples(examples_in(page), tmp_path):
        assert example.is_shown_by(printed), f"{example}\nbut it prints:\n{printed}"


@pytest.mark.parametrize(
    ("command", "printed", "holds"),
    [
        ("janus profile analyze demo.janus", "A step takes 5 ms.\nmore\nstall\n", True),
        ("janus profile analyze demo.janus", "A step takes 6 ms.\nstall\n", False),
        ("janus profile analyze demo.janus", "stall\nA step takes 5 ms.\n", False),
        ("janus run train.py 0", "A step takes 1.25 s.\nstall\n", True),
        ("janus run train.py 0", "A step takes >99 ms.\nstall\n", True),
        ("janus run train.py 0", "A step takes 5 ms.\nhang\n", False),
    ],
)
def test_only_cuts_and_the_figures_of_a_new_run_may_differ(command, printed, holds):
    assert Example(command, "A step takes 5 ms.\n...\nstall\n").is_shown_by(printed) == holds


def test_the_program_that_getting_started_shows_is_the_one_that_it_runs():
    [shown] = re.findall(r"```python\n(.*?)```", (DOCS / "getting-started.md").read_text(), re.S)
    assert shown in (SAMPLES / "train.py").read_text()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("index", [ROOT / "README.md", DOCS / "README.md"], ids=name_of)
def test_every_page_can_be_found_from_the_readme_and_from_the_front_page(index):
    linked = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(DOCS.glob("*.md")) - linked - {index} == set()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_command_shown_has_the_options_it_is_shown_with(page):
    for line in re.findall(r"(?:^|^\$ |`)janus ([^`#\n]*)", page.read_text(), re.MULTILINE):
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
    (line,) = re.findall(r"\| bash \| `(.*)`", (DOCS / "commands.md").read_text())
    words = f"COMP_WORDS=({typed}); COMP_CWORD={typed.count(' ')}"
    script = f'{line}; {words}; _janus_completion janus; echo "${{COMPREPLY[@]}}"'
    assert shell(script, tmp_path, need("bash")).stdout.split() == [offered]


def renew(page):
    with tempfile.TemporaryDirectory() as folder:
        for example, printed in run_examples(examples_in(page), folder):
            if example.repeats_exactly and not example.is_shown_by(printed):
                new = example.renewed(printed)
                page.write_text(page.read_text().replace(str(example), str(new)))


if __name__ == "__main__":
    for each in [Path(name) for name in sys.argv[1:]] or PAGES:
        renew(each)
