"""A disk cache for compiled kernels that never serves stale or mismatched code.

Numba's own cache watches only the file that defines a kernel, and its index can pair one process's
signature with another's code. Here an entry is one file, named after its signature and stamped
with the source of every kernel.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _sources(folder: Traversable) -> Iterator[bytes]:
    """Through `importlib`, since the package may be in a zip file."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)
        elif entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()


# Read at import, so that it describes the code in memory even if a file is edited later.
SOURCE_STAMP = digest(*_sources(files(__name__.rsplit(".", 2)[0])))


def is_cacheable(signature: Any) -> bool:
    """The stamp would miss an edit to a loss or a penalty that is defined elsewhere."""
    return all(
        getattr(kind, "instance_class", KernelCache).__module__.split(".")[0] == "fastreg"
        and (not isinstance(kind, numba.types.BaseTuple) or is_cacheable(kind))
        for kind in signature
    )


def _entry_name(base: str, key: object) -> str:
    return f"{base}.{digest(key, numba.__version__, numba.config.BOUNDSCHECK)}.nbc"


class _Entries(IndexDataCacheFile):
    def __init__(self, folder: str, base: str) -> None:
        super().__init__(folder, base, SOURCE_STAMP)
        self._base = base

    def save(self, key: object, data: object) -> None:
        self._save_data(_entry_name(self._base, key), (SOURCE_STAMP, self._dump(data)))

    def load(self, key: object) -> object:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # missing, or cut short
            stamp, payload = self._load_data(_entry_name(self._base, key))
            if stamp == SOURCE_STAMP:
                return pickle.loads(payload)
        return None


class KernelCache(NullCache):
    """Looks for its folder on first use, and keeps nothing if no folder is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _disk(self) -> Any:
        try:
            disk = FunctionCache(self._function)
        except RuntimeError:
            return NullCache()
        base = f"{self._function.__module__}.{self._function.__name__}"
        disk._cache_file = _Entries(disk.cache_path, f"{base}.{sys.implementation.cache_tag}")
        return disk

    def load_overload(self, signature: object, context: object) -> object:
        return self._disk.load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: object) -> None:
        if is_cacheable(signature):
            with suppress(OSError):
                self._disk.save_overload(signature, compiled)
