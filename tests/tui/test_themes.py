"""Themes, NO_COLOR and ASCII."""

import re

import pytest
from rich.console import Console

from janusmon.model.errors import JanusError
from janusmon.tui.palette import Palette
from janusmon.tui.theme import built_in_themes, load_theme
from tests.support.commands import ROOT, janus
from tests.support.programs import MS, Program
from tests.support.screens import User, add_gauges, train
from tests.support.warps import add_launch


@pytest.fixture(scope="module")
def lines():
    """Of every screen."""
    run = train(Program())
    run.launch("größe 卷", MS)
    add_launch(run, start_ns=run.now + 2 * MS, sms=4, blocks=4)
    add_gauges(run, seconds=1, utilization_percent=50, temperature_celsius=60)
    user, found = User(run.finish(), (160, 45)), []
    for key in "12e345678i!?":
        user.press(key)
        found += user.lines
    return found


def written(lines, theme="dark", coloured=True, ascii_only=False):
    palette, console = (
        Palette(load_theme(theme), coloured, ascii_only),
        Console(color_system="truecolor"),
    )
    return [palette.strip(line).render(console) for line in lines]


def luminance(colour):
    channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    linear = [x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("name", ["dark", "light", "colorblind"])
def test_a_built_in_themes_text_has_the_contrast_that_wcag_asks(name, lines):
    theme = load_theme(name)
    assert name in built_in_themes()
    for ink in (
        "text",
        "dim",
        "accent",
        "good",
        "warning",
        "bad",
        "compute",
        "comm",
        "copy",
        "host",
    ):
        low, high = sorted(map(luminance, (theme.background, getattr(theme, ink))))
        assert (high + 0.05) / (low + 0.05) >= 4.5, ink
    assert all("48;2;" in line for line in written(lines, name))


def test_ascii_keeps_every_line_its_width(lines):
    texts = [re.sub("\x1b.*?m", "", line) for line in written(lines, ascii_only=True)]
    assert {(text.isascii(), len(text)) for text in texts} == {(True, 160)}
    assert any("gro?e ??" in text for text in texts)
    assert not any("?" in text for text in texts if not re.search(r"gro|\? [hH]elp|\? q", text))


def test_without_colour_the_selection_still_shows(lines):
    texts = written(lines, coloured=False)
    assert set(";".join(re.findall("\x1b\\[(.*?)m", "".join(texts))).split(";")) <= set("01247")
    assert any("\x1b[7m" in text for text in texts if "host-starved" in text)


def test_the_manuals_theme_loads_as_a_windows_editor_saves_it(tmp_path):
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/screens.md").read_text(), re.DOTALL)[1]
    path = tmp_path / "mine.toml"
    path.write_text(example, encoding="utf-8-sig", newline="\r\n")
    theme = load_theme(str(path))
    assert (theme.background, theme.text) == ("#000000", load_theme("dark").text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('acent = "#ffffff"', "acent"),
        ('accent = "blue"', "accent"),
        ("names = []", "names"),
        ("a b", "line 1"),
    ],
)
def test_a_bad_theme_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(JanusError, match=cause):
        load_theme(str(path))


def test_an_unknown_theme_is_refused_before_the_program_starts(tmp_path):
    result = janus("monitor", "--theme=nope", "touch", "started", status=2, cwd=tmp_path)
    assert "colorblind, dark, light" in result.stderr
    assert not list(tmp_path.iterdir())
