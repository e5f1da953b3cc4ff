"""Ridge on a sparse X, by conjugate gradients until rounding is all that is left of the gradient.

That is backward stable (Paige and Saunders, 1982). A vector has shape (size, *`lanes`), where
`lanes` is () for one target, and (LANES,) for as many on one design. What that leaves at MAX_ITER
can be finished by steps that are kept orthogonal, which end with the rank but store a vector each.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.dense import Design, deviation, load_design, load_target, row_count, total_weight
from ..design.sparse import columns_of, sparse_design_of, take_sparse_design
from ..design.staging import rounding_of
from ..design.units import to_caller_units
from ..lasso_solver.problem import HUGE, noise
from ..linalg.arrays import EPS, copy, dot, fill, norm
from ..linalg.magnitudes import peak
from ..linalg.sparse_matrix import Lines, line_count
from ..linalg.sparse_products import dot_entries, dot_lines, sum_lines, zero_entry
from ..simd import LANES, Vector, any_lane, entry, set_entry, where
from ..simd.views import operand, shaped
from ..simd.workspace import Arena, arena, measuring_arena, stack, take, words_needed
from ..status import Status
from .conjugate_gradient import Krylov, solve_instance, take_krylov

# Plain steps stay in the span of X's rows, and so reach the w of least norm. Steps on columns of
# equal length do not, but they are not slowed by the columns' units.
_MOST_PLAIN_STEPS = 5_000
# An l2 of this share of a column's mean squares keeps w near that span by itself.
_FIRM_PENALTY = 1e-6
# One below this share of the largest squares does nothing for it. Scaled steps must then change the
# squared length of w by no more than the second share.
_LOST_PENALTY, _SAME_LENGTH = 1e-12, 1e-8


class Regressions(NamedTuple):
    y: Array
    weights: Array
    l2: Array
    support: Array
    intercept: bool
    standardize: bool
    max_steps: int


class RidgeFits(NamedTuple):
    coef: Array
    intercept: Array
    status: Array


class _Iteration(NamedTuple):
    w: Array
    gradient: Array
    direction: Array
    residual: Array
    image: Array
    l2: Array  # one entry
    going: Array  # one entry: 1 until it has converged


class _Scratch(NamedTuple):
    design: Design
    factors: Array  # what each column is multiplied by
    vector: Array
    targets: Array  # the mean and the length of each
    iteration: _Iteration


@inline
def _take_all(memory: Arena, X: Lines, lanes: tuple[int, ...]) -> _Scratch:
    n, p, design = X.length, line_count(X), take_sparse_design(memory, X, True)
    columns, rows = take(memory, (3, p, *lanes)), take(memory, (2, n, *lanes))
    l2, going = take(memory, (1, *lanes)), take(memory, (1, *lanes))
    iteration = _Iteration(columns[0], columns[1], columns[2], rows[0], rows[1], l2, going)
    factors, vector = take(memory, len(design.norm)), take(memory, max(n, p))
    return _Scratch(design, factors, vector, take(memory, (l2.size, 2)), iteration)


@kernel
def sparse_ridge_words(X: Lines, lanes: tuple[int, ...]) -> int:
    memory = measuring_arena()
    _take_all(memory, X, lanes)
    return words_needed(memory)


@kernel
def sparse_ridge(
    X: Lines,
    given: Regressions,
    lanes: tuple[int, ...],
    out: RidgeFits,
    work: Array,
    control: Array,
) -> None:
    scratch, count = _take_all(arena(work), X, lanes), len(out.status)
    designs, side = max(len(given.weights), len(given.support)), len(scratch.targets)
    run = count // designs
    for d in range(designs):
        weights = operand(given.weights[row(given.weights, d, designs)])
        load_design(sparse_design_of(X), weights, given.intercept, scratch.design)
        support = given.support[row(given.support, d, designs)]
        unit = _scale(scratch.design, support, given.standardize, scratch.factors)
        for first in range(d * run, (d + 1) * run, side):
            _solve(
                given, range(first, min(first + side, (d + 1) * run)), unit, scratch, out, control
            )
            report_progress(control, first / count)


@helper
def _scale(design: Design, support: Array, standardize: bool, factors: Array) -> float:
    """Apply the options, and divide by the longest column's length. Returns that, or else NaN."""
    lines, lengths = columns_of(design), design.norm
    if not 0 < total_weight(design) < np.inf:
        return np.nan
    for j in range(len(support)):
        lengths[j] = lengths[j] if support[j] else 0.0
    unit = peak(lengths) or 1.0
    if standardize and unit > 0:
        unit = 1 / deviation(design, 1.0)
    fill(factors, 0.0)
    for j in range(line_count(lines)):
        used = lengths[j] > 0
        factors[j] = factor = 1 / (lengths[j] if standardize else unit) if used else 0.0
        for at in range(lines.starts[j], lines.starts[j + 1]):
            lines.values[at] = factor * lines.values[at] if used else 0.0
        lines.shifts[j] = factor * lines.shifts[j] if used else 0.0
        design.mean[j], lengths[j] = design.mean[j] if used else 0.0, factor * lengths[j]
    return unit


@inline
def _solve(
    given: Regressions,
    members: range,
    unit: float,
    scratch: _Scratch,
    out: RidgeFits,
    control: Array,
) -> None:
    design, factors, vector, targets, state = scratch
    (count, p), n = out.coef.shape, row_count(design)
    for array in state.w, state.residual, state.l2:
        fill(shaped(array, (array.size,)), 0.0)
    side, plain_squares = len(targets), stack(LANES, np.float64)
    residuals, w = shaped(state.residual, (n, side)), shaped(state.w, (p, side))
    l2s, going = shaped(state.l2, (side,)), shaped(state.going, (side,))
    fill(targets[:, 1], np.nan)
    if unit > 0:
        for k, i in enumerate(members):
            targets[k, 0] = load_target(given.y[row(given.y, i, count)], design, vector)
            targets[k, 1] = length = norm(vector[:n]) or 1.0
            l2s[k] = min(given.l2[row(given.l2, i, count)] / unit / unit, HUGE)
            for j in range(n):
                residuals[j, k] = vector[j] / length if length < np.inf else 0.0
        firm = _FIRM_PENALTY * dot(design.norm, design.norm) / p if p <= n else np.inf
        for k in range(side):
            going[k] = l2s[k] < firm
        if dot(going, going):
            _iterate(design, state, False, min(given.max_steps, _MOST_PLAIN_STEPS), control)
        for k in range(side):
            plain_squares[k] = _squares(w[:, k])
        fill(going, 1.0)
        _iterate(design, state, True, given.max_steps, control)
        for k in range(side):
            strayed = abs(_squares(w[:, k]) - plain_squares[k]) > _SAME_LENGTH * plain_squares[k]
            going[k] += strayed and l2s[k] < _LOST_PENALTY
    for k, i in enumerate(members):
        copy(w[:, k], vector)
        intercept = to_caller_units(
            design, vector, factors, targets[k, 1], targets[k, 0], out.coef[i]
        )
        out.intercept[i], out.status[i] = (
            intercept,
            Status.MAX_ITER if going[k] else Status.CONVERGED,
        )
        if not abs(intercept) < np.inf:
            fill(out.coef[i], np.nan)
            out.intercept[i], out.status[i] = np.nan, Status.NOT_FINITE


@inline
def _squares(w: Array) -> float:
    squares = 0.0
    for value in w:
        squares += value * value
    return squares


@inline
def _weight(length: float, l2: Vector, scaled: bool) -> Vector:
    """A column's entry of the preconditioner."""
    return 1 / (length * length + l2) if scaled and length > 0 else 1 + 0 * l2


@helper
def _iterate(design: Design, state: _Iteration, scaled: bool, most: int, control: Array) -> None:
    w, gradient, direction, residual, image, _, _ = state
    n, p, zero = row_count(design), len(w), zero_entry(w)
    lines, l2, going = columns_of(design), entry(state.l2, 0), entry(state.going, 0)
    rounding, size, previous = noise(n) ** 2, zero, zero + np.inf
    for j in range(p):
        size += _weight(design.norm[j], l2, scaled) * design.norm[j] ** 2
        set_entry(direction, j, zero)
    for _ in range(most):
        dot_lines(lines, residual, gradient)
        squares, misfit = zero, dot_entries(residual[:n], residual)
        for j in range(p):
            downhill = entry(gradient, j) - l2 * entry(w, j)
            squares += _weight(design.norm[j], l2, scaled) * downhill * downhill
            set_entry(gradient, j, downhill)
        # The second test ends an exact fit.
        going = where(squares > rounding * size * misfit, where(misfit > rounding, going, 0), 0)
        if not any_lane(going > 0) or interrupted(control):
            break
        repeat, previous = where(going > 0, squares / previous, 0), squares
        for j in range(p):
            move = _weight(design.norm[j], l2, scaled) * entry(gradient, j)
            set_entry(direction, j, move + repeat * entry(direction, j))
        sum_lines(lines, direction, image)
        curvature = dot_entries(image[:n], image) + l2 * dot_entries(direction, direction)
        step = where(going > 0, dot_entries(direction, gradient) / curvature, 0)
        for j in range(p):
            set_entry(w, j, entry(w, j) + step * entry(direction, j))
        for i in range(n):
            set_entry(residual, i, entry(residual, i) - step * entry(image, i))
    set_entry(state.going, 0, going)


@inline
def _take_for_retry(memory: Arena, X: Lines) -> tuple[Design, Krylov, Array]:
    n, p, design = X.length, line_count(X), take_sparse_design(memory, X, True)
    return design, take_krylov(memory, n, p, np.inf), take(memory, (4, max(len(design.norm), n)))


@kernel
def retry_words(X: Lines) -> int:
    memory = measuring_arena()
    _take_for_retry(memory, X)
    return words_needed(memory)


@kernel
def retry_ridge(X: Lines, given: Regressions, out: RidgeFits, work: Array, control: Array) -> None:
    (design, cg, vectors), (count, p) = _take_for_retry(arena(work), X), out.coef.shape
    factors, rounding, y, w = vectors[0], vectors[1, :p], vectors[2], shaped(vectors[3], (1, p))
    steps, no_gram = stack(1, np.float64), cg.basis[:0]
    steps[0] = np.inf
    for i in range(count):
        if out.status[i] != Status.MAX_ITER:
            continue
        weights = operand(given.weights[row(given.weights, i, count)])
        load_design(sparse_design_of(X), weights, given.intercept, design)
        unit = _scale(
            design, given.support[row(given.support, i, count)], given.standardize, factors
        )
        for j in range(p):  # as in `staging.stage`
            offset = abs(design.mean[j]) * factors[j] * np.sqrt(total_weight(design))
            rounding[j] = rounding_of(EPS, p) * (1 + offset / design.norm[j] if offset else 1.0)
        n, mean = row_count(design), load_target(given.y[row(given.y, i, count)], design, y)
        problem = design.matrix[:n], no_gram, rounding, operand(y[:n])
        l2 = min(given.l2[row(given.l2, i, count)] / unit / unit, HUGE)
        if solve_instance(cg, *problem, l2, operand(steps), w, control) == Status.CONVERGED:
            out.intercept[i] = to_caller_units(design, w[0], factors, 1.0, mean, out.coef[i])
            out.status[i] = (
                Status.CONVERGED if abs(out.intercept[i]) < np.inf else Status.NOT_FINITE
            )
