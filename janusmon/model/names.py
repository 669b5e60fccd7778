"""What a kernel's name tells, and how users' text is made safe to show."""

import re
from functools import lru_cache

_COLLECTIVE = re.compile(
    r"\b[nr]ccl(?:Dev)?Kernel|\bnccl[A-Z]\w*Kernel|\bncclSymk?DevKernel|\bmscclKernel"
    r"|cross_device_reduce|\bdeep_ep::|quickreduce::|multimem_all_(?:reduce|gather)"
    r"|(?:one|two)_shot_all_reduce"
)
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NAMESPACE = re.compile(r"(?:\b\w++|\(anonymous namespace\))::")


def is_collective(name: str) -> bool:
    """Whether a kernel is communication: NCCL, RCCL, vLLM, DeepEP or symmetric memory."""
    return _COLLECTIVE.search(name) is not None


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would act on written as an escape."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


@lru_cache(maxsize=4096)
def short_name(name: str) -> str:
    """A printable name; a C++ signature loses its return type, namespaces and parameters."""
    if not name.startswith("void ") and not ("::" in name and name.endswith(")")):
        return printable(name)
    bare = _without_parameters(name).removeprefix("void ")
    # A computed return type, as in "std::enable_if<(8 > 0), void>::type add<8>".
    if bare.startswith(("std::enable_if", "typename ")):
        bare = bare.partition(">::type ")[2] or bare
    return printable(_NAMESPACE.sub("", bare))


def _without_parameters(signature: str) -> str:
    depth = 0
    for at in range(len(signature) - 1, 0, -1) if signature.endswith(")") else ():
        depth += (signature[at] == ")") - (signature[at] == "(")
        if depth == 0:
            return signature[:at]
    return signature
