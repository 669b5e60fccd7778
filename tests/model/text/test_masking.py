"""Secrets in command lines."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from janusmon.model.text.masking import command_title, masked

SECRET = "Zq9" * 12


@pytest.mark.parametrize(
    "command",
    [
        "x.py --api-key=@@ --db postgres://user:@@@host/db --lr 0.1",
        "x.py --hf_token @@ -v --password @@ --client-secret @@ -authKey @@",
        "env PGPASSWORD=@@ AWS_SECRET_ACCESS_KEY=@@ WANDB_API_KEY=@@ x.py +db.pass=@@",
        "docker run --env=HF_TOKEN=@@ redis://:@@@host:6379",
        "curl 'https://host/a?page=2&access_token=@@&b=1' -H 'Authorization: Bearer @@'",
        """x.py '{"user": "me", "apiKey": "@@"}'""",
        "sh -c 'TOKEN=@@ x.py --key @@ --lr 1'",
    ],
)
def test_secrets_are_masked_and_the_rest_is_kept(command):
    words = shlex.split(command.replace("@@", SECRET))
    assert command_title(words) == command.replace("@@", "***")


@pytest.mark.parametrize(
    "words",
    [
        ["--password", f"it's a {SECRET}"],
        [f"--password=a, b\n{SECRET}"],
        [f"--env=DB_PASSWORD=a;{SECRET}"],
        ["--token", f"-{SECRET}"],
        [f"mysql://me:p@ss/{SECRET}@host"],
        ["bash", "-lc", f"x --password 'a {SECRET}'"],
        ["python", "-c", f"login(token='a {SECRET}')"],
        ["python", "-c", f"import os\nkey = '{SECRET}'"],
        [f"hf_{SECRET}", f"https://ghp_{SECRET}@host", "-k", f"sk-proj-{SECRET}"],
        ["x" * 1980, f"s://u:{SECRET}@host"],
    ],
)
def test_no_part_of_an_awkward_secret_is_left(words):
    title = command_title(["x", *words])
    assert "Zq9" not in title
    assert masked(title) == title


def test_a_title_that_was_cut_inside_quotes_is_masked():
    assert masked("sh -c 'x --token abc --password=de") == "sh -c 'x --token *** --password=***'"


@pytest.mark.parametrize(
    "command",
    [
        "train.py --max-tokens=128 --tokenizer gpt2 --num_key_value_heads 8 --key-dim=64",
        "train.py --use-auth-token --monkey 3 --bypass=1 --no-auth -v",
        "serve http://host:8080/a@b ssh://git@host/repo task-specific-adapter-for-llama",
        "sh -c 'echo \"a  b\"' '' it's.json",
        "python -c 'print(key == 1)' hf_model_with_a_rather_long_name_of_its_own",
    ],
)
def test_an_ordinary_command_is_unchanged(command):
    assert masked(command) == command


@given(st.lists(st.text("ab-=: '\"\\\n", max_size=8), max_size=4))
def test_a_secret_is_masked_whatever_stands_before_it(words):
    assert "Zq9" not in command_title([*words, "--password", SECRET, f"--api-key={SECRET}"])
