"""The L0, L1 and L2 norms of many vectors."""

import numpy as np

from ..compiler.jit import Array, inline, kernel
from ..simd import (
    LANES,
    Vector,
    bits,
    lanes,
    load,
    load_down,
    load_first,
    prefetch,
    sqrt,
    store_first,
    total,
    where,
    zeros,
)
from ..simd.views import operand, shaped
from ..simd.workspace import stack
from .arrays import SAFE_SQUARE, careful_norm
from .lane_algebra import get, to_lanes

# Vectors up to this long go one to a lane; from `_FEW` elements on, by transposing.
_FEW, _SHORT = 3, 16
_SHORT_TILE = _SHORT * LANES
_AHEAD, _BLOCK = 512, 2048


@inline
def _term(x: Vector, order: int) -> Vector:
    """What is not finite gives a term that is not."""
    if order == 0:
        return where(x == 0, 0, 1 + 0 * x)
    return abs(x) if order == 1 else x * x


@kernel
def norm_chunk(x: Array, order: int, norms: Array) -> bool:
    """Returns whether all was finite; a norm is NaN where not."""
    count, size = x.shape
    columns, sums = (
        shaped(stack(_SHORT_TILE, np.float64), (_SHORT, LANES)),
        stack(LANES, np.float64),
    )
    zero, finite, safe = zeros(sums), True, SAFE_SQUARE if x.itemsize == 8 else 1e-28
    for first in range(0, count, LANES):
        rows = x[first : first + LANES]
        if size == 1:
            value = _term(load_first(zero, shaped(rows, (len(rows),)), 0, len(rows)), order)
        elif size <= _FEW:
            value = zero
            for j in range(size):
                value += _term(load_down(zero, rows, 0, j), order)
        elif size <= _SHORT:
            for j in range(0, size * LANES, 8):
                prefetch(x, (first, j + _AHEAD))
            to_lanes(rows, columns, None)
            value = zero
            for j in range(size):
                value += _term(get(columns, j), order)
        else:
            for lane in range(len(rows)):
                sums[lane] = _sum(rows[lane], order)
            value = load_first(zero, sums, 0, len(rows))
        sound = bits(value < np.inf)
        if order == 2:
            sound, value = bits(value < 1 / safe) & bits(value > safe), sqrt(value)
        store_first(value, norms, first, len(rows))
        if sound + 1 == 1 << LANES:
            continue
        for lane in range(len(rows)):
            if not sound >> lane & 1:
                length = careful_norm(operand(rows[lane]))
                if order == 2 or length != length:
                    norms[first + lane] = length
                finite &= length == length
    return finite


@inline
def _sum(x: Array, order: int) -> float:
    """In the dtype of x, a block at a time."""
    result = 0.0
    for start in range(0, len(x), _BLOCK):
        sums, rest, end = zeros(x, 4), zeros(x), min(start + _BLOCK, len(x))
        bulk = end & -lanes(sums)
        for j in range(start, bulk, lanes(sums)):
            for k in range(0, lanes(sums), lanes(x)):
                prefetch(x, j + k + _AHEAD)
            sums += _term(load(sums, x, j), order)
        for j in range(bulk, end, lanes(x)):
            prefetch(x, j + _AHEAD)
            rest += _term(load_first(rest, x, j, end - j), order)
        result += total(sums) + total(rest) if bulk else total(rest)
    return result
