"""The cores and the memory that this process may use, in a container too."""

import os
from functools import cache
from pathlib import Path

import numba

# Where cgroups, versions 2 and 1, show a container its quota. psutil reads neither.
_MEMORY_QUOTAS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


@cache
def _usable_cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def default_threads() -> int:
    """The usable cores, capped by NUMBA_NUM_THREADS and OMP_NUM_THREADS."""
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    threads = min(numba.config.NUMBA_NUM_THREADS, _usable_cores())
    return min(threads, int(cap)) if cap.isdigit() and int(cap) else threads


def usable_memory() -> int:
    """In bytes."""
    import psutil

    quotas = [path.read_text().strip() for path in map(Path, _MEMORY_QUOTAS) if path.exists()]
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, quotas))])
