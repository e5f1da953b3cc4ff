"""Squared loss for a block in rows: all share one Gram matrix, and zeros are skipped."""

import numpy as np

from .. import penalties
from ..compiler.jit import helper
from ..compiler.terms import by_class
from ..linalg.arrays import copy
from ..linalg.row_sums import by_strips, find_support
from ..simd.views import shaped
from .block import (
    L2,
    STEP,
    STRENGTH,
    Block,
    Plan,
    Sum,
    at_rest,
    extrapolate,
    row_at,
    step_jointly,
    sum_and_step,
)
from .leaps import WIDEST_LEAP, Rates, leap, leap_cost
from .rows_design import RowsDesign, dense_gradients, sparse_limit
from .step import momentum

# The size of a support whose row has leapt to the last step.
_LANDED = -2
# Steps for which the zeros must have stayed put before a leap is tried.
_CALM = 10
# The default step is 1 / L up to this factor, in float32 too.
_ROUNDING = 1 + 1e-6

_sum_and_step = by_strips(sum_and_step)


@helper
def steps_in_rows(
    design: RowsDesign,
    penalty: penalties.Penalty,
    block: Block,
    plan: Plan,
    rows: int,
    steps: range,
    t: float,
) -> tuple[float, bool]:
    """As `steps_in_lanes`."""
    (forms, supports), repeat, landed = design, 0.0, 0
    places, size = supports.places, supports.size
    limit = sparse_limit(2 * plan.n if len(forms.XT) else plan.p, rows) if len(forms.gram) else -1
    may_leap = len(forms.gram) > 0 and not (plan.accelerate or plan.bounded)
    for i in range(rows):
        size[i] = find_support(block.points[steps.start & 1, i], places[i])
        monotone = block.rates[i, STEP, 0] * (forms.bound[0] + block.rates[i, L2, 0]) <= _ROUNDING
        supports.due[i] = steps.start + _CALM if may_leap and monotone else steps.stop
    for k in steps:
        if plan.accelerate:
            t, repeat = momentum(t)
        points, following, dense = block.points[k & 1], block.points[~k & 1], 0
        for i in range(np.uintp(rows)):
            if k >= supports.due[i] and _leaps(penalty, design, block, i, range(k, steps.stop)):
                copy(points[i], following[i])
                size[i], landed = _LANDED, landed + 1
            if size[i] > limit:
                supports.dense[dense] = i
                dense += 1
        if landed == rows:
            break
        if dense:
            dense_gradients(design, dense, points[:rows], block.origin, block.gradients[0])
        for i in range(np.uintp(rows)):
            if size[i] == _LANDED:
                continue
            start, count = (block.gradients[0], 0) if size[i] > limit else (block.origin, size[i])
            terms = Sum(start[i], forms.gram, points[i], shaped(places[i], (count,)))
            moved = _sum_and_step(points[i], (terms, penalty, row_at(block, i, k)))
            step_jointly(penalty, block, i, k)
            if plan.accelerate:
                extrapolate(block, i, k, repeat)
            if moved or plan.accelerate or not penalty.is_separable():
                size[i] = find_support(following[i], places[i])
                supports.due[i] = max(supports.due[i], k + _CALM)
        if at_rest(block, rows, k, plan.accelerate):
            return t, landed == 0
    return t, False


@helper
def _try_leap(design: RowsDesign, block: Block, i: int, left: range) -> bool:
    """Try to take row i through the steps that are `left`, and say when to try again."""
    (forms, supports), w = design, block.points[left.start & 1, i]
    size = supports.size[i]
    cost, supports.due[i] = leap_cost(size, len(forms.gram)), left.stop
    if not 0 < size <= WIDEST_LEAP or len(left) < 2 * cost:
        return False
    step, support = np.float64(block.rates[i, STEP, 0]), shaped(supports.places[i], (size,))
    rates = Rates(1 - step * block.rates[i, L2, 0], step, step * block.rates[i, STRENGTH, 0])
    if leap(forms.gram, block.origin[i], rates, support, len(left), w, supports.leaps):
        return True
    supports.due[i] = left.start + max(cost, min(left.start, len(left)) // 4)
    return False


_leaps = by_class(
    {
        penalties.L1: lambda _, design, block, i, left: _try_leap(design, block, i, left),
        penalties.Penalty: lambda _, design, block, i, left: False,
    }
)
