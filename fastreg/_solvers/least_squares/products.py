"""Many rows times a stack of matrices, or times a chain of such stacks."""

from functools import reduce

import numpy as np

from ..._inputs.containers import Array
from ...kernels.simd import LANES

#: Stacks whose product is a linear map, for each design.
Chain = tuple[Array, ...]

# BLAS does a product of up to this many multiplications in cache, without packing its operands,
# which is up to twice as fast as one product of many rows.
_BLOCK_WORK, _LEAST_BLOCK = 900_000, 12


def times(rows: Array, matrices: Array, out: Array | None = None) -> Array:
    """Each row times its matrix, where equal runs of rows share one."""
    (count, depth, width), block = matrices.shape, _BLOCK_WORK // matrices[0].size
    out = np.empty((len(rows), width), np.result_type(rows, matrices)) if out is None else out
    if len(rows) > _LEAST_BLOCK * count and block >= _LEAST_BLOCK:
        matrices = np.ascontiguousarray(matrices)
    if count == 1 and len(rows) > block >= _LEAST_BLOCK:
        whole = len(rows) - len(rows) % block
        np.matmul(rows[whole:], matrices[0], out=out[whole:])
        np.matmul(
            rows[:whole].reshape(-1, block, depth),
            matrices,
            out=out[:whole].reshape(-1, block, width),
        )
    else:
        np.matmul(rows.reshape(count, -1, depth), matrices, out=out.reshape(count, -1, width))
    return out


def aligned_zeros(rows: int, columns: int) -> Array:
    """A matrix whose rows are padded to whole registers, none of which straddles cache lines."""
    width = -(-columns // LANES) * LANES
    memory = np.zeros(rows * width + LANES)
    start = -memory.ctypes.data // memory.itemsize % LANES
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
