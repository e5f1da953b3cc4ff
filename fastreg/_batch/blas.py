"""Holding BLAS to one thread while chunks run side by side.

OpenBLAS has one limit for the whole process, which only the first thread to set it may change
again. MKL has a limit for each thread. So calls that overlap share a thread that sets the former
and restores it, and every thread that solves also sets its own.
"""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    def __init__(self) -> None:
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock, self._calls = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._owner = ThreadPoolExecutor(1, "fastreg-blas")
                self._limit = self._owner.submit(_libraries().limit, limits=1).result()
            self._calls += 1
        try:
            with _libraries().limit(limits=1):
                yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._owner.submit(self._limit.restore_original_limits)
                    self._owner.shutdown()

    def limit_worker(self) -> None:
        """For a thread that ends with its call, and so has nothing to restore."""
        with self._lock:
            if self._calls:
                _libraries().limit(limits=1)


serial_blas = _SerialBlas()
