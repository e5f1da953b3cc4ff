"""Solves on sparse columns, at a cost that grows with their entries and not with their pairs.

Sweeps of coordinate descent find the support and its signs. Once they slow down, conjugate
gradients minimise on that support, and a projected search restores the signs, as in Moré and
Toraldo (1991). Moves are summed apart from w, so that rounding w does not limit them.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import dot, fill
from ..linalg.row_sums import find_support
from ..linalg.sparse_matrix import Lines, Sparse, is_centred, line_count
from ..linalg.sparse_products import add_line, dot_line, dot_lines, sum_lines
from ..simd import LANES, largest, load, maximum, minimum, store, total, where, zeros
from ..simd.views import shaped
from ..simd.workspace import padded
from .accelerated import Momentum
from .gap import duality_gap, tolerated
from .problem import Problem, pull, slack

# Sweeps go on while each leaves less than this share of the squared steps of the last, or while
# they change more than this share of the signs.
_FAST_SWEEP, _MANY_CHANGES = 0.3, 0.02
_MOST_SWEEPS = 30
# Conjugate gradients do not see the zeros, so they stop at this share of their squared gradient.
_UNSEEN = 1e-6
# Once a sign has changed they take as many steps again, but at least these.
_STEPS_PAST_ZERO = 8
_BACKTRACK = 0.3
# Aiming this far within the tolerance saves a last, short turn.
_MARGIN = 0.5


class Sweep(NamedTuple):
    along: float  # the multiple of the constant that `Momentum.fit` has in excess
    squares: float  # of the gradient that it met
    changes: int  # of sign
    moved: int  # coefficients


class Face(NamedTuple):
    """The support, and vectors by its slots."""

    support: Array
    gradient: Array  # negated
    direction: Array
    move: Array
    image: Array  # by row


@helper
def descend_by_coordinates(
    problem: Problem,
    gram: Array,
    columns: Sparse,
    state: Momentum,
    tol: float,
    budget: int,
    control: Array,
) -> tuple[int, bool]:
    """As `accelerate`, from the anchor. A step is one pass over the columns."""
    lines, size, tally = columns.lines, len(columns), problem.tally[0]
    width, error_scale, steps = padded(size, gram), tally.error_scale, 0
    fill(state.moved[:width], 0.0)
    fill(state.change[size:width], 0.0)
    fill(state.fit, 0.0)
    goal = _goal(problem, size, tol)
    while goal >= 0 and steps < budget and not interrupted(control):
        along, last, moved = 0.0, np.inf, 0
        for _ in range(min(_MOST_SWEEPS, budget - steps)):
            along, squares, changes, moved = _sweep(problem, lines, state, along)
            steps, rate, last = steps + 1, squares / last, squares
            slow = rate > _FAST_SWEEP and changes <= _MANY_CHANGES * moved
            if slow or squares * (rate or 1) <= goal:
                break
        _correlate(problem, lines, state, error_scale)
        goal = _goal(problem, size, tol)
        if goal >= 0 and moved and steps < budget:
            steps += _minimise_on_support(problem, lines, state, goal, budget - steps, control)
            if steps >= budget or interrupted(control):
                _correlate(problem, lines, state, error_scale)
    return steps, goal < 0


@helper
def _sweep(problem: Problem, lines: Lines, state: Momentum, along: float) -> Sweep:
    fit, centred, squares, changes, moved = state.fit, is_centred(lines), 0.0, 0, 0
    for k in range(np.uintp(line_count(lines))):
        w, l1, l2 = problem.w[k], problem.l1[k], problem.l2[k]
        share = 1 / (1 + l2)
        downhill = problem.anchor_correlation[k] - l2 * w - dot_line(lines, k, fit)
        if centred:
            downhill += lines.shifts[k] * along
        step = maximum(minimum(-w, (downhill + l1) * share), (downhill - l1) * share)
        step = maximum(step, problem.low - w)
        if step != 0:
            add_line(lines, k, step, fit)
            problem.w[k] = w + step
            state.moved[k] += step
            along, squares = along + lines.shifts[k] * step, squares + (step * (1 + l2)) ** 2
            changes, moved = changes + (w * (w + step) <= 0), moved + 1
    return Sweep(along, squares, changes, moved)


@inline
def _correlate(problem: Problem, lines: Lines, state: Momentum, error_scale: float) -> None:
    sum_lines(lines, state.moved, state.fit)
    dot_lines(lines, state.fit, state.change)
    zero = distance = zeros(problem.w)
    for j in range(0, line_count(lines), LANES):
        correlation = load(zero, problem.anchor_correlation, j) - load(zero, state.change, j)
        store(correlation, problem.correlation, j)
        distance += abs(load(zero, state.moved, j))
    problem.tally[0].error_scale = error_scale + total(distance)


@helper
def _goal(problem: Problem, size: int, tol: float) -> float:
    """To what the squares of the gradient should fall; −1 if they need not or cannot.

    With an l2 the gap is of second order, so the gradient must be within `tol` too.
    """
    zero = squares = worst = zeros(problem.w)
    for j in range(0, size, LANES):
        w, l1 = load(zero, problem.w, j), load(zero, problem.l1, j)
        downhill = load(zero, problem.correlation, j) - load(zero, problem.l2, j) * w
        excess = maximum(pull(downhill, problem.low) - l1, 0)
        excess = where(w > 0, abs(downhill - l1), where(w < 0, abs(downhill + l1), excess))
        squares, worst = squares + excess * excess, maximum(excess, worst)
    found, floor = duality_gap(problem, size), slack(problem) / largest(worst)
    allowed = tolerated(found.objective, problem.tally[0].target_squares, tol, 0.0)
    share = min(_MARGIN * allowed / found.gap, tol * np.sqrt(2 * found.objective) / largest(worst))
    share = max(share, floor)
    return (_MARGIN * share) ** 2 * total(squares) if share < 1 else -1.0


@inline
def _has_sign(problem: Problem, j: int) -> bool:
    return problem.l1[j] > 0 or problem.low == 0


@inline
def _downhill(problem: Problem, j: int) -> float:
    w = problem.w[j]
    return problem.correlation[j] - problem.l2[j] * w - np.copysign(problem.l1[j], w)


@helper
def _curvature(problem: Problem, lines: Lines, face: Face, vector: Array) -> tuple[float, float]:
    """Along a vector by slots, whose `image` lacks the second result times the constant."""
    along = ridge = 0.0
    fill(face.image, 0.0)
    for slot in range(len(face.support)):
        j, value = face.support[slot], vector[slot]
        add_line(lines, j, value, face.image)
        along, ridge = along + lines.shifts[j] * value, ridge + problem.l2[j] * value * value
    return dot(face.image, face.image) - along * along + ridge, along


@helper
def _minimise_on_support(
    problem: Problem, lines: Lines, state: Momentum, goal: float, budget: int, control: Array
) -> int:
    """From current correlations. Moves w and `state.fit`, and returns the steps."""
    size = find_support(problem.w[: padded(line_count(lines), problem.w)], state.places)
    vectors = state.point_correlation[:size], state.point[:size], state.trial[:size]
    face = Face(state.places[:size], *vectors, shaped(lines.spare, (lines.length,)))
    support, gradient, direction, move, image = face
    scaled, signed = 0.0, False
    for slot in range(size):
        j = support[slot]
        gradient[slot] = downhill = _downhill(problem, j)
        direction[slot], move[slot] = downhill / (1 + problem.l2[j]), 0.0
        scaled, signed = scaled + downhill * direction[slot], signed | _has_sign(problem, j)
    squares, steps, last = dot(gradient, gradient), 0, budget
    goal = max(goal, _UNSEEN * squares * signed)
    while squares > goal and steps < last and not interrupted(control):
        curvature, along = _curvature(problem, lines, face, direction)
        least = problem.tally[0].noise * dot(direction, direction)
        length = dot(gradient, direction) / max(curvature, least)
        previous, scaled, crossed, steps = scaled, 0.0, False, steps + 1
        for slot in range(size):
            j, rate = support[slot], direction[slot]
            change = dot_line(lines, j, image) - lines.shifts[j] * along + problem.l2[j] * rate
            gradient[slot] = downhill = gradient[slot] - length * change
            move[slot] = moved = move[slot] + length * rate
            state.change[slot] = preconditioned = downhill / (1 + problem.l2[j])
            scaled += downhill * preconditioned
            crossed |= (problem.w[j] * (problem.w[j] + moved) < 0) & _has_sign(problem, j)
        for slot in range(size):
            direction[slot] = state.change[slot] + (scaled / previous) * direction[slot]
        squares = dot(gradient, gradient) if curvature > least else 0.0
        if crossed:
            last = min(last, steps + max(steps, _STEPS_PAST_ZERO))
    return steps + _search(problem, lines, state, face)


@inline
def _search(problem: Problem, lines: Lines, state: Momentum, face: Face) -> int:
    """Take a share of the move, with each coefficient stopped at 0, that lowers the objective."""
    support, _, trial, move, image = face
    share, safe, steps = 1.0, 1.0, 0
    for slot in range(len(support)):
        w = problem.w[support[slot]]
        if w * (w + move[slot]) < 0 and _has_sign(problem, support[slot]):
            safe = min(safe, -w / move[slot])
    while True:
        slope = 0.0
        for slot in range(len(support)):
            j = support[slot]
            w, step = problem.w[j], share * move[slot]
            stopped = _has_sign(problem, j) and w * step < 0 and share >= -w / move[slot]
            trial[slot] = -w if stopped else step
            slope += trial[slot] * _downhill(problem, j)
        (curvature, along), steps = _curvature(problem, lines, face, trial), steps + 1
        if share <= safe or slope > 0.5 * curvature:
            break
        share = max(_BACKTRACK * share, safe)
    for slot in range(len(support)):
        problem.w[support[slot]] += trial[slot]
        state.moved[support[slot]] += trial[slot]
    for i in range(len(image)):
        state.fit[i] += image[i] - along * lines.constant[i]
    return steps
