"""What a kernel's name tells, and how users' text is made safe to show."""

import os
import re
from functools import lru_cache

from janusmon.model.errors import JanusError
from janusmon.model.text.demangle import demangle, outline

PATTERN_VARIABLE = "JANUS_COMM_KERNELS"

_COLLECTIVE = re.compile(
    r"(?<!sm)all(?:reduce|gather|(?:to|2)all)|reducescatter|sendrecv|crossdevicereduce"
    r"|a2a(?:dispatch|combine|kernel)|[nr]ccl|msccl|nvshmem|onstreamkernel|multimem"
    r"|quickreduce|deepep(?!i)|hybridep(?!i)"
    r"|in(?:ter|tra)node.*(?:dispatch|combine)|(?:dispatch|combine).*in(?:ter|tra)node"
)
_ARGUMENTS = re.compile(r"<[^<>]*>|\([^()]*\)")
_SYMBOL_LENGTH = 4096
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NAMESPACE = re.compile(r"(?:\b\w++|\(anonymous namespace\))::")
_MANGLED = re.compile(r"_Z[\w.$]+", re.ASCII)
_SIGNATURE = re.compile(r"void |(?=.*::).*\)$|\w+\(.*[*&>].*\)$")
_LAMBDA = re.compile(r"::\{lambda\((?:unsigned |\w+::)*(\w*)[^{}]*\}")
_PARENTHESIS = re.compile(r"(?<![\w>)])(\()|[()]")  # the group is a cast's
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?:::)?\boperator\b(?: const(?:::)?)?|\{\}| (?=>)", ""),
        (r"(?:\{(\w+)\})+", r"(\1)"),  # a lambda is known by what it takes
        (r"gpu_kernel_impl\w*<(.*)>\(int\)", r"\1"),  # PyTorch's loop around an operation
        (r", [Aa]rray<char\*, \w+>", ""),  # PyTorch's pointers to the operands
        (r"^Kernel\d?<(\w+)>$", r"\1"),  # CUTLASS names its kernels in the argument
    ]
]


def is_collective(name: str) -> bool:
    """Whether a kernel is communication, by its library, its operation or the user's pattern."""
    own = users_pattern()
    if own is not None and own.search(name):
        return True
    # Most names are told at once. Triton names a kernel after the operators around it.
    likely = _COLLECTIVE.search(name[:_SYMBOL_LENGTH].lower().replace("_", ""))
    return bool(
        likely and not name.startswith("triton_") and _COLLECTIVE.search(plain_symbol(name))
    )


def plain_symbol(name: str) -> str:
    """In lower case, with no underscores, template arguments or parameters."""
    bare, removed = demangle(name)[:_SYMBOL_LENGTH], 1
    while removed:
        bare, removed = _ARGUMENTS.subn("", bare)
    return re.split("[<(]", bare)[0].lower().replace("_", "")


def users_pattern() -> re.Pattern[str] | None:
    written = os.environ.get(PATTERN_VARIABLE)
    try:
        return re.compile(written) if written else None
    except (re.error, RecursionError, OverflowError) as error:
        raise JanusError(f"{PATTERN_VARIABLE} is not a regular expression: {error}") from None


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would act on written as an escape."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def full_name(name: str) -> str:
    """Printable, and demangled if it can be."""
    return printable(demangle(name))


@lru_cache(maxsize=8192)
def short_name(name: str) -> str:
    """A printable name; a C++ signature loses its return type, namespaces and parameters.

    To fit a width, or to be told from its neighbours, a name goes through `ShortNames`.
    """
    text = full_name(name)
    if _MANGLED.fullmatch(text):
        return outline(text)
    if not _SIGNATURE.match(text) and text == printable(name):
        return text
    bare = text.removeprefix("void ")
    # A computed return type, as in "std::enable_if<(8 > 0), void>::type add<8>".
    if bare.startswith(("std::enable_if", "typename ")):
        bare = bare.partition(">::type ")[2] or bare
    bare = _without_parameters(_NAMESPACE.sub("", _LAMBDA.sub(r"{\1}", bare)))
    for pattern, replacement in _NOISE:
        bare = pattern.sub(replacement, bare)
    return bare or text


def _without_parameters(signature: str) -> str:
    """Those of the functions among its template arguments go too."""
    kept, since, depth = "", 0, 0
    for found in _PARENTHESIS.finditer(signature):
        if depth:
            depth += -1 if found[0] == ")" else 1
            since = since if depth else found.end()
        elif found[0] == "(" and not found[1]:
            kept, since, depth = kept + signature[since : found.start()], found.start(), 1
    return kept + signature[since:]
