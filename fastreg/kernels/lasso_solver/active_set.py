"""Exact lasso solves that grow and prune the support.

The column that a soft-threshold step would move furthest joins the support. With the signs fixed
the objective is quadratic there, so one Newton step minimises it; a coefficient that reaches zero
on the way leaves. See Osborne, Presnell and Turlach (2000), and Lawson and Hanson (1974).
"""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..linalg.row_sums import combine
from ..simd import (
    LANES,
    iota,
    largest,
    load,
    load_at,
    maximum,
    minimum,
    prefetch,
    store,
    tag_of,
    tagged,
    total,
    where,
    zeros,
)
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from .factor import Factor, append, apply_inverse, remove, skewed, take_factor
from .problem import HUGE, Problem, pull, slack

#: The size of a factor that no longer matches the coefficients.
STALE = -1
#: Elements of the next instance that each move fetches.
FETCH = 320


class ActiveSet(NamedTuple):
    factor: Factor
    sign: Array  # by slot; 0 where a coefficient may cross zero freely
    barrier: Array  # by column: l1, or HUGE on the support
    direction: Array  # by column
    change: Array  # by column: Gram·direction


class Effort(NamedTuple):
    tol: float  # for a method that is not exact
    polish: int  # repeats of the first Newton step, which an ill-conditioned support needs
    largest_support: int
    budget: int  # of moves
    control: Array


@inline
def take_active_set(memory: Arena, capacity: int) -> ActiveSet:
    rows = take(memory, (4, skewed(capacity)))
    return ActiveSet(take_factor(memory, capacity), rows[0], rows[1], rows[2], rows[3])


@helper
def descend(
    problem: Problem,
    gram: Array,
    active: ActiveSet,
    k: int,
    effort: Effort,
    upcoming: Array,
) -> tuple[int, int, bool]:
    """Minimise from a factor of k slots, until optimal, stuck, or out of moves.

    Returns the new k, the moves made, and whether it stopped as the support grew too large.
    """
    factor, size, zero = active.factor, len(gram), zeros(gram)
    _, polish, largest_support, budget, control = effort
    if k == STALE:
        k = _refactor(problem, gram, active)
    for j in range(0, size, LANES):
        store(load(zero, problem.l1, j), active.barrier, j)
        store(zero, active.change, j)
    for slot in range(k):
        _hold(problem, active, slot, problem.w[factor.support[slot]])

    column = _shift(problem, active, size, 0.0)
    settled, moves = k == 0, 0
    while moves < budget and not interrupted(control):
        # Memory is idle while this loop waits on itself, so it fetches the next instance.
        for at in range(moves * FETCH, min((moves + 1) * FETCH, len(upcoming)), 8):
            prefetch(upcoming, at)
        violation = pull(problem.correlation[column], problem.low) - active.barrier[column]
        if settled and (violation <= slack(problem) or k >= largest_support):
            return k, moves, violation > slack(problem)
        if settled:
            _pick_entries(gram, column, factor, k)
        else:
            store(zero, factor.given, k & -LANES)
            for slot in range(k):
                factor.given[slot] = _imbalance(problem, active, slot)
        explained, length, dependent = apply_inverse(factor, k), 1.0, False
        if settled:
            pivot, spread = _pivot(problem, factor, k, column, explained)
            tally = problem.tally[0]
            error = tally.column_error if problem.l1[column] == 0 else 0.0
            dependent = pivot < (tally.noise + error * error) * spread
            if dependent:
                if violation <= (tally.noise + error) * tally.error_scale * math.sqrt(spread):
                    tally.inherited = max(tally.inherited, violation)
                    active.barrier[column] = HUGE
                    column = _shift(problem, active, size, 0.0)
                    continue
                pivot = max(pivot, tally.noise * spread)
            append(factor, k, column, pivot)
            _hold(problem, active, k, problem.correlation[column])
            length = math.copysign(violation / pivot, problem.correlation[column])
            k += 1
        length, blocker = _longest_move(problem, active, k, length)
        if dependent and blocker < 0:
            # Only an exchange makes sense for a column that the Gram matrix cannot tell apart.
            return k - 1, moves, False
        _move(problem, gram, active, k, length)
        column = _shift(problem, active, size, length)
        moves, settled = moves + 1, blocker < 0
        if settled and polish:
            settled, polish = False, polish - 1
        elif not settled:
            column = factor.support[blocker]
            problem.w[column], active.barrier[column] = 0.0, problem.l1[column]
            remove(factor, k, blocker)
            k -= 1
            active.sign[blocker] = active.sign[k]
    return k, moves, False


@inline
def _hold(problem: Problem, active: ActiveSet, slot: int, toward: float) -> None:
    """Put a slot's column on the support, with the sign of `toward`."""
    j = active.factor.support[slot]
    free = problem.l1[j] == 0 and problem.low < 0
    active.sign[slot] = 0.0 if free else -1.0 if toward < 0 else 1.0
    active.barrier[j] = HUGE


@inline
def _pick_entries(gram: Array, column: int, factor: Factor, k: int) -> None:
    """Give the factor a column's Gram entries with the support."""
    for slot in range(0, k, LANES):
        store(load_at(zeros(gram), gram[column], factor.support[slot:k]), factor.given, slot)


@inline
def _imbalance(problem: Problem, active: ActiveSet, slot: int) -> float:
    """Minus the objective's gradient at a slot."""
    j = active.factor.support[slot]
    return problem.correlation[j] - problem.l2[j] * problem.w[j] - problem.l1[j] * active.sign[slot]


@inline
def _shift(problem: Problem, active: ActiveSet, size: int, length: float) -> int:
    """Take length·change off the correlations; return the column whose pull is most in excess."""
    worst = zeros(problem.w)
    tags = iota(worst) + 2.0**52
    for j in range(0, size, LANES):
        correlation = load(worst, problem.correlation, j) - length * load(worst, active.change, j)
        store(correlation, problem.correlation, j)
        excess = pull(correlation, problem.low) - load(worst, active.barrier, j)
        worst = maximum(tagged(excess, tags), worst)
        tags += LANES
    return tag_of(largest(worst))


@inline
def _pivot(
    problem: Problem, factor: Factor, k: int, column: int, explained: float
) -> tuple[float, float]:
    """The part of a column's squared length that is new, and the scale of its rounding error."""
    squares = zeros(problem.w)
    for j in range(0, k, LANES):
        share = load(squares, factor.solved, j)
        squares += share * share
    return 1 + problem.l2[column] - explained, 1 + total(squares)


@inline
def _longest_move(problem: Problem, active: ActiveSet, k: int, length: float) -> tuple[float, int]:
    """Shorten a move along `solved` to where a coefficient first reaches zero; -1 if none does."""
    factor, blocker, lowest = active.factor, -1, 0.0
    for slot in range(np.uintp(k)):
        j, rate = factor.support[slot], factor.solved[slot]
        active.direction[j] = rate
        lowest = minimum(active.sign[slot] * (problem.w[j] + length * rate), lowest)
    # A branch, so that the processor runs ahead with the full length.
    if not lowest < 0:
        return length, blocker
    for slot in range(k):
        w, rate = problem.w[factor.support[slot]], factor.solved[slot]
        if active.sign[slot] * (w + length * rate) < 0:
            length, blocker = -w / rate, slot
    return length, blocker


@inline
def _move(problem: Problem, gram: Array, active: ActiveSet, k: int, length: float) -> None:
    """Move w along `direction`, and leave in `change` what that does to the correlations."""
    support = shaped(active.factor.support, (k,))
    combine(gram, active.direction, support, shaped(active.change, (padded(len(gram), gram),)))
    distance = 0.0
    for slot in range(np.uintp(k)):
        step = length * active.direction[support[slot]]
        w = problem.w[support[slot]] + step
        # In a tie, rounding may carry a second coefficient just past zero.
        problem.w[support[slot]] = 0.0 if active.sign[slot] * w < 0 else w
        distance += abs(step)
    problem.tally[0].error_scale += distance


@helper
def _refactor(problem: Problem, gram: Array, active: ActiveSet) -> int:
    """Factor the support of w, setting to zero what depends on earlier columns. Returns k."""
    factor, k = active.factor, 0
    for column in range(len(gram)):
        w = problem.w[column]
        if w == 0:
            continue
        _pick_entries(gram, column, factor, k)
        pivot, spread = _pivot(problem, factor, k, column, apply_inverse(factor, k))
        if pivot > problem.tally[0].least_pivot * spread:
            append(factor, k, column, pivot)
            k += 1
            continue
        problem.w[column] = 0.0
        problem.tally[0].error_scale += abs(w)
        for j in range(len(gram)):
            problem.correlation[j] += w * gram[column, j]
    return k


@inline
def census(given: Problem, size: int) -> tuple[int, int]:
    """How many coefficients are not zero, and how many zeros ought to move."""
    problem = given.structure.ranked(given, size)
    zero = support = violators = zeros(problem.w)
    for j in range(0, size, LANES):
        excess = pull(load(zero, problem.correlation, j), problem.low) - load(zero, problem.l1, j)
        used = load(zero, problem.w, j) != 0
        support += where(used, 1, zero)
        violators += where(where(used, 0, excess) > slack(problem), 1, zero)
    return int(total(support)), int(total(violators))
