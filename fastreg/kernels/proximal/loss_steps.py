"""Any loss but the squared one, for a block in either layout: the gradient is Xᵀ·slope(Xw)."""

from typing import NamedTuple

from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..linalg.lane_algebra import get, put
from ..linalg.products import matmul
from ..linalg.row_sums import add_rows, by_strips, find_support
from ..linalg.sparse_matrix import Lines
from ..linalg.sparse_products import dot_lines, sum_lines
from ..losses import Loss
from ..penalties import Penalty
from ..simd import (
    Vector,
    add_products,
    any_lane,
    iota,
    lanes,
    load,
    splat,
    store,
    total,
    where,
    zeros,
)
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
    row_at,
    step_jointly,
    step_vector,
)
from .lane_steps import LaneDesigns
from .rows_design import RowsDesign, times_x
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
    size: int  # of a row, without its padding
    width: int


class Predictors(NamedTuple):
    """Xw, as the sum over `support` of w times the rows of XT."""

    XT: Array
    w: Array
    support: Array


class SparseDesign(NamedTuple):
    """For a block of one row."""

    X: Lines
    fits: Array  # those of `Observations`, with an axis for any lanes
    shape: tuple[int, ...]  # as in `Block`


@inline
def take_observations(memory: Arena, rows: int, size: int, like: Array) -> Observations:
    width, strip = padded(size, like), _STRIP * lanes(like)
    table = take(memory, (5, -(-rows * width // strip) * strip), like)
    return Observations(table[0], table[1], table[2], table[3], table[4], size, width)


@helper
def steps_on_loss(
    loss: Loss,
    design: RowsDesign | LaneDesigns | SparseDesign,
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
            _gradients(design, loss, observed, plan, block.points[k & 1, :rows], gradients)
        while True:
            for i in range(rows):
                for j in range(0, block.w.shape[1], lanes(zero)):
                    step_vector(
                        zero, j, load(zero, gradients, (i, j)), penalty, row_at(block, i, k)
                    )
                step_jointly(penalty, block, i, k)
            if not plan.backtrack:
                break
            _gradients(design, loss, observed, plan, block.points[~k & 1, :rows], ahead)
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


@inline
def _slopes(loss: Loss, observed: Observations, weighted: bool, fit: Vector, i: int) -> Vector:
    """What multiplies the rows of X in the gradient, for a vector of observations from i."""
    if weighted:
        fit *= load(fit, observed.inverse_root, i)
    slope = loss.slope(fit + load(fit, observed.offset, i), load(fit, observed.y, i))
    if not weighted:
        return slope
    root = load(fit, observed.root, i)
    return where(root > 0, root * slope, 0)


@inline
def _add_strip(
    zero: Vector,
    i: int,
    loss: Loss,
    observed: Observations,
    weighted: bool,
    fit: Predictors,
    sums: Array,
) -> bool:
    """Some observations' part of the gradient, while their part of X is in the nearest cache."""
    slopes = _slopes(loss, observed, weighted, add_rows(zero, fit.XT, fit.w, fit.support, i), i)
    if observed.size - i < lanes(zero):  # the padding's slopes need not be finite
        slopes = where(iota(zero) < observed.size - i, slopes, 0)
    for j in range(len(sums)):
        put(sums, j, add_products(get(sums, j), slopes, load(zero, fit.XT, (j, i))))
    return False


_add_strips = by_strips(_add_strip)


@inline
def _one_pass(
    loss: Loss, observed: Observations, weighted: bool, fit: Predictors, sums: Array
) -> None:
    """Fill `sums`, (p, lanes), with each lane's part of the gradient of a block of one row."""
    for j in range(len(sums)):
        put(sums, j, zeros(sums))
    _add_strips(observed.fits[: observed.width], (loss, observed, weighted, fit, sums))


@helper
def _in_lanes(
    designs: LaneDesigns, loss: Loss, observed: Observations, plan: Plan, points: Array, out: Array
) -> None:
    shape = plan.p, lanes(out)
    fit = Predictors(designs.matrices[0], shaped(points, shape), designs.every)
    _one_pass(loss, observed, plan.weighted, fit, shaped(out, shape))


@helper
def _in_rows(
    design: RowsDesign, loss: Loss, observed: Observations, plan: Plan, points: Array, out: Array
) -> None:
    (forms, supports), fits = design, shaped(observed.fits, (len(points), observed.width))
    if plan.per_design == 1:
        support = supports.places[0, : find_support(points[0], supports.places[0])]
        fit = Predictors(forms.XT, points[0], support)
        _one_pass(loss, observed, plan.weighted, fit, supports.sums)
        for j in range(plan.p):
            out[0, j] = total(get(supports.sums, j))
        return
    times_x(design, points, fits)
    _fits_to_slopes(loss, observed, plan.weighted, fits.size)
    matmul(fits[:, : plan.n], forms.X, out)


@helper
def _on_sparse(
    design: SparseDesign, loss: Loss, observed: Observations, plan: Plan, points: Array, out: Array
) -> None:
    sum_lines(design.X, shaped(points, design.shape), design.fits)
    _fits_to_slopes(loss, observed, plan.weighted, design.fits.size)
    dot_lines(design.X, design.fits, shaped(out, design.shape))


@inline
def _fits_to_slopes(loss: Loss, observed: Observations, weighted: bool, size: int) -> None:
    fits, zero = observed.fits, zeros(observed.fits, _STRIP)
    for i in range(0, size, lanes(zero)):
        store(_slopes(loss, observed, weighted, load(zero, fits, i), i), fits, i)


_gradients = by_class({RowsDesign: _in_rows, LaneDesigns: _in_lanes, SparseDesign: _on_sparse})
