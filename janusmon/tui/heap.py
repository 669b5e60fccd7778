"""Keeps glibc's allocator from holding memory that a long-lived viewer has freed."""

import ctypes

_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None)


def use_one_heap() -> None:
    """glibc gives threads heaps of their own, and each would keep the peak of its largest job."""
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def give_back_freed_pages() -> None:
    """By itself glibc returns only the top of the heap, which any cached block can pin."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(ctypes.c_size_t(0))
