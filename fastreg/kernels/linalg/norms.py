"""The L0, L1 and L2 norms of many vectors."""

import numpy as np

from ..base.jit import Array, inline, kernel
from ..base.simd import (
    LANES,
    Vector,
    bits,
    load,
    load_first,
    prefetch,
    sqrt,
    store_first,
    total,
    where,
    zeros,
)
from ..base.status import Status
from ..base.workspace import operand, shaped, stack
from .arrays import SAFE_SQUARE, careful_norm, fill
from .lane_algebra import get, to_lanes

# Vectors up to this long go one to a lane.
_SHORT = 16
_SHORT_TILE = _SHORT * LANES
_AHEAD = 512


@inline
def _term(x: Vector, order: int) -> Vector:
    """What is not finite gives a term that is not."""
    if order == 0:
        return where(x == 0, 0, 1 + 0 * x)
    return abs(x) if order == 1 else x * x


@kernel
def norm_chunk(x: Array, order: int, norms: Array, status: Array) -> None:
    """Sums are in float64."""
    count, size = x.shape
    columns, sums = (
        shaped(stack(_SHORT_TILE, np.float64), (_SHORT, LANES)),
        stack(LANES, np.float64),
    )
    place, zero = stack(1, np.intp), zeros(sums)
    fill(status, Status.CONVERGED)
    for first in range(0, count, LANES):
        rows, place[0] = x[first : first + LANES], 0
        if size <= _SHORT:
            for j in range(0, size * LANES, 8):
                prefetch(x, (first, j + _AHEAD))
            to_lanes(rows, columns, (shaped(rows, (0,)), place))
            value = zero
            for j in range(size):
                value += _term(get(columns, j), order)
        else:
            for lane in range(len(rows)):
                sums[lane] = _sum(rows[lane], order, sums)
            value = load_first(zero, sums, 0, len(rows))
        sound = bits(value < np.inf)
        if order == 2:
            sound, value = bits(value < 1 / SAFE_SQUARE) & bits(value > SAFE_SQUARE), sqrt(value)
        store_first(value, norms, first, len(rows))
        for lane in range(len(rows) if sound + 1 < 1 << LANES else 0):
            if not sound >> lane & 1:
                length = careful_norm(operand(rows[lane]))
                if order == 2 or length != length:
                    norms[first + lane] = length
                if length != length:
                    status[first + lane] = Status.NOT_FINITE


@inline
def _sum(x: Array, order: int, like: Array) -> float:
    sums, rest, bulk = zeros(like, 4), zeros(like), len(x) & -(4 * LANES)
    for j in range(0, bulk, 4 * LANES):
        for k in range(0, 4 * LANES, 8):
            prefetch(x, j + k + _AHEAD)
        sums += _term(load(sums, x, j), order)
    for j in range(bulk, len(x), LANES):
        prefetch(x, j + _AHEAD)
        rest += _term(load_first(rest, x, j, len(x) - j), order)
    return total(sums) + total(rest)
