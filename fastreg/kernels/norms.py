"""The L0, L1 and L2 norms of many vectors."""

import math

import numpy as np

from ._jit import Array, inline, kernel
from .arrays import SAFE_SQUARE, careful_norm
from .simd import LANES, Vector, load, load_first, total, where, zeros
from .status import Status
from .workspace import operand


@inline
def _term(x: Vector, order: int) -> Vector:
    """For scalars too. What is not finite gives a term that is not."""
    if order == 0:
        return where(x == 0, 0, 1 + 0 * x)
    return abs(x) if order == 1 else x * x


@kernel
def norm_chunk(x: Array, order: int, like: Array, norms: Array, status: Array) -> None:
    """Sums are in the dtype of `like`."""
    size, one, wide = x.shape[1], zeros(like), zeros(like, 4)
    bulk = size & -(4 * LANES)
    for i in range(len(x)):
        value = 0.0
        if size <= 4:
            for j in range(size):
                value += _term(np.float64(x[i, j]), order)
        else:
            sums, rest = wide, one
            for j in range(0, bulk, 4 * LANES):
                sums += _term(load(wide, x, (i, j)), order)
            for j in range(bulk, size, LANES):
                rest += _term(load_first(one, x, (i, j), size - j), order)
            value = total(sums) + total(rest) if bulk else total(rest)
        if order == 2:
            safe = SAFE_SQUARE < value < 1 / SAFE_SQUARE
            value = math.sqrt(value) if safe else careful_norm(operand(x[i]))
        norms[i], status[i] = value, Status.CONVERGED
        if not norms[i] < np.inf:
            norms[i], status[i] = np.nan, Status.NOT_FINITE
