"""Squared loss for a block in lanes, where each instance has its own small Gram matrix."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.lane_algebra import Upcoming, fetch
from ..linalg.row_sums import by_strips
from ..penalties.base import Penalty
from ..simd import (
    LANES,
    Vector,
    add_products,
    add_symmetric,
    any_lane,
    lanes,
    load,
    load_first,
    store,
    store_first,
    zeros,
)
from ..simd.views import shaped
from ..simd.workspace import stack
from .block import (
    L2,
    REST_CHECK,
    STEP,
    Block,
    Plan,
    Row,
    Sum,
    at_rest,
    column_at,
    extrapolate,
    row_at,
    step_jointly,
    sum_and_step,
)
from .step import momentum

# Up to this many columns, ISTA keeps its iterate in registers, and reads half the Gram matrix.
_IN_REGISTERS, _FEWER = 8, 4
_TRIANGLE, _SMALL_TRIANGLE = (side * (side + 1) // 2 for side in (_IN_REGISTERS, _FEWER))
_TRIANGLE_SIZE = _TRIANGLE * 2 * LANES  # enough for float32
#: Up to this many columns, the whole Gram matrices of two rows fit the first-level cache.
INTERLEAVED = 16
_TILE = 8


class LaneDesigns(NamedTuple):
    """Each row's Gram matrix, (p, p·lanes); or, for other losses, its Xᵀ, (p, n·lanes)."""

    matrices: Array
    every: Array  # 0, 1, ..., p − 1
    following: Array  # the next block's data, to fetch meanwhile


@helper
def steps_in_lanes(
    designs: LaneDesigns,
    penalty: Penalty,
    block: Block,
    plan: Plan,
    rows: int,
    steps: range,
    t: float,
) -> tuple[float, bool]:
    """Take those steps. Returns FISTA's new t, and whether no further step would change a bit."""
    grams, upcoming = designs.matrices, (designs.following, stack(1, np.intp))
    upcoming[1][0] = 0
    if plan.p <= _IN_REGISTERS and penalty.is_separable() and not plan.accelerate:
        resting, packed = True, stack(_TRIANGLE_SIZE, grams)
        for i in range(rows):
            _pack(grams[i], block.rates[i], packed)
            task = penalty, block, i, steps, upcoming
            if plan.p <= _FEWER:
                small = load(zeros(grams, _SMALL_TRIANGLE), packed, 0)
                resting &= _in_registers(zeros(grams, _FEWER), small, *task)
            else:
                whole = load(zeros(grams, _TRIANGLE), packed, 0)
                resting &= _in_registers(zeros(grams, _IN_REGISTERS), whole, *task)
        return t, resting
    repeat = 0.0
    for k in steps:
        if plan.accelerate:
            t, repeat = momentum(t)
        for i in range(np.uintp(rows)):
            point, start = block.points[k & 1, i], block.origin[i]
            if plan.p > INTERLEAVED:
                start = block.gradients[0, i]
                _sum_upper_tiles(grams[i], point, block.origin[i], start)
            terms = Sum(start, grams[i], shaped(point, block.shape), designs.every)
            _sum_and_step(point, (terms, penalty, row_at(block, i, k)))
            step_jointly(penalty, block, i, k)
            if plan.accelerate:
                extrapolate(block, i, k, repeat)
        if at_rest(block, rows, k, plan.accelerate):
            return t, True
        fetch(upcoming, 4)
    return t, False


@inline
def _sum_upper_tiles(gram: Array, w: Array, origin: Array, out: Array) -> None:
    """Start the gradient with the tiles above the diagonal, read from their mirror images.

    Those tiles are then never touched, and the rest stay in the first-level cache.
    """
    zero, tile = zeros(gram), zeros(gram, _TILE)
    for j in range(len(gram)):
        store(load(zero, origin, j * lanes(zero)), out, j * lanes(zero))
    for first in range(0, len(gram) - _TILE, _TILE):
        part = load(tile, w, first * lanes(zero))
        for j in range(first + _TILE, len(gram)):
            entries, at = load(tile, gram, (j, first * lanes(zero))), j * lanes(zero)
            store(add_products(load(zero, out, at), entries, part), out, at)


@inline
def _sum_the_rest(like: Vector, j: int, terms: Sum, penalty: Penalty, row: Row) -> bool:
    summed = j // lanes(row.point) & -_TILE if len(terms.gram) > INTERLEAVED else 0
    rest = shaped(terms.support[summed:], (len(terms.gram) - summed,))
    return sum_and_step(like, j, Sum(terms.start, terms.gram, terms.weights, rest), penalty, row)


_sum_and_step = by_strips(_sum_the_rest)


@inline
def _pack(gram: Array, rates: Array, out: Array) -> None:
    """The lower triangle of I − step·(XᵀX + l2·I), row by row, padded with zeros."""
    zero, at = zeros(gram), 0
    step = load(zero, rates, (STEP, 0))
    keep = 1 - step * load(zero, rates, (L2, 0))
    for i in range(_IN_REGISTERS):
        for j in range(i + 1):
            entry = -step * load(zero, gram, (i, j * lanes(zero))) if i < len(gram) else zero
            store(entry + keep if i == j else entry, out, at)
            at += lanes(zero)


@inline
def _in_registers(
    like: Vector,
    triangle: Vector,
    penalty: Penalty,
    block: Block,
    i: int,
    steps: range,
    upcoming: Upcoming,
) -> bool:
    """ISTA on row i. Returns whether it came to rest."""
    step, width, resting = load(zeros(block.w), block.rates, (i, STEP, 0)), block.w.shape[1], False
    column = column_at(like, row_at(block, i, 0), 0, width)
    gain = -step * load_first(like, block.origin, (i, 0), width)
    w = load_first(like, block.points, (steps.start & 1, i, 0), width)
    for k in steps:
        before, w = w, penalty.prox(add_symmetric(gain, triangle, w), step, column)
        fetch(upcoming, 2)
        if (k + 1) % REST_CHECK == 0 and not any_lane(w != before):
            resting = True
            break
    for parity in range(2):
        store_first(w, block.points, (parity, i, 0), width)
    return resting
