"""Undoing, while a block is solved, what Dask does to its workers' allocator."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h and mallopt(3).
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_DEFAULT_MMAP, _USUAL_MMAP, _USUAL_TRIM = 2**17, 2**25, 2**26


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Let glibc keep freed scratch arrays, up to the limits that it reaches when left alone.

    Dask sets MALLOC_TRIM_THRESHOLD_ on its workers, so every chunk's scratch would go back to the
    system and be faulted in again. That makes cross-validation up to 1.7 times slower.
    """
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdigit() or platform.libc_ver()[0] != "glibc":
        yield
        return
    _set_thresholds(_USUAL_MMAP, _USUAL_TRIM)
    try:
        yield
    finally:
        _set_thresholds(int(os.environ.get("MALLOC_MMAP_THRESHOLD_") or _DEFAULT_MMAP), int(trim))


def _set_thresholds(mmap: int, trim: int) -> None:
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, mmap)
    mallopt(_M_TRIM_THRESHOLD, trim)
