"""What the low-rank solvers share: a loop over a chunk's instances, and their cost."""

from collections.abc import Callable, Iterator
from typing import Any

from ..._batch import Chunk, row_of
from ..._inputs.containers import Array

#: Reports the share of one solve that is done, and raises on Ctrl-C.
Tick = Callable[[float], None]

MAX_ITER = 10_000

# Those calls hold the GIL for half a millisecond. A short batch is still cut up for the threads.
_LONG_CHUNK_NS, _FEWEST_CHUNKS = 1e8, 16


def is_small(shape: tuple[int, ...]) -> bool:
    """Whether matrices are best left to the kernels, which keep them in the cache."""
    return shape[-2] * shape[-1] <= 100_000


def svt_cost(m: int, n: int) -> float:
    """Rough nanoseconds for one thresholding."""
    return 1000 + m * n * (8 + 0.06 * min(m, n))


def long_chunks(cost: Callable[[Chunk], float]) -> Callable[[Chunk], int]:
    """A job's `least_chunk`, where some dozens of NumPy calls surround a chunk's one kernel."""
    return lambda c: max(min(int(_LONG_CHUNK_NS / cost(c)), c.batch_count // _FEWEST_CHUNKS), 1)


def instances(c: Chunk, *inputs: Array) -> Iterator[tuple[int, Tick, list[Any]]]:
    """Each instance's position, a way to report its progress, and its row of each input."""
    for i in range(c.count):
        rows = [row_of(block, i, c.count)[0] if len(block) else None for block in inputs]
        yield i, share_of(c.tick, i / c.count, 1 / c.count), rows


def share_of(tick: Tick, start: float, length: float) -> Tick:
    """Progress for a stage that takes up part of the whole."""
    return lambda fraction: tick(start + length * fraction)
