"""Moving a chunk's instances into a block: their weights, rates, bounds and starts."""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..linalg.arrays import copy_matrix, fill
from ..losses import Loss, Squared
from ..simd import lanes, largest, splat, zeros
from ..simd.views import shaped
from ..simd.workspace import stack
from ..status import Status
from .block import HIGH, L2, LOW, SCALED_L1, STEP, STRENGTH, Block, Plan, per_row
from .loss_steps import Observations
from .step import ACCELERATED_LIMIT

# A step may pass the stable one by the slack of a tight bound, and by rounding in float32.
_STABLE_WITHIN = 1 + 2e-4
# The most by which the usual bound on ‖X‖₂² exceeds it.
_SLACK = 1.1


class Inputs(NamedTuple):
    """Blocks of a chunk, empty where an option is absent. `order` sorts `steps`."""

    y: Array
    weights: Array
    offset: Array
    l1: Array
    l2: Array
    factors: Array
    low: Array
    high: Array
    step_size: Array
    w0: Array
    steps: Array
    order: Array


class Outputs(NamedTuple):
    iterates: Array
    status: Array
    stable_step: Array


class Seat(NamedTuple):
    """Instance i of so many, and where it is in a block."""

    i: int
    of: int
    row: int
    lane: int


@helper
def scale_by_roots(X: Array, weights: Array, out: Array) -> None:
    """Multiply each row by the root of its weight. One of weight 0 becomes 0, NaN or not."""
    copy_matrix(X, out)
    for i in range(len(X)):
        root = math.sqrt(weights[i])
        for j in range(X.shape[1]):
            out[i, j] = root * out[i, j] if root != 0 else 0


@inline
def weigh_residual(inputs: Inputs, i: int, count: int, out: Array) -> None:
    """Likewise for the residual at w = 0, offset − y."""
    y, offset = inputs.y[row(inputs.y, i, count)], inputs.offset[row(inputs.offset, i, count)]
    weights = inputs.weights[row(inputs.weights, i, count)]
    for j in range(len(y)):
        out[j] = -y[j]
    for j in range(len(offset)):
        out[j] += offset[j]
    for j in range(len(weights)):
        out[j] = math.sqrt(weights[j]) * out[j] if weights[j] != 0 else 0


@helper
def _observe(
    loss: Loss, inputs: Inputs, plan: Plan, seat: Seat, stride: int, observed: Observations
) -> float:
    """Copy an instance's rows. Returns the curvature that sets its first step, or NaN for a bad y.

    Without a bound, that is the largest at w = 0.
    """
    (i, count, place, lane), (low, high) = seat, loss.domain()
    y, offsets = inputs.y[row(inputs.y, i, count)], inputs.offset[row(inputs.offset, i, count)]
    weights, zero = inputs.weights[row(inputs.weights, i, count)], zeros(stack(1, np.float64))
    at, valid, steepest = np.uintp(place * observed.width + lane), True, 0.0
    for j in range(plan.n):
        present = not plan.weighted or weights[j] > 0
        target, offset = y[j] if present else 0, offsets[j] if present and len(offsets) else 0
        observed.y[at], observed.offset[at] = target, offset
        if plan.weighted:
            root = math.sqrt(weights[j])
            observed.root[at], observed.inverse_root[at] = root, 1 / root if present else 0
        if plan.backtrack and present:
            curvature = loss.curvature(splat(zero, offset), splat(zero, target))
            steepest = max(steepest, largest(curvature))
        valid, at = valid & (low <= target <= high), at + np.uintp(stride)
    if not valid:
        return np.nan
    return (steepest or 1.0) if plan.backtrack else loss.max_curvature()


observe = by_class({Squared: lambda *_: 1.0, Loss: _observe})


@inline
def _stable_product(plan: Plan) -> float:
    """Of the step and L, beyond which iterates may grow."""
    return ACCELERATED_LIMIT if plan.accelerate else 2.0


@inline
def is_close_call(bound: float, inputs: Inputs, plan: Plan, i: int, count: int) -> bool:
    """Whether it takes a tighter bound on the loss's curvature to judge the caller's step."""
    if not len(inputs.step_size):
        return False
    step, l2 = (
        inputs.step_size[row(inputs.step_size, i, count)],
        inputs.l2[row(inputs.l2, i, count)],
    )
    return 1 < step * (bound + l2) / _stable_product(plan) < _SLACK


@inline
def admit(
    bound: float,
    curvature: float,
    inputs: Inputs,
    plan: Plan,
    seat: Seat,
    block: Block,
    out: Outputs,
) -> None:
    """Give an instance its rates, columns and start, and settle its status.

    `bound` is on ‖X‖₂², and `curvature` on the loss's. Either is NaN for bad data.
    """
    (i, count, place, lane), stride, limits = seat, per_row(block), np.finfo(block.w.dtype)
    l1, l2 = inputs.l1[row(inputs.l1, i, count)], inputs.l2[row(inputs.l2, i, count)]
    L = bound * curvature + l2 if bound != 0 else l2
    step = 1 / L if L != 0 else 1.0
    if len(inputs.step_size):
        step = inputs.step_size[row(inputs.step_size, i, count)]
    # XᵀX must fit the dtype; it can be 0 only if Xᵀy is too.
    finite = curvature == curvature and (
        bound == 0 or limits.tiny / limits.eps < bound < limits.max
    )
    if bound == 0:
        finite &= _has_rows(inputs.weights[row(inputs.weights, i, count)])
        for j in range(plan.p):
            finite &= block.origin[place, lane + j * stride] == 0
    w0 = inputs.w0[row(inputs.w0, i, count)]
    for j in range(len(w0)):
        block.w[place, lane + j * stride] = block.points[0, place, lane + j * stride] = w0[j]
        finite &= abs(w0[j]) < np.inf
    for j in range(plan.p):
        block.columns[place, SCALED_L1, np.uintp(lane + j * stride)] = l1
    feasible = _set_bounds(inputs, l1, plan, seat, block) if plan.bounded else True
    for at in range(lane, lanes(block.w) if stride == 1 else lane + 1):
        block.rates[place, STEP, at], block.rates[place, L2, at] = step if finite else 0, l2
        block.rates[place, STRENGTH, at] = l1

    out.stable_step[i] = _stable_product(plan) / L if curvature < np.inf else np.inf
    status = Status.CONVERGED if step <= out.stable_step[i] * _STABLE_WITHIN else Status.DIVERGED
    out.status[i] = (status if feasible else Status.NO_SOLUTION) if finite else Status.NOT_FINITE


@inline
def _has_rows(weights: Array) -> bool:
    present = len(weights) == 0
    for weight in weights:
        present |= weight > 0
    return present


@helper
def _set_bounds(inputs: Inputs, l1: float, plan: Plan, seat: Seat, block: Block) -> bool:
    """Apply the penalty factors too. Returns whether some w meets the bounds."""
    i, count, place, lane = seat
    lows, highs = inputs.low[row(inputs.low, i, count)], inputs.high[row(inputs.high, i, count)]
    factors, feasible = inputs.factors[row(inputs.factors, i, count)], True
    table = block.columns[place]
    for j in range(plan.p):
        at, factor = lane + j * per_row(block), factors[j] if len(factors) else 1.0
        low, high = lows[j] if len(lows) else -np.inf, highs[j] if len(highs) else np.inf
        if plan.positive:
            low = max(low, 0.0)
        if factor == np.inf:  # the column is left out
            factor = low = high = 0.0
        table[SCALED_L1, at] = l1 * factor if factor else 0.0
        table[LOW, at], table[HIGH, at] = low, high
        feasible &= low <= high
    return feasible


@inline
def clear(block: Block) -> None:
    """Before new instances are admitted."""
    fill(shaped(block.w, (block.w.size,)), 0)
    fill(shaped(block.points, (block.w.size,)), 0)


@inline
def clear_padding(block: Block, observed: Observations) -> None:
    """Once, so that what no instance fills holds nothing that is slow or could spread."""
    fill(shaped(block.gradients, (block.gradients.size,)), 0)
    fill(shaped(block.rates, (block.rates.size,)), 0)
    fill(shaped(block.columns, (block.columns.size,)), 0)
    for values in observed.y, observed.offset, observed.root, observed.inverse_root, observed.fits:
        fill(values, 0)
