"""Any loss but the squared one, for a block in either layout: the gradient is Xᵀ·slope(Xw)."""

from typing import NamedTuple

from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..linalg.lane_algebra import add_product
from ..linalg.row_sums import combine
from ..losses import Loss
from ..penalties import Penalty
from ..simd import any_lane, lanes, load, splat, store, total, where, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from .block import (
    L2,
    STEP,
    Block,
    Plan,
    at_rest,
    extrapolate,
    per_row,
    step_jointly,
    step_vector,
)
from .lane_steps import LaneDesigns
from .rows_design import RowsDesign, times_transpose, times_x
from .step import momentum

# Registers of slopes at once, since one would wait on its own long chain of results.
_STRIP = 4


class Observations(NamedTuple):
    """Each is flat, and laid out as (rows, `width`) in the way of the block's coefficients.

    X is held with its rows times the `root` of their weights, so that it also gives the step size.
    """

    y: Array
    offset: Array
    root: Array
    inverse_root: Array  # 0 for an absent row
    fits: Array  # Xw, and then the slopes
    width: int


@inline
def take_observations(memory: Arena, rows: int, size: int, like: Array) -> Observations:
    width, strip = padded(size, like), _STRIP * lanes(like)
    table = take(memory, (5, -(-rows * width // strip) * strip), like)
    return Observations(table[0], table[1], table[2], table[3], table[4], width)


@helper
def steps_on_loss(
    loss: Loss,
    design: RowsDesign | LaneDesigns,
    observed: Observations,
    penalty: Penalty,
    block: Block,
    plan: Plan,
    rows: int,
    steps: range,
    t: float,
) -> tuple[float, bool]:
    """As `steps_in_lanes`."""
    zero, repeat, known = zeros(block.w), 0.0, False
    for k in steps:
        gradients, ahead = block.gradients[k & 1], block.gradients[~k & 1]
        if not known:
            _gradients(loss, design, observed, plan, block.points[k & 1, :rows], gradients)
        while True:
            for i in range(rows):
                for j in range(0, block.w.shape[1], lanes(zero)):
                    step_vector(zero, j, load(zero, gradients, (i, j)), penalty, block, i, k)
                step_jointly(penalty, block, i, k)
            if not plan.backtrack:
                break
            _gradients(loss, design, observed, plan, block.points[~k & 1, :rows], ahead)
            if not _halve_long_steps(block, rows, k):
                break
        known = plan.backtrack and not plan.accelerate
        if plan.accelerate:
            t, repeat = momentum(t)
            for i in range(rows):
                extrapolate(block, i, k, repeat)
        if at_rest(block, rows, k, plan.accelerate):
            return t, True
    return t, False


@inline
def _halve_long_steps(block: Block, rows: int, k: int) -> bool:
    """Returns whether any was too long for the curvature along its move d.

    A convex loss rises above its tangent by at most d·(the gradient's change). Unlike a difference
    of values, that stays accurate for short moves.
    """
    zero, any_long = zeros(block.w), False
    for i in range(rows):
        rise = squares = zero
        for j in range(0, block.w.shape[1], lanes(zero)):
            after, before = (~k & 1, i, j), (k & 1, i, j)
            move = load(zero, block.points, after) - load(zero, block.points, before)
            rise += move * (
                load(zero, block.gradients, after) - load(zero, block.gradients, before)
            )
            squares += move * move
        if per_row(block) == 1:
            rise, squares = splat(zero, total(rise)), splat(zero, total(squares))
        step, l2 = load(zero, block.rates, (i, STEP, 0)), load(zero, block.rates, (i, L2, 0))
        # An overflow gives NaN here, and so a shorter step.
        excess = step * (2 * rise + l2 * squares) - squares
        shorter = where(excess <= 0, step, 0.5 * step)
        store(shorter, block.rates, (i, STEP, 0))
        any_long |= any_lane(shorter < step)
    return any_long


@helper
def _gradients(
    loss: Loss,
    design: RowsDesign | LaneDesigns,
    observed: Observations,
    plan: Plan,
    points: Array,
    out: Array,
) -> None:
    fits, zero = shaped(observed.fits, (len(points), observed.width)), zeros(out, _STRIP)
    _times_x(design, points, fits)
    for i in range(0, fits.size, lanes(zero)):
        fit = load(zero, observed.fits, i)
        if plan.weighted:
            fit *= load(zero, observed.inverse_root, i)
        slope = loss.slope(fit + load(zero, observed.offset, i), load(zero, observed.y, i))
        if plan.weighted:
            root = load(zero, observed.root, i)
            slope = where(root > 0, root * slope, 0)
        store(slope, observed.fits, i)
    _times_transpose(design, fits, out)


@inline
def _lanes_times_x(designs: LaneDesigns, points: Array, fits: Array) -> None:
    (_, n, width), side = designs.matrices.shape, lanes(fits)
    p = width // side
    for i in range(len(points)):
        for j in range(0, fits.shape[1], side):
            store(zeros(fits), fits, (i, j))
        X, w = shaped(designs.matrices[i], (n * p, side)), shaped(points[i], (p, side))
        add_product(X, (n, p, p, 1), w, 1.0, shaped(fits[i], (n, side)))


@inline
def _lanes_times_transpose(designs: LaneDesigns, values: Array, out: Array) -> None:
    for i in range(len(values)):
        weights = shaped(values[i], (len(designs.every), lanes(values)))
        combine(designs.matrices[i], weights, designs.every, out[i])


_times_x = by_class({RowsDesign: times_x, LaneDesigns: _lanes_times_x})
_times_transpose = by_class({RowsDesign: times_transpose, LaneDesigns: _lanes_times_transpose})
