"""Steps for a block in rows: each row is one instance, all share X, and zeros are skipped."""

import numpy as np

from ..compiler.jit import helper
from ..linalg.arrays import copy
from ..linalg.row_sums import find_support
from ..prox import momentum
from ..simd.views import shaped
from .gradients import Curvature, Supports, dense_products
from .iterates import KEEP, STEP, THRESHOLD, Block, Row, at_rest, step_row
from .leaps import WIDEST_LEAP, leap, leap_cost

# The size of a support whose row has leapt to the last step.
_LANDED = -2
# Steps for which the zeros must have stayed put before a leap is tried.
_CALM = 10


@helper
def steps_in_rows(
    block: Block,
    rows: int,
    curvature: Curvature,
    supports: Supports,
    sparse_limit: int,
    steps: range,
    accelerate: bool,
    t: float,
) -> tuple[float, bool]:
    """As `steps_in_lanes`. Supports up to `sparse_limit` are multiplied one by one."""
    repeat, places, size, landed = 0.0, supports.places, supports.size, 0
    for i in range(rows):
        size[i] = find_support(block.points[steps.start & 1, i], places[i])
        monotone = (
            block.rates[i, STEP, 0] * curvature.bound[0] <= block.rates[i, KEEP, 0] * 1.000001
        )
        may_leap = monotone and len(curvature.gram) > 0 and not accelerate
        supports.due[i] = steps.start + _CALM if may_leap else steps.stop
    for k in steps:
        if accelerate:
            t, repeat = momentum(t)
        points, following, dense = block.points[k & 1], block.points[~k & 1], 0
        for i in range(np.uintp(rows)):
            if k >= supports.due[i] and _leaps(block, i, curvature, supports, range(k, steps.stop)):
                copy(points[i], following[i])
                size[i], landed = _LANDED, landed + 1
            if size[i] > sparse_limit:
                supports.dense[dense] = i
                dense += 1
        if landed == rows:
            break
        if dense:
            dense_products(curvature, supports, dense, points[:rows], block.offset, block.gradient)
        for i in range(np.uintp(rows)):
            if size[i] == _LANDED:
                continue
            start, count = (
                (block.gradient, 0) if size[i] > sparse_limit else (block.offset, size[i])
            )
            product = start[i], curvature.gram, points[i], shaped(places[i], (count,))
            row = Row(*product, points[i], following[i], block.w[i], block.rates[i])
            if step_row(points[i], (row, accelerate, repeat)):
                size[i] = find_support(following[i], places[i])
                supports.due[i] = max(supports.due[i], k + _CALM)
        if at_rest(block, rows, k, accelerate):
            return t, landed == 0
    return t, False


@helper
def _leaps(block: Block, i: int, curvature: Curvature, supports: Supports, left: range) -> bool:
    """Try to take row i through the steps that are `left`, and say when to try again."""
    size, w = supports.size[i], block.points[left.start & 1, i]
    cost, supports.due[i] = leap_cost(size, len(curvature.gram)), left.stop
    if not 0 < size <= WIDEST_LEAP or len(left) < 2 * cost:
        return False
    own, support = block.rates[i, :, 0], shaped(supports.places[i], (size,))
    rates = np.float64(own[KEEP]), np.float64(own[STEP]), np.float64(own[THRESHOLD])
    if leap(curvature.gram, block.offset[i], rates, support, len(left), w, supports.leaps):
        return True
    supports.due[i] = left.start + max(cost, min(left.start, len(left)) // 4)
    return False
