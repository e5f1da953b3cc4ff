"""Running chunks on threads, with a progress bar and Ctrl-C."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from .._inputs.containers import Array
from ..kernels.chunks import PROGRESS, STOP
from .blas import serial_blas

#: A chunk's instances, and the function that solves it, given its `control`.
Task = tuple[int, Callable[[Array], None]]

_BAR_DELAY_S = 2.0
_POLL_S = 0.1


def new_pool(threads: int) -> ThreadPoolExecutor:
    """A pool for one call, because a global one would be dead in a forked child."""
    return ThreadPoolExecutor(threads, "fastreg", serial_blas.limit_worker)


def run_tasks(tasks: Iterator[Task], total: int, threads: int, progress: bool | None) -> None:
    """Run each task on a worker, while this thread watches."""
    controls = np.zeros((threads, 8))  # a cache line each
    running, finished = [0] * threads, [0] * threads
    turn = threading.Lock()

    def work(k: int) -> None:
        control = controls[k]
        flags = control.data  # a memoryview, which spares each turn NumPy's indexing
        while not flags[STOP]:
            with turn:
                running[k], task = next(tasks, (0, None))
            if task is None:
                return
            task(control)
            flags[PROGRESS] = 0
            finished[k] += running[k]

    pool, bar = new_pool(threads), _bar(total, True) if progress and sys.stderr else None
    try:
        ended: SimpleQueue[Future[None]] = SimpleQueue()
        for k in range(threads):
            pool.submit(work, k).add_done_callback(ended.put)
        working, bar_due = threads, time.monotonic() + _BAR_DELAY_S
        while working:
            try:
                worker = ended.get(timeout=_POLL_S)
            except Empty:
                pass
            else:
                worker.result()
                working -= 1
            if bar is progress is None and time.monotonic() >= bar_due and _someone_watches():
                bar = _bar(total, False)
            if bar is not None:
                bar.update(sum(finished) + controls[:, PROGRESS] @ running - bar.n)
    finally:
        controls[:, STOP] = 1
        pool.shutdown(wait=False)
        if bar is not None:
            bar.close()


def _someone_watches() -> bool:
    return "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def _bar(total: int, asked_for: bool) -> Any:
    from tqdm.auto import tqdm

    # tqdm's own lock would fix multiprocessing's start method, and its monitor thread never ends.
    class Bar(tqdm):
        monitor_interval = 0

    Bar.set_lock(threading.RLock())
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    return Bar(total=total, desc="fastreg", bar_format=layout, leave=asked_for)
