"""Undoing, while a block is solved, what Dask does to its workers' allocator."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import psutil

# From glibc's malloc.h and mallopt(3).
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_DEFAULT_MMAP, _USUAL_MMAP, _USUAL_TRIM = 2**17, 2**25, 2**26


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Let glibc keep freed scratch arrays, up to the limits that it reaches when left alone.

    Dask sets MALLOC_TRIM_THRESHOLD_ on its workers, so every chunk's scratch would go back to the
    system and be faulted in again. That makes cross-validation up to 1.7 times slower.
    """
    if (thresholds := _thresholds_from_start_up()) is None:
        yield
        return
    _set_thresholds(_USUAL_MMAP, _USUAL_TRIM)
    try:
        yield
    finally:
        _set_thresholds(*thresholds)


@cache
def _thresholds_from_start_up() -> tuple[int, int] | None:
    """None if glibc is still adapting them, since it could not be returned to that state."""
    if platform.libc_ver()[0] != "glibc":
        return None
    # Not os.environ, where Dask also puts the variable in the process that starts its workers.
    environment = psutil.Process().environ()
    trim = environment.get("MALLOC_TRIM_THRESHOLD_", "")
    mmap = environment.get("MALLOC_MMAP_THRESHOLD_", str(_DEFAULT_MMAP))
    return (int(mmap), int(trim)) if trim.isdigit() and mmap.isdigit() else None


def _set_thresholds(mmap: int, trim: int) -> None:
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, mmap)
    mallopt(_M_TRIM_THRESHOLD, trim)
