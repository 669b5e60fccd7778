"""C++ symbols as source code would spell them, by the C++ runtime's demangler."""

import ctypes
from functools import cache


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
