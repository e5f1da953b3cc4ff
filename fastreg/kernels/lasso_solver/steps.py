"""One proximal Newton step (Lee, Sun and Saunders, 2014): its length, and what it proves."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import copy, dot
from ..linalg.products import matvec
from ..linalg.row_sums import combine, find_support
from ..losses import Loss
from ..simd import (
    LANES,
    Vector,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    store,
    total,
    where,
    zeros,
)
from ..simd.workspace import Arena, padded, take
from .gap import Certificate
from .model import Model
from .problem import Problem
from .rows import Rows, weight_at
from .solver import drop_anchor

# A step that gains less than this share of the misfit is too short to do harm.
_SHORT = 1e-4
# The share of its first slope that such a step may end with, uphill.
_OVERSHOOT = 0.25
# A step that ends with more than this share of its first slope could well have gone on.
_STEEP = 0.5
_BISECTIONS = 200
# A step is repeated if the secant asks for more than the first of these shares, up to the second.
_LEAST_REPEAT, _MOST_REPEAT = 0.1, 3.0


class Step(NamedTuple):
    """Arrays by row, in the model's units."""

    residual: Array  # before the step
    fit: Array  # what the full step takes off that
    slopes: Array  # of the loss, at a trial point
    # By member:
    moved: Array
    held: Array  # the part of that which is not repeated
    places: Array


class Trial(NamedTuple):
    """The loss at some length of the step."""

    derivative: float  # by the length
    mismatch: float  # the squared distance of the residual from the one that the model foresaw
    misfit: float  # the squared residual, if every row had the mean curvature


class Taken(NamedTuple):
    length: float
    decrement: float  # the squared length of the full step's fit: about twice what it gains
    widest: float  # the largest change of an η, for the full step
    timid: bool  # the objective still falls steeply at the end of that
    trial: Trial


@inline
def take_step(memory: Arena, n: int, p: int, like: Array) -> Step:
    rows, moves = take(memory, (3, padded(n, like))), take(memory, (2, padded(p, like)))
    return Step(
        rows[0], rows[1], rows[2], moves[0], moves[1], take(memory, moves.shape[1], np.uint32)
    )


@helper
def pose(rows: Rows, model: Model, columns: Array, step: Step) -> None:
    """Give the model the loss's gradient. `columns` are the members', cut to the rows' width."""
    zero = squares = zeros(rows.y)
    for i in range(0, columns.shape[1], LANES):
        residual = -load(zero, rows.slope, i) * load(zero, model.to_residual, i)
        store(residual, step.residual, i)
        squares += residual * residual
    matvec(columns, step.residual, model.problem.correlation)
    drop_anchor(model.problem, len(columns), total(squares))


@helper
def fit_of(model: Model, columns: Array, step: Step, out: Array) -> float:
    """What `moved` and the best intercept do to the fit. Returns that intercept's coordinate."""
    count, zero = find_support(step.moved[: padded(len(columns), out)], step.places), zeros(out)
    combine(columns, step.moved, step.places[:count], out)
    if model.constant[0] == 0:
        return 0.0
    along = dot(model.constant[: len(out)], step.residual)
    for i in range(0, len(out), LANES):
        store(load(zero, out, i) + along * load(zero, model.constant, i), out, i)
    return along


@helper
def advance(loss: Loss, rows: Rows, model: Model, columns: Array, width: int, step: Step) -> Taken:
    """Move from the anchor towards the model's minimum, as far as the objective is sure to fall.

    Slopes decide that, since the loss's value may be swamped by that of one far outlier.
    """
    part, state, size = model.problem, model.state[0], len(columns)
    zero = penalty = shift = decrement = widest = zeros(rows.y)
    for k in range(0, size, LANES):
        w, old = load(zero, part.w, k), load(zero, part.anchor_w, k)
        store(w - old, step.moved, k)
        penalty += load(zero, part.l1, k) * (abs(w) - abs(old))
        penalty += 0.5 * load(zero, part.l2, k) * (w - old) * (w + old)
        shift += (w - old) * load(zero, model.shifts, k) / load(zero, model.lengths, k)
    along = fit_of(model, columns, step, step.fit[:width])
    for i in range(0, width, LANES):
        fit = load(zero, step.fit, i)
        decrement += fit * fit
        widest = maximum(abs(fit * load(zero, model.to_eta, i)), widest)
    gain, change, length = total(decrement), total(penalty) + part.structure.rise(part, size), 1.0
    trial = _try(loss, rows, model, step, length, rows.slope[:width])
    rise, short = trial.derivative + change, gain <= _SHORT * trial.misfit < np.inf
    if not rise <= short * (_OVERSHOOT * gain + state.rounding):
        # The objective is convex, so its slopes halfway and at the end bound its change.
        halfway = _try(loss, rows, model, step, 0.5, step.slopes[:width])
        if not rise + halfway.derivative + change <= 0:
            length, trial = _bisect(loss, rows, model, step, width, gain, change)
    _move(rows, model, step, width, length, along - total(shift))
    if length < 1:
        for k in range(0, size, LANES):
            store(load(zero, part.anchor_w, k) + length * load(zero, step.moved, k), part.w, k)
    return Taken(length, gain, largest(widest), rise < -_STEEP * gain, trial)


@inline
def _bisect(
    loss: Loss, rows: Rows, model: Model, step: Step, width: int, gain: float, change: float
) -> tuple[float, Trial]:
    """A length at which the objective still falls, but no longer steeply: past any kink."""
    low, high = 0.0, 1.0
    for turn in range(_BISECTIONS + 1):
        last = turn == _BISECTIONS or (high - low) * gain <= model.state[0].rounding
        length = low if last else (low + high) / 2
        trial = _try(loss, rows, model, step, length, rows.slope[:width])
        if last or -_STEEP * gain <= trial.derivative + change <= 0:
            break
        low, high = (length, high) if trial.derivative + change < 0 else (low, length)
    return length, trial


@helper
def go_further(
    loss: Loss, rows: Rows, model: Model, columns: Array, width: int, step: Step, taken: Taken
) -> None:
    """Repeat a share of a full step that fell short, which costs no pass over the columns.

    A coefficient that would reach 0 stays where it is, so that the factor remains valid.
    """
    part, size, zero = model.problem, len(columns), zeros(rows.y)
    slope = _penalty_slope(part, step.moved[: padded(size, rows.y)], 0.0) + taken.trial.derivative
    share = min(-slope / max(taken.decrement + slope, 0.0), _MOST_REPEAT)
    if not share > _LEAST_REPEAT:
        return
    shift, held = zero, step.held[: padded(size, rows.y)]
    for k in range(0, size, LANES):
        w, moved = load(zero, part.w, k), load(zero, step.moved, k)
        free = where(w * (w + share * moved) > 0, moved, 0)
        store(free, step.moved, k)
        store(moved - free, held, k)
        shift += free * load(zero, model.shifts, k) / load(zero, model.lengths, k)
    combine(columns, held, step.places[: find_support(held, step.places)], step.slopes[:width])
    along = zero
    for i in range(0, width, LANES):
        fit = load(zero, step.fit, i) - load(zero, step.slopes, i)
        store(fit, step.fit, i)
        along += fit * load(zero, model.constant, i)
    end = _try(loss, rows, model, step, share, step.slopes[:width]).derivative
    if end + _penalty_slope(part, step.moved[: padded(size, rows.y)], share) <= -_OVERSHOOT * slope:
        copy(step.slopes[:width], rows.slope)
        _move(rows, model, step, width, share, total(along - shift))
        for k in range(0, size, LANES):
            store(load(zero, part.w, k) + share * load(zero, step.moved, k), part.w, k)


@inline
def _penalty_slope(part: Problem, moved: Array, length: float) -> float:
    """Along `moved`, at so much of it from w, if no sign changes."""
    zero = slope = zeros(moved)
    for k in range(0, len(moved), LANES):
        w, l1, rate = load(zero, part.w, k), load(zero, part.l1, k), load(zero, moved, k)
        slope += rate * where(w > 0, l1, where(w < 0, -l1, 0))
        slope += rate * load(zero, part.l2, k) * (w + length * rate)
    return total(slope)


@inline
def _move(rows: Rows, model: Model, step: Step, width: int, length: float, constant: float) -> None:
    """Take so much of the step in η, and in the intercept, whose full step is `constant`."""
    for i in range(0, width, LANES):
        store(_moved_eta(rows, model, step, length, i), rows.eta, i)
    state = model.state[0]
    state.intercept += length * state.scale * constant / state.constant_length


@inline
def _moved_eta(rows: Rows, model: Model, step: Step, length: float, i: int) -> Vector:
    zero = zeros(rows.y)
    return load(zero, rows.eta, i) + length * load(zero, step.fit, i) * load(zero, model.to_eta, i)


@helper
def _try(loss: Loss, rows: Rows, model: Model, step: Step, length: float, slopes: Array) -> Trial:
    zero = derivative = mismatch = misfit = zeros(slopes)
    for i in range(0, len(slopes), LANES):
        slope = loss.slope(_moved_eta(rows, model, step, length, i), load(zero, rows.y, i))
        store(slope, slopes, i)
        gradient, fit = slope * load(zero, model.to_residual, i), load(zero, step.fit, i)
        error, plain = (
            gradient + load(zero, step.residual, i) - fit,
            gradient * load(zero, model.root, i),
        )
        derivative += gradient * fit
        mismatch, misfit = mismatch + error * error, misfit + plain * plain
    return Trial(total(derivative), total(mismatch), total(misfit) / model.state[0].curvature)


@helper
def certify(
    loss: Loss, rows: Rows, model: Model, dual: Array, found: Certificate, trial: Trial
) -> Certificate:
    """Add the loss's share to the certificate of a problem whose residual is `dual`.

    That is the residual which the model foresaw, in the design's units. Unlike the true one it
    meets the constraints of the intercept and of free columns, and its gap is of second order.
    """
    scale, zero = model.state[0].scale, zeros(dual)
    feasible, gaps, values = zero + 1, zero, zero
    allowance = (
        model.problem.tally[0].noise * scale * np.sqrt(trial.misfit * model.state[0].curvature)
    )
    for i in range(0, len(dual), LANES):
        slope, allowed = _dual_slopes(rows, dual, scale * found.dual_scale, i)
        outside = abs(slope - allowed) * load(zero, rows.root, i) > allowance
        feasible = minimum(where(outside, allowed / slope, 1), feasible)
    shrunk = smallest(feasible)
    for i in range(0, len(dual), LANES):
        eta, y, weight = load(zero, rows.eta, i), load(zero, rows.y, i), weight_at(rows, i)
        slope = _dual_slopes(rows, dual, scale * found.dual_scale * shrunk, i)[1]
        gaps += weight * loss.conjugate_gap(eta, y, slope)
        values += weight * loss.value(eta, y)
    gap, value = total(gaps) / scale / scale, total(values) / scale / scale
    if gap != gap:  # a custom loss has no conjugate, so its quadratic model stands in
        value = 0.5 * trial.misfit
        gap = trial.mismatch + (1 - found.dual_scale * shrunk) * value
    gap = found.gap + (1 - shrunk) * found.penalty + max(gap, 0.0)
    objective = value + found.penalty
    return Certificate(min(gap, objective), objective, found.penalty, found.length, 1.0)


@inline
def _dual_slopes(rows: Rows, dual: Array, scale: float, i: int) -> tuple[Vector, Vector]:
    """The slopes that a multiple of `dual` stands for, and the nearest that the loss has."""
    zero = zeros(dual)
    root = load(zero, rows.root, i)
    slope = where(root > 0, -scale * load(zero, dual, i) / root, 0)
    return slope, minimum(load(zero, rows.most, i), maximum(load(zero, rows.least, i), slope))
