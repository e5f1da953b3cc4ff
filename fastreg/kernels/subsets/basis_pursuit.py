"""The exact fit of least L1 norm, by climbing its dual: max yᵀν with |xⱼᵀν| ≤ costⱼ.

ν moves along the residual until one more constraint is tight. That column joins the fit, and any
whose coefficient would then take the wrong sign leaves, as in non-negative least squares. Each
round shortens the residual, and once that is 0 both problems are solved. See Burger, Möller,
Benning and Osher (2013), "An adaptive inverse scale space method for compressed sensing".
"""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, row
from ..compiler.jit import Array, helper, inline, kernel
from ..lasso_solver.problem import default_tol, pull
from ..linalg.arrays import dot, fill, norm
from ..simd import LANES, Vector, largest, load, maximum, store, where, zeros
from ..status import Status
from .certificate import Dual, guess_and_prove
from .gram_rows import correlate_vector, load_column
from .instances import Data, Outputs, Task, Units
from .leader import challenge, no_leader, place_of
from .pursuit import (
    Pursuit,
    enter,
    examine,
    for_each_instance,
    nears_zero,
    orthogonalise,
    record_fit,
    restart,
    update_correlations,
    use_vectors,
)
from .span import (
    Span,
    add_multiple,
    error_scale,
    exact_rss,
    is_full,
    release,
    rounding_squares,
    size_of,
)

# Stands for a slack of 0, so that of two tight constraints the one pushed harder comes first.
_TIGHT = 1e-200
# In an exact fit, coefficients up to this many times the residual's rounding may be rounding too.
_SUSPECT = 100.0
# The Gram matrix serves until the rss is this share of the terms that it is the difference of.
_UNRESOLVED = 1e-8
# The gap that storing the data and the result may cost, in units of their precision.
_ROUNDING_GAP = 64
# In `priority`: a column that may enter, one that has, and one that waits for another to leave.
_OPEN, _CHOSEN, _WAITING = 1.0, 0.0, -1.0


class Costs(NamedTuple):
    factors: Array  # a block of a chunk, with empty rows for ones
    low: float  # 0 or −∞
    max_iter: int
    data_eps: float  # the coarsest precision of X and y


@inline
def _slack(product: Vector, correlation: Vector, cost: Vector) -> Vector:
    """How far a constraint is from tight, on the side to which the residual pushes it."""
    return maximum(cost - where(correlation > 0, product, -product), _TIGHT)


@inline
def _most_urgent(pursuit: Pursuit, dual: Dual, low: float, noise: float) -> int:
    """The column whose constraint is the first to become tight, or -1 if none ever does."""
    zero, leader = zeros(dual.cost), no_leader(dual.cost)
    for j in range(0, len(dual.cost), LANES):
        correlation = load(zero, pursuit.correlation, j)
        slack = _slack(load(zero, dual.products, j), correlation, load(zero, dual.cost, j))
        push = pull(correlation, low) * maximum(load(zero, pursuit.priority, j), 0)
        score = where(push > noise, push / slack, 0)
        store(score, pursuit.scores, j)
        leader = challenge(leader, score)
    return place_of(leader)


@inline
def _set_costs(pursuit: Pursuit, factors: Array, cost: Array) -> None:
    """Each unit column's share of the objective; infinite for one that is left out."""
    inverse_norm, most = pursuit.basis.inverse_norm, 0.0
    for j in range(len(cost)):
        factor = factors[j] if j < len(factors) else 1.0
        usable = inverse_norm[j] > 0 and factor < np.inf
        cost[j], pursuit.priority[j] = (factor * inverse_norm[j], _OPEN) if usable else (0.0, 0.0)
        most = max(most, cost[j])
    for j in range(len(cost)):
        cost[j] = cost[j] * (1 / most if most else 0.0) if pursuit.priority[j] else np.inf


@inline
def _spare_rss(pursuit: Pursuit) -> float:
    """How far the rss may rise and the fit stay exact; below 0 if it is not."""
    span, tally = pursuit.span, pursuit.span.tally[0]
    if pursuit.orthogonal[0]:
        return exact_rss(span) - tally.rss
    # The Gram matrix can only guess, but a column that goes by mistake will be back.
    scale = error_scale(span)
    return _UNRESOLVED**2 * scale if tally.rss <= tally.noise * scale else -1.0


@inline
def _is_rounding(span: Span, slot: int, spare_rss: float) -> bool:
    """Whether an exact fit would stay exact without this column."""
    if span.coef[slot] ** 2 > _SUSPECT**2 * spare_rss:
        return False
    inverse_pivot = 0.0
    for i in range(size_of(span)):
        inverse_pivot += span.factor.R[i, slot] ** 2
    return span.coef[slot] ** 2 <= spare_rss * inverse_pivot


@inline
def _restore_signs(pursuit: Pursuit, dual: Dual, low: float) -> int:
    """Move to the new fit, dropping each column whose coefficient reaches 0. Returns how many."""
    span, last, dropped = pursuit.span, dual.last_coef, 0
    while True:
        length, leaving, spare_rss = 1.0, -1, _spare_rss(pursuit)
        for slot in range(size_of(span)):
            j, new = span.factor.support[slot], span.coef[slot]
            signed = low == 0 or dual.cost[j] > 0
            if signed and math.copysign(1.0, last[slot]) * new < 0:
                reached = last[slot] / (last[slot] - new)
                if reached <= length:
                    length, leaving = reached, slot
            elif leaving < 0 and _is_rounding(span, slot, spare_rss):
                leaving = slot
        for slot in range(size_of(span)):
            moved = last[slot] + length * (span.coef[slot] - last[slot])
            last[slot] = math.copysign(moved, last[slot])
        if leaving < 0:
            return dropped
        pursuit.priority[span.factor.support[leaving]] = _OPEN
        release(span, leaving, pursuit.orthogonal[0])
        last[leaving], dropped = last[size_of(span)], dropped + 1


@helper
def _relative_gap(X: Array, pursuit: Pursuit, dual: Dual, low: float, error: float) -> float:
    """From ν itself, scaled to be feasible.

    No scaling would mend a column that costs next to nothing, so a breach within `error`, the
    rounding of the products, is charged at the size of the coefficients instead.
    """
    span, objective, length = pursuit.span, 0.0, 0.0
    zero = excesses = breaches = zeros(dual.cost)
    for j in range(len(dual.weights)):
        if dual.weights[j]:
            load_column(X, pursuit.basis, j, span.spare)
            add_multiple(-dual.weights[j], span.spare, dual.vector)
    correlate_vector(X, pursuit.basis, dual.vector, dual.products)
    for j in range(0, len(dual.cost), LANES):
        cost = load(zero, dual.cost, j)
        over = pull(load(zero, dual.products, j), low) - cost
        excesses = maximum(where(over > error, over / cost, 0), excesses)
        breaches = maximum(where(over > error, 0, over), breaches)
    excess, breach = 1 + largest(excesses), largest(breaches)
    for slot in range(size_of(span)):
        objective += dual.cost[span.factor.support[slot]] * abs(span.coef[slot])
        length += abs(span.coef[slot])
    gap = max(objective - dot(span.target, dual.vector) / excess, 0.0) + breach * length
    return min(gap / objective, 1.0) if objective else 0.0


@inline
def _climb(
    X: Array, pursuit: Pursuit, dual: Dual, costs: Costs, control: Array
) -> tuple[int, bool, float]:
    """From ν = 0: the rounds made, whether no column could help, and the rounding of Xᵀν."""
    span, tally = pursuit.span, pursuit.span.tally[0]
    fill(dual.vector, 0.0)
    fill(dual.weights, 0.0)
    fill(dual.products, 0.0)
    of_target, error, rounds, stuck, turned = 0.0, 0.0, 0, False, False
    while tally.rss > exact_rss(span) and rounds < costs.max_iter and not interrupted(control):
        on_vectors = pursuit.orthogonal[0]
        projected = on_vectors and nears_zero(span)  # as in `update_correlations`
        noise = tally.noise * math.sqrt(tally.rss if projected else error_scale(span))
        column = -1 if is_full(span) else _most_urgent(pursuit, dual, costs.low, noise)
        if column < 0:
            if on_vectors:
                stuck = True
                break
            use_vectors(X, pursuit)
            update_correlations(X, pursuit)
            continue
        push, pivot = pursuit.correlation[column], examine(X, pursuit, column)
        if not pivot * push * pursuit.correlation[column] > 0:
            pursuit.priority[column] = _WAITING
            continue

        step = _slack(dual.products[column], push, dual.cost[column]) / abs(push)
        add_multiple(step, pursuit.correlation, dual.products)
        if on_vectors:
            add_multiple(step, span.residual, dual.vector)
        else:
            of_target += step
            for slot in range(tally.size):
                dual.weights[span.factor.support[slot]] += step * span.coef[slot]
        error, rounds = error + step * noise, rounds + 1

        pursuit.priority[column], dual.last_coef[tally.size] = _CHOSEN, math.copysign(0.0, push)
        enter(pursuit, column, pivot)
        if _restore_signs(pursuit, dual, costs.low):
            turned = pursuit.orthogonal[0]
            for j in range(len(pursuit.priority)):
                pursuit.priority[j] = abs(pursuit.priority[j])
        if tally.rss < _UNRESOLVED * error_scale(span):
            use_vectors(X, pursuit)
        if tally.rss > exact_rss(span):
            update_correlations(X, pursuit)

    if turned or not pursuit.orthogonal[0]:  # removals leave their rounding in the vectors
        orthogonalise(X, pursuit.basis, span)
    for slot in range(tally.size):
        span.coef[slot] = max(span.coef[slot], costs.low)
    add_multiple(of_target, span.target, dual.vector)
    return rounds, stuck, error


@inline
def _judge(
    X: Array, pursuit: Pursuit, dual: Dual, costs: Costs, coef: Array, stuck: bool, error: float
) -> tuple[float, Status]:
    """The gap and the status of a fit that will be stored in `coef`."""
    span, tally = pursuit.span, pursuit.span.tally[0]
    eps, tol = np.finfo(coef.dtype).eps, default_tol(coef.itemsize)
    if tally.rss > exact_rss(span) + rounding_squares(span, span.coef) + tol**2 * tally.squares:
        return np.nan, Status.NO_SOLUTION if stuck else Status.MAX_ITER
    gap = _relative_gap(X, pursuit, dual, costs.low, error) + (eps if tally.size else 0.0)
    proven = gap <= tol + _ROUNDING_GAP * max(eps, costs.data_eps)
    return gap, Status.CONVERGED if proven else Status.PRECISION_LIMIT


@inline
def _solve(
    X: Array, pursuit: Pursuit, units: Units, costs: Costs, out: Outputs, i: int, control: Array
) -> None:
    factors, spare = costs.factors[row(costs.factors, i, len(out.status))], pursuit.spare
    dual = Dual(pursuit.spare_vector, spare[0], spare[1], spare[2], spare[3])
    gap, status = np.nan, Status.PRECISION_LIMIT
    _set_costs(pursuit, factors, dual.cost)
    out.effort[i, 0] = guess_and_prove(X, pursuit, dual, costs.low, costs.max_iter)
    if out.effort[i, 0]:
        error = pursuit.span.tally[0].noise * norm(dual.weights)
        gap, status = _judge(X, pursuit, dual, costs, out.coef, False, error)
    # If the Gram matrix's rounding spoils the proof, a second climb does without it.
    for on_vectors in False, True:
        if status != Status.PRECISION_LIMIT:
            break
        restart(pursuit, on_vectors)
        _set_costs(pursuit, factors, dual.cost)  # which opens every column again
        rounds, stuck, error = _climb(X, pursuit, dual, costs, control)
        gap, status = _judge(X, pursuit, dual, costs, out.coef, stuck, error)
        out.effort[i, 0] += rounds
    record_fit(pursuit, units, out, (i, 0))
    out.gap[i, 0] = gap
    if out.status[i, 0] == Status.CONVERGED:
        out.status[i, 0] = status


_each = for_each_instance(_solve)


@kernel
def basis_pursuit_chunk(
    data: Data, costs: Costs, task: Task, out: Outputs, for_x: Array, work: Array, control: Array
) -> None:
    _each(data, costs, task, out, for_x, work, control)
