"""Holding BLAS to one thread while chunks run side by side.

OpenBLAS has one limit for the whole process, which only the first thread to set it may change
again. MKL has a limit for each thread. So calls that may overlap share a thread that sets the
former and restores it, and every thread that solves also sets its own. A call from the process's
only thread overlaps with none.
"""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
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
        self._lock, self._calls, self._alone = threading.Lock(), 0, False

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            nested = self._alone and self._calls > 0  # its thread is a worker, and so is limited
            if not self._calls:
                self._alone = threading.active_count() == 1
                self._shared = ExitStack()
                if not self._alone:
                    owner = self._shared.enter_context(ThreadPoolExecutor(1, "fastreg-blas"))
                    limit = owner.submit(_libraries().limit, limits=1).result()
                    self._shared.callback(owner.submit, limit.restore_original_limits)
            self._calls += 1
        try:
            with nullcontext() if nested else _libraries().limit(limits=1):
                yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._shared.close()

    def limit_worker(self) -> None:
        """For a thread that ends with its call, and so has nothing to restore."""
        with self._lock:
            if self._calls:
                _libraries().limit(limits=1)


serial_blas = _SerialBlas()
