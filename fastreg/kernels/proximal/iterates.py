"""One ISTA or FISTA step for a block of least-squares problems.

A block lies in rows (`row_steps`) or in lanes (`lane_steps`), which differ only in their product.
"""

from typing import NamedTuple

from ..compiler.jit import Array, inline
from ..linalg.row_sums import add_rows, by_strips
from ..prox import shrink
from ..simd import Vector, bits, differ, lanes, load, store, zeros
from ..simd.workspace import Arena, take

#: Along the second axis of `Block.rates`: 1 − step·l2, the step size, and step·l1.
KEEP, STEP, THRESHOLD = range(3)


class Block(NamedTuple):
    w: Array  # kept up only with acceleration; without, the point is the iterate
    points: Array  # (2, rows, width): step k reads points[k % 2] and writes the other
    offset: Array  # −Xᵀy
    gradient: Array  # of rows whose product is dense
    rates: Array  # (rows, 3, lanes)


class Row(NamedTuple):
    """One row's part in one step. Its gradient is `start` plus `weights`·`gram` over `support`."""

    start: Array
    gram: Array
    weights: Array
    support: Array
    point: Array
    following: Array
    w: Array
    rates: Array


@inline
def take_block(scratch: Arena, rows: int, width: int, like: Array) -> Block:
    arrays = take(scratch, (5, rows, width), like)
    return Block(
        arrays[0], arrays[1:3], arrays[3], arrays[4], take(scratch, (rows, 3, lanes(like)), like)
    )


@inline
def _step_strip(like: Vector, j: int, row: Row, accelerate: bool, repeat: float) -> bool:
    """The whole step for one vector of a row, in registers. Returns whether its zeros moved."""
    gradient = add_rows(load(like, row.start, j), row.gram, row.weights, row.support, j)
    one, point = zeros(row.rates), load(like, row.point, j)
    keep, step = load(one, row.rates, (KEEP, 0)), load(one, row.rates, (STEP, 0))
    threshold = load(one, row.rates, (THRESHOLD, 0))
    w = shrink(keep * point - step * gradient, -threshold, threshold)
    if accelerate:
        previous = load(like, row.w, j)
        store(w, row.w, j)
        w += repeat * (w - previous)
    store(w, row.following, j)
    return differ(w != 0, point != 0)


step_row = by_strips(_step_strip)


@inline
def at_rest(block: Block, rows: int, k: int, accelerate: bool) -> bool:
    """Every few steps: whether the last one changed no bit, so that no later one can."""
    if k % 8 != 7:
        return False
    zero = zeros(block.w)
    for i in range(rows):
        for j in range(0, block.w.shape[1], lanes(zero)):
            point = load(zero, block.points, (0, i, j))
            if bits(point != load(zero, block.points, (1, i, j))):
                return False
            if accelerate and bits(point != load(zero, block.w, (i, j))):
                return False
    return True
