"""Finding a screen or a command without knowing its key."""

import pytest

from janusmon.tui.screens.directory import QUESTIONS
from tests.support.screens import User, training

ANSWERS = [answer for answers in QUESTIONS.values() for answer in answers]


@pytest.fixture(scope="module")
def store():
    return training()


@pytest.fixture
def user(store):
    return User(store)


def test_the_menu_shows_every_screen_under_its_question_with_its_key(user):
    text = " ".join(user.press("ctrl+p").split())
    assert all(question in text for question in QUESTIONS)
    assert all(f"{x.action.value[0]} {x.screen.name} {x.tells}" in text for x in ANSWERS)
    assert "Where the time goes ─" in user.press("escape")


@pytest.mark.parametrize(
    ("typed", "screen"),
    [
        *(("LATE", "Ranks"), ("mod", "Model"), ("worst", "Steps"), ("idle", "Gaps")),
        *(("memory", "Memory"), ("power", "Gauges"), ("step 3", "Timeline"), ("", "Overview")),
    ],
)
def test_a_word_or_a_command_leads_to_a_screen(user, typed, screen):
    user.type(f":{typed}")
    assert user.viewer.screen.name == screen


def test_the_arrows_choose_and_a_command_may_ask_for_more(user):
    user.press(":", "down", "down", "down", "up", "enter")
    assert user.viewer.screen.name == "Gaps"
    user.press(":", *"step", "down", "enter")
    assert "Step 4: " in user.press("4", "enter")
    user.type(":filter")
    assert "filter relu" in user.type("relu")
    assert "> " in user.press(":", *["pagedown"] * 3).splitlines()[-2]


def test_the_commands_of_before_still_work(user):
    assert "Unknown command" in user.type(":frobnicate")
    assert "q quit" in user.type(":rank all")
    assert user.viewer.screen.name == "Overview"
    user.type(":q")
    assert user.viewer.frame().finished


def test_the_second_row_names_the_screen_and_a_way_to_each_question(user):
    for answer in ANSWERS:
        user.viewer.press(answer.action.value[0])
        tabs = "".join(span.text for span in user.viewer.frame().lines[1])
        names = answer.screen.name, "1 Overview", "9 Steps", "M Model", "K Ranks", ": more"
        assert all(name in tabs for name in names)
    assert all(x.screen.name in user.resize(180, 24).splitlines()[1] for x in ANSWERS)
