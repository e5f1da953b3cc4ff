"""Running chunks on threads, with a progress bar and Ctrl-C."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
import numpy as np

from .._inputs.checks import Array
from ..kernels.chunks import PROGRESS, STOP

_BAR_DELAY_S = 2.0
_POLL_S = 0.1


def default_threads() -> int:
    """Numba's count (the usable cores, or NUMBA_NUM_THREADS), capped by OMP_NUM_THREADS."""
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    threads = min(numba.config.NUMBA_NUM_THREADS, numba.config.NUMBA_DEFAULT_NUM_THREADS)
    return min(threads, int(cap)) if cap.isdigit() and int(cap) else threads


def run_tasks(
    tasks: Iterator[tuple[int, Callable[[Array], None]]],
    total: int,
    threads: int,
    progress: bool | None,
) -> None:
    """Run each (instances, task) as `task(control)` on a worker, while this thread watches.

    The pool lives for one call, because a global one would be dead in a forked child.
    """
    controls = np.zeros((threads, 8))  # a cache line each
    running, finished = np.zeros(threads), np.zeros(threads)
    turn = threading.Lock()

    def work(k: int) -> None:
        while not controls[k, STOP]:
            with turn:
                running[k], task = next(tasks, (0, None))
            if task is None:
                return
            task(controls[k])
            controls[k, PROGRESS] = 0
            finished[k] += running[k]

    pool, bar = ThreadPoolExecutor(threads, "fastreg"), _bar(total, True) if progress else None
    try:
        workers = [pool.submit(work, k) for k in range(threads)]
        waited = 0.0
        while True:
            done, pending = wait(workers, _POLL_S, FIRST_EXCEPTION)
            for worker in done:
                worker.result()
            waited += _POLL_S
            if bar is None and progress is None and waited >= _BAR_DELAY_S:
                bar = _bar(total, False)
            if bar is not None:
                bar.update(finished.sum() + running @ controls[:, PROGRESS] - bar.n)
            if not pending:
                return
    finally:
        controls[:, STOP] = 1
        pool.shutdown(wait=False)
        if bar is not None:
            bar.close()


def _bar(total: int, asked_for: bool) -> Any:
    from tqdm.auto import tqdm

    return tqdm(
        total=total,
        desc="fastreg",
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        leave=asked_for,
        disable=not (asked_for or "ipykernel" in sys.modules or sys.stderr.isatty()),
    )


@cache
def _blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _SerialBlas:
    """Holds BLAS to one thread. The limit is process-wide, so overlapping calls share it."""

    def __init__(self) -> None:
        self.forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = _blas_controller().limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


serial_blas = _SerialBlas()
