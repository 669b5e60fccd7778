"""Tells glibc's allocator what to do with the memory of decoded events once it is freed."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LIBC = ctypes.CDLL(None)


def use_one_heap() -> None:
    """glibc gives threads heaps of their own, and each would keep the peak of its largest job."""
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def keep_freed_pages() -> None:
    """For a short job, which would otherwise ask the kernel for the same pages again and again."""
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 8 << 20)


def give_back_freed_pages() -> None:
    """By itself glibc returns only the top of the heap, which any cached block can pin."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(ctypes.c_size_t(0))
