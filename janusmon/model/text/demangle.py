"""C++ symbols as source code would spell them, by the C++ runtime's demangler."""

import ctypes
import re
from functools import cache

# Of the Itanium ABI: a number as an argument, what refers back or is a type, and a name's length.
_PIECE = re.compile(
    r"(?:L[a-z]|(?<=E))(?P<number>\d+)E(?![a-z]{2})|[ST][\dA-Z]*_|DF\d+[b_]|(?P<length>\d{1,4})"
)


@cache
def _runtime() -> ctypes.CDLL:
    library = ctypes.CDLL("libstdc++.so.6")  # NumPy needs it too, so it is there
    library.__cxa_demangle.restype = ctypes.c_void_p
    return library


def demangle(symbol: str) -> str:
    """The readable form of a mangled name. Any other text comes back as it is."""
    if not symbol.startswith("_Z") or not symbol.isascii() or "\0" in symbol:
        return symbol
    runtime = _runtime()
    text = ctypes.c_void_p(runtime.__cxa_demangle(symbol.encode(), None, None, None))
    if not text:
        return symbol
    readable = ctypes.string_at(text).decode(errors="replace")
    runtime.free(text)
    # SYCL names a kernel after a type, and mangles that as the type's name in RTTI.
    return readable.removeprefix("typeinfo name for ")


def outline(symbol: str) -> str:
    """The names and numbers in a symbol, as `function<a, b>` with no nesting.

    The runtime refuses a symbol of over 1,024 characters, and one with a type newer than itself.
    """
    words, at, named_to = list[str](), 0, -1
    while piece := _PIECE.search(symbol, at):
        at = piece.end()
        if piece["number"]:
            words.append(piece["number"])
        elif piece["length"]:
            if piece.start() == named_to:  # the word before was its namespace
                words.pop()
            named_to = at + int(piece["length"])
            words.append(symbol[at:named_to])
            at = named_to
    if not words or named_to > len(symbol):
        return symbol
    return words[0] + f"<{', '.join(words[1:])}>" * (len(words) > 1)
