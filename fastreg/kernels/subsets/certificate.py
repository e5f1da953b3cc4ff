"""A short way to the fit of least L1 norm: guess it greedily, and find a ν that proves it.

It suffices that xⱼᵀν is ±costⱼ on the support and no larger elsewhere (Fuchs, 2004). The shortest ν
that meets the equalities breaks few of the other constraints, and those become equalities in turn.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, inline
from ..lasso_solver.factor import append, apply_inverse
from ..lasso_solver.problem import pull
from ..linalg.arrays import copy, fill
from ..simd import LANES, list_places, load, store, zeros
from .gram_rows import subtract_rows
from .pursuit import Pursuit, gram_pivot, use_vectors
from .span import Span, error_scale, exact_rss, is_full
from .sweep_operator import best_column, new_direction, sweep

# Greedy steps seldom find a fit that has more columns than this share of the rows.
_SPARSE = 0.35
# A broken constraint is pinned at this share of its bound, which leaves room for rounding.
_INSIDE = 0.999
# Once this share of the rows is pinned, ν is so long that ever more constraints break.
_MOST_PINNED = 0.75


class Dual(NamedTuple):
    """ν = vector − X·weights, plus a multiple of y: the last two while the Gram matrix serves."""

    vector: Array
    weights: Array  # by column
    products: Array  # Xᵀν
    cost: Array  # by column; at most 1
    last_coef: Array  # by slot: the last coefficients that all had their signs; 0 has one too


@inline
def _unresolved(span: Span) -> float:
    """The rss below which the Gram matrix cannot tell a fit from an exact one."""
    return span.tally[0].noise * error_scale(span) + span.tally[0].floor


@inline
def guess_and_prove(X: Array, pursuit: Pursuit, dual: Dual, low: float, most_steps: int) -> int:
    """Fill in the span and ν, and return the steps taken; or 0, if that fails."""
    span, tally, column = pursuit.span, pursuit.span.tally[0], best_column(pursuit)
    while tally.rss > _unresolved(span):
        going = tally.size < min(_SPARSE * len(X), most_steps) and not is_full(span)
        pivot = new_direction(X, pursuit, column) if going and column >= 0 else 0.0
        if not pivot:
            return 0
        column = sweep(pursuit, column, pivot, False)
    steps, size, support = tally.size, 0, span.factor.support
    for slot in range(steps):  # columns that were taken by mistake have ended at 0
        j, coef = support[slot], pursuit.correlation[support[slot]]
        if coef * coef > _unresolved(span):
            support[size], dual.last_coef[size] = j, math.copysign(dual.cost[j], coef)
            size += 1
    if not (size and _pin_constraints(X, pursuit, dual, low, size)):
        return 0
    tally.size = size
    use_vectors(X, pursuit)
    feasible = tally.rss <= exact_rss(span)
    for slot in range(size):
        feasible &= span.coef[slot] >= low
    return steps if feasible else 0


@inline
def _pin_constraints(X: Array, pursuit: Pursuit, dual: Dual, low: float, pinned: int) -> bool:
    """Find ν, given the products that it must have with the first columns, in `last_coef`."""
    factor, tally, zero = pursuit.span.factor, pursuit.span.tally[0], zeros(dual.cost)
    tally.size = 0
    fill(dual.vector, 0.0)
    fill(dual.weights, 0.0)
    fill(pursuit.priority, 1.0)
    while tally.size < pinned:
        for slot in range(tally.size, pinned):
            column = np.intp(factor.support[slot])
            pivot = gram_pivot(X, pursuit, column)
            if not pivot > 0:
                return False
            append(factor, slot, column, pivot)
            tally.size, pursuit.priority[column] = slot + 1, 0.0
        copy(dual.last_coef[:pinned], factor.given)
        apply_inverse(factor, pinned)
        for slot in range(pinned):
            dual.weights[factor.support[slot]] = factor.solved[slot] = -factor.solved[slot]
        subtract_rows(
            pursuit.gram, pursuit.blank, factor.support[:pinned], factor.solved, dual.products
        )
        for first in range(0, len(dual.cost), LANES):
            push = pull(load(zero, dual.products, first), low) * load(zero, pursuit.priority, first)
            store(push / load(zero, dual.cost, first), pursuit.scores, first)
            broken = push > load(zero, dual.cost, first)
            pinned = list_places(broken, first, factor.support, pinned)
        if pinned > tally.size and pinned >= min(_MOST_PINNED * len(X), len(factor.support)):
            return False
        for slot in range(tally.size, pinned):
            j = factor.support[slot]
            dual.last_coef[slot] = math.copysign(_INSIDE * dual.cost[j], dual.products[j])
    return True
