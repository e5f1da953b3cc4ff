"""The active-set method within bounds, and with a total.

A coefficient's cost is linear between its bounds and 0. Those in the factor stay on one such piece,
and the rest wait where they are. With a total, each Newton step is projected to keep the sum.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...chunks import interrupted
from ...compiler.jit import Array, helper, inline
from ...linalg.arrays import EPS, copy, dot
from ...linalg.row_sums import combine
from ...simd import LANES, iota, largest, load, maximum, store, tag_of, tagged, total, where, zeros
from ...simd.views import shaped
from ...simd.workspace import Arena, padded, take
from ..active_set import STALE, ActiveSet, Effort
from ..factor import Factor, append, apply_inverse, remove, skewed
from ..problem import HUGE, Problem, slack

# Roundings that a sum of coefficients may hold.
_ROUNDINGS = 4


class Pieces(NamedTuple):
    # By column. It moves if its correlation is above `up` or below `down`.
    up: Array
    down: Array
    # By slot:
    floor: Array
    ceiling: Array
    slope: Array  # of the L1 term between those
    response: Array  # the factor's inverse times the rates


@inline
def take_pieces(memory: Arena, p: int) -> Pieces:
    rows = take(memory, (6, skewed(p)))
    return Pieces(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5])


@helper
def shortfall(box: Any, w: Array, size: int) -> tuple[float, float]:
    """What the sum lacks of the total, if there is one, and how much of that may be rounding."""
    zero = terms = sizes = zeros(w)
    if not box.shared.sum[0].fixed:
        return 0.0, 0.0
    for j in range(0, size, LANES):
        term = load(zero, box.rate, j) * load(zero, w, j)
        terms, sizes = terms + term, sizes + abs(term)
    return box.shared.sum[0].total - total(terms), _ROUNDINGS * EPS * total(sizes)


@helper
def descend_in_box(
    box: Any, problem: Problem, gram: Array, active: ActiveSet, k: int, effort: Effort
) -> tuple[int, int, bool]:
    """As `active_set.descend`."""
    factor, pieces, facts, size = active.factor, box.shared.pieces, box.shared.sum[0], len(gram)
    tally, polish, mended = problem.tally[0], effort.polish, False
    _set_barriers(box, problem, active, size)
    if k <= 0:
        facts.stiffness = 1 / (dot(box.rate[:size], box.rate) or 1.0) if facts.fixed else 0.0
    if k == STALE:
        k = _refactor(box, problem, gram, factor)
    for slot in range(k):
        j = factor.support[slot]
        _hold(box, problem, j, slot, problem.w[j] < box.high[j])

    column, settled, moves = _shift(box, problem, active, size, 0.0), k == 0, 0
    while moves < effort.budget and not interrupted(effort.control):
        length, missing, dependent = 1.0, 0.0, False
        if settled:
            net = problem.correlation[column] - facts.multiplier * box.rate[column]
            rising = net > pieces.up[column]
            violation = net - pieces.up[column] if rising else pieces.down[column] - net
            wanted = violation > slack(problem) + tally.noise * abs(net)
            if not wanted or k >= effort.largest_support:
                missing, rounding = shortfall(box, problem.w, size)
                if mended or k == 0 or not abs(missing) > rounding:
                    return k, moves, wanted
                settled, mended = False, True
                continue
            pivot, spread = _pivot(box, problem, gram, factor, k, column)
            error = tally.column_error if problem.l1[column] == 0 else 0.0
            dependent = pivot < (tally.noise + error * error) * spread
            if dependent:
                if violation <= (tally.noise + error) * tally.error_scale * math.sqrt(spread):
                    tally.inherited = max(tally.inherited, violation)
                    pieces.up[column], pieces.down[column] = HUGE, -HUGE
                    column = _shift(box, problem, active, size, 0.0)
                    continue
                pivot = max(pivot, tally.noise * spread)
            append(factor, k, column, pivot)
            _hold(box, problem, column, k, rising)
            length, pieces.response[k] = (violation if rising else -violation) / pivot, 0.0
            k += 1
            if facts.fixed:
                share = _rated(box, factor, k, factor.solved) / pivot
                for slot in range(k):
                    pieces.response[slot] += share * factor.solved[slot]
        else:
            missing, rounding = shortfall(box, problem.w, size)
            missing *= abs(missing) > rounding
            _newton_direction(box, problem, factor, k)
        change = _project(box, factor, k, length, missing)
        share, blocker = _longest_move(pieces, problem, factor, k)
        if dependent and blocker < 0:
            return k - 1, moves, False
        _move(pieces, problem, gram, active, k, share, blocker)
        facts.multiplier += share * change
        moves, settled = moves + 1, blocker < 0
        if settled and polish:
            settled, polish = False, polish - 1
        elif not settled:
            _release(box, problem, factor, k, blocker)
            k -= 1
            settled = k == 0
        column = _shift(box, problem, active, size, share)
    return k, moves, False


@helper
def _set_barriers(box: Any, problem: Problem, active: ActiveSet, size: int) -> None:
    zero, pieces = zeros(problem.w), box.shared.pieces
    for j in range(0, size, LANES):
        w, l1, l2 = load(zero, problem.w, j), load(zero, problem.l1, j), load(zero, problem.l2, j)
        up, down = _barriers(w, l1, l2, load(zero, box.low, j), load(zero, box.high, j))
        store(up, pieces.up, j)
        store(down, pieces.down, j)
        store(zero, active.change, j)


@inline
def _barriers(w: Any, l1: Any, l2: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The slopes of the penalties on each side of w."""
    up, down = l2 * w + where(w >= 0, l1, -l1), l2 * w + where(w > 0, l1, -l1)
    return where(w < high, up, HUGE), where(w > low, down, -HUGE)


@inline
def _hold(box: Any, problem: Problem, j: int, slot: int, rising: bool) -> None:
    """Put a slot's column on the piece above its coefficient, or on that below."""
    pieces, w, l1 = box.shared.pieces, problem.w[j], problem.l1[j]
    positive = w > 0 or (w == 0 and rising)
    pieces.floor[slot] = max(box.low[j], 0.0) if l1 and positive else box.low[j]
    pieces.ceiling[slot] = min(box.high[j], 0.0) if l1 and not positive else box.high[j]
    pieces.slope[slot], pieces.up[j], pieces.down[j] = l1 if positive else -l1, HUGE, -HUGE


@inline
def _release(box: Any, problem: Problem, factor: Factor, k: int, slot: int) -> None:
    pieces, j, last = box.shared.pieces, factor.support[slot], k - 1
    column = problem.w[j], problem.l1[j], problem.l2[j], box.low[j], box.high[j]
    pieces.up[j], pieces.down[j] = _barriers(*column)
    remove(factor, k, slot)
    pieces.floor[slot], pieces.ceiling[slot] = pieces.floor[last], pieces.ceiling[last]
    pieces.slope[slot] = pieces.slope[last]


@inline
def _shift(box: Any, problem: Problem, active: ActiveSet, size: int, length: float) -> int:
    """Take length·change off the correlations; return the column furthest past a barrier."""
    zero = worst = zeros(problem.w)
    tags, pieces = iota(zero) + 2.0**52, box.shared.pieces
    for j in range(0, size, LANES):
        correlation = load(zero, problem.correlation, j) - length * load(zero, active.change, j)
        store(correlation, problem.correlation, j)
        net = correlation - box.shared.sum[0].multiplier * load(zero, box.rate, j)
        excess = maximum(net - load(zero, pieces.up, j), load(zero, pieces.down, j) - net)
        worst = maximum(tagged(excess, tags), worst)
        tags += LANES
    return min(tag_of(largest(worst)), size - 1)


@helper
def _solve(factor: Factor, k: int) -> float:
    return apply_inverse(factor, k)


@inline
def _pivot(
    box: Any, problem: Problem, gram: Array, factor: Factor, k: int, column: int
) -> tuple[float, float]:
    """The part of a column's squared length that is new, and the scale of its rounding error.

    The rates count as one more row of X, so that columns which only the total tells apart differ.
    """
    entry = box.shared.sum[0].stiffness * box.rate[column]
    store(zeros(gram), factor.given, k & -LANES)
    for slot in range(k):
        j = factor.support[slot]
        factor.given[slot] = gram[column, j] + entry * box.rate[j]
    own = entry * box.rate[column]
    pivot = gram[column, column] + own + problem.l2[column] - _solve(factor, k)
    return pivot, 1 + own + dot(factor.solved[:k], factor.solved)


@inline
def _rated(box: Any, factor: Factor, k: int, by_slot: Array) -> float:
    """What a move adds to the sum."""
    added = 0.0
    for slot in range(k):
        added += box.rate[factor.support[slot]] * by_slot[slot]
    return added


@inline
def _newton_direction(box: Any, problem: Problem, factor: Factor, k: int) -> None:
    pieces, facts = box.shared.pieces, box.shared.sum[0]
    store(zeros(problem.w), factor.given, k & -LANES)
    if facts.fixed:
        for slot in range(k):
            factor.given[slot] = box.rate[factor.support[slot]]
        _solve(factor, k)
        copy(factor.solved[:k], pieces.response)
    for slot in range(k):
        j = factor.support[slot]
        net = problem.correlation[j] - facts.multiplier * box.rate[j]
        factor.given[slot] = net - problem.l2[j] * problem.w[j] - pieces.slope[slot]
    _solve(factor, k)


@inline
def _project(box: Any, factor: Factor, k: int, length: float, missing: float) -> float:
    """Turn `solved` into a step that adds `missing` to the sum. Returns the multiplier's step."""
    response, step = box.shared.pieces.response, factor.solved
    for slot in range(k):
        step[slot] *= length
    if not box.shared.sum[0].fixed:
        return 0.0
    change = (_rated(box, factor, k, step) - missing) / _rated(box, factor, k, response)
    for slot in range(k):
        step[slot] -= change * response[slot]
    if k == 1:  # rounding must not push the only slot off its piece
        step[0] = missing / box.rate[factor.support[0]]
    return change


@inline
def _longest_move(pieces: Pieces, problem: Problem, factor: Factor, k: int) -> tuple[float, int]:
    """The share of the step up to where a slot first reaches the end of its piece; -1 for none."""
    share, blocker = 1.0, -1
    for slot in range(k):
        w, step = problem.w[factor.support[slot]], factor.solved[slot]
        if not pieces.floor[slot] <= w + share * step <= pieces.ceiling[slot]:
            end = pieces.ceiling[slot] if step > 0 else pieces.floor[slot]
            share, blocker = (end - w) / step, slot
    return share, blocker


@inline
def _move(
    pieces: Pieces,
    problem: Problem,
    gram: Array,
    active: ActiveSet,
    k: int,
    share: float,
    blocker: int,
) -> None:
    """Take that share, and leave in `change` what the whole step does to the correlations."""
    support, distance = shaped(active.factor.support, (k,)), 0.0
    for slot in range(k):
        j, step = support[slot], active.factor.solved[slot]
        w = math.copysign(np.inf, step) if slot == blocker else problem.w[j] + share * step
        problem.w[j] = min(max(w, pieces.floor[slot]), pieces.ceiling[slot])
        active.direction[j], distance = step, distance + abs(share * step)
    problem.tally[0].error_scale += distance
    combine(gram, active.direction, support, shaped(active.change, (padded(len(gram), gram),)))


@helper
def _refactor(box: Any, problem: Problem, gram: Array, factor: Factor) -> int:
    """Factor the coefficients that lie inside a piece, but for those that depend on others."""
    k = 0
    for column in range(len(gram)):
        if problem.w[column] and box.low[column] < problem.w[column] < box.high[column]:
            pivot, spread = _pivot(box, problem, gram, factor, k, column)
            if pivot > problem.tally[0].least_pivot * spread:
                append(factor, k, column, pivot)
                k += 1
    return k
