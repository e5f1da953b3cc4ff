"""Steps for a block in lanes: each row holds a register's worth of instances with few columns.

Each has its own Gram matrix, and coefficient j lies in register j.
"""

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.lane_algebra import Upcoming, fetch
from ..prox import momentum, shrink
from ..simd import (
    LANES,
    Vector,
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
from .iterates import KEEP, STEP, THRESHOLD, Block, Row, at_rest, step_row

# Up to this many columns, ISTA keeps its iterate in registers, and reads half the Gram matrix.
_IN_REGISTERS, _FEWER = 8, 4
_TRIANGLE, _SMALL_TRIANGLE = (side * (side + 1) // 2 for side in (_IN_REGISTERS, _FEWER))
_TRIANGLE_SIZE = _TRIANGLE * 2 * LANES  # enough for float32


@helper
def steps_in_lanes(
    block: Block,
    rows: int,
    grams: Array,
    every: Array,
    steps: range,
    accelerate: bool,
    t: float,
    following: Array,
) -> tuple[float, bool]:
    """Take those steps. Returns FISTA's new t, and whether no further step would change a bit.

    `every` is 0, 1, ..., p − 1. Meanwhile `following`, the next block's data, is fetched.
    """
    upcoming = following, stack(1, np.intp)
    upcoming[1][0] = 0
    if len(every) <= _IN_REGISTERS and not accelerate:
        resting, packed = True, stack(_TRIANGLE_SIZE, grams)
        for i in range(rows):
            _pack(grams[i], block.rates[i], packed)
            if len(every) <= _FEWER:
                triangle = load(zeros(grams, _SMALL_TRIANGLE), packed, 0)
                resting &= _in_registers(zeros(grams, _FEWER), triangle, block, i, steps, upcoming)
            else:
                whole = load(zeros(grams, _TRIANGLE), packed, 0)
                resting &= _in_registers(
                    zeros(grams, _IN_REGISTERS), whole, block, i, steps, upcoming
                )
        return t, resting
    repeat = 0.0
    for k in steps:
        if accelerate:
            t, repeat = momentum(t)
        for i in range(np.uintp(rows)):
            point, written = block.points[k & 1, i], block.points[~k & 1, i]
            product = block.offset[i], grams[i], shaped(point, (len(every), lanes(grams))), every
            row = Row(*product, point, written, block.w[i], block.rates[i])
            step_row(point, (row, accelerate, repeat))
        if at_rest(block, rows, k, accelerate):
            return t, True
        fetch(upcoming, 4)
    return t, False


@inline
def _pack(gram: Array, rates: Array, out: Array) -> None:
    """The lower triangle of I − step·(XᵀX + l2·I), row by row, padded with zeros."""
    zero, at = zeros(gram), 0
    keep, step = load(zero, rates, (KEEP, 0)), load(zero, rates, (STEP, 0))
    for i in range(_IN_REGISTERS):
        for j in range(i + 1):
            entry = -step * load(zero, gram, (i, j * lanes(zero))) if i < len(gram) else zero
            store(entry + keep if i == j else entry, out, at)
            at += lanes(zero)


@inline
def _in_registers(
    like: Vector, triangle: Vector, block: Block, i: int, steps: range, upcoming: Upcoming
) -> bool:
    """ISTA on row i. Returns whether it came to rest."""
    one, width, resting = zeros(block.w), block.w.shape[1], False
    threshold = load(one, block.rates, (i, THRESHOLD, 0))
    gain = -load(one, block.rates, (i, STEP, 0)) * load_first(like, block.offset, (i, 0), width)
    w = load_first(like, block.points, (steps.start & 1, i, 0), width)
    for k in steps:
        before, w = w, shrink(add_symmetric(gain, triangle, w), -threshold, threshold)
        fetch(upcoming, 2)
        if k % 16 == 15 and not any_lane(w != before):
            resting = True
            break
    for parity in range(2):
        store_first(w, block.points, (parity, i, 0), width)
    return resting
