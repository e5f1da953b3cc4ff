"""Many rows times a stack of matrices, or times a chain of such stacks."""

from functools import reduce

import numpy as np
from numpy.typing import DTypeLike

from ..._batch import frozen
from ..._inputs.containers import Array
from ...kernels.linalg.streams import stream_products
from ...kernels.simd import LANES

#: Stacks whose product is a linear map, for each design.
Chain = tuple[Array, ...]

# Streaming beats BLAS for so many rows and multiplications, while a matrix stays in the cache. Its
# sums have no blocks, so in float32 their depth is limited too.
_LEAST_ROWS, _LEAST_WORK, _CACHED, _MOST_DEPTH = 16, 50_000, 120_000, 2048
_NO_SQUARES = np.empty(0)


def times(
    rows: Array, matrices: Array, out: Array | None = None, squares: Array = _NO_SQUARES
) -> Array:
    """Each row times its matrix, where equal runs of rows share one. `squares` gets ‖row‖²."""
    count, depth, width = matrices.shape
    out = np.empty((len(rows), width), np.result_type(rows, matrices)) if out is None else out
    many = len(rows) >= _LEAST_ROWS * count and rows.size * width >= _LEAST_WORK
    cached = depth * max(width, LANES) <= _CACHED and (depth <= _MOST_DEPTH or out.itemsize == 8)
    if many and cached and rows.dtype == matrices.dtype == out.dtype and out.flags.c_contiguous:
        padded = aligned_zeros(count * depth, width, out.dtype).reshape(count, depth, -1)
        padded[..., :width] = matrices
        stream_products(frozen(rows), padded, out, squares)
        return out
    np.matmul(rows.reshape(count, -1, depth), matrices, out=out.reshape(count, -1, width))
    if len(squares):
        np.vecdot(rows, rows, out=squares)
    return out


def aligned_zeros(rows: int, columns: int, dtype: DTypeLike = float) -> Array:
    """A matrix whose rows are padded to whole registers, none of which straddles cache lines."""
    lanes = LANES * 8 // np.dtype(dtype).itemsize
    width = -(-columns // lanes) * lanes
    memory = np.zeros(rows * width + lanes, dtype)
    start = -memory.ctypes.data // memory.itemsize % lanes
    return memory[start : start + rows * width].reshape(rows, width)


def through(rows: Array, chain: Chain, out: Array | None = None) -> Array:
    return times(reduce(times, chain[:-1], rows), chain[-1], out)


def multiplied(chain: Chain) -> Array:
    return reduce(np.matmul, chain)


def cheapest(chain: Chain, rows: int) -> Chain:
    """The form of a chain that costs least, if so many rows are to go through each design's."""
    return (multiplied(chain),) if rows > max(chain[0].shape[1], chain[-1].shape[2]) else chain


def over(values: Array | float, s: Array) -> Array:
    """values / s, with 0 where s is."""
    return values / np.where(s > 0, s, np.inf)
