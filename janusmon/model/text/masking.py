"""Hides what looks like a secret in a command line. Masking twice changes nothing more."""

import re
import shlex
from collections.abc import Sequence

from janusmon.model.text.names import printable

_MASK = "***"
_MAX_TITLE = 2000

# How the name of a secret ends. A short word must stand alone, so `monkey` and `bypass` are not.
_NAME = r"""(?:
    (?:passw(?:or)?d|passphrase|secret|credential|(?:api|access|private)[-_]?key)[\w.-]{0,20}
    | token | authorization | cookie
    | (?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))(?:key|pass|pwd|auth)
)"""
_FLAGS = re.IGNORECASE | re.VERBOSE
_SECRET_OPTION = re.compile(rf"-[\w.-]*?{_NAME}", _FLAGS)
_SECRET_ASSIGNMENT = re.compile(rf"[+\w.=-]*?{_NAME}=(?=.)", _FLAGS | re.DOTALL)
# In each of these, the secret is all that follows the first group.
_SECRETS_IN_A_WORD = (
    re.compile(r"(://[^\s/:@]*:)(?!\d+/)\S{1,4096}(?=@)"),
    re.compile(
        rf"""({_NAME}["']?\s*[=:](?![=:])\s*(?:["'](?=[^"']))?(?:(?:bearer|basic|token)\s+)?)
        (?:(?<=")[^"]+|(?<=')[^']+|(?!\*+\))[^\s&;,"'}}]+)""",
        _FLAGS,
    ),
    # Hugging Face, GitHub, GitLab, OpenAI, Anthropic, Slack and AWS start their keys so.
    re.compile(r"((?<![\w-]))(?:(?:hf_|gh[opsu]_)[^\W_]{30,}|(?:glpat|sk|xox[abp])-[\w-]{20,})"),
    re.compile(r"(\b)A[KS]IA[A-Z0-9]{16}\b"),
)
_WORD = re.compile(r"""(?:'[^']*'?|"(?:\\.|[^"])*"?|\\.|\S)+""")
_QUOTED = re.compile(r"""'([^']*)'?|"((?:\\.|[^"])*)"?""")
_OPTION = re.compile(r"--|-[a-zA-Z]$")
_BEFORE_A_SCRIPT = re.compile("-[a-z]*c")


def command_title(words: Sequence[str]) -> str:
    """A command as a run's title. It is masked before it is cut, which could halve a secret."""
    return printable(masked(shlex.join(words)))[:_MAX_TITLE]


def masked(command: str) -> str:
    """The command is quoted as for a shell, and may have been cut short."""
    previous = ""

    def mask(found: re.Match[str]) -> str:
        nonlocal previous
        word = _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", found[0])
        safe, previous = _masked_word(word, previous, was_quoted=word != found[0]), word
        if safe == word:
            return found[0]
        plain = safe.replace(_MASK, "_")
        return safe if shlex.quote(plain) == plain else shlex.quote(safe)

    return _WORD.sub(mask, command)


def _masked_word(word: str, previous: str, was_quoted: bool) -> str:
    if _SECRET_OPTION.fullmatch(previous) and not _OPTION.match(word):
        return _MASK
    if not _BEFORE_A_SCRIPT.fullmatch(previous) and (name := _SECRET_ASSIGNMENT.match(word)):
        return name[0] + _MASK
    for secret in _SECRETS_IN_A_WORD:
        word = secret.sub(rf"\1{_MASK}", word)
    # It may be a command itself, as for `sh -c`.
    return masked(word) if was_quoted and " " in word else word
