"""The lasso with few columns, one instance in each vector lane.

Sweeps of soft-threshold steps guess the support, and an exact solve on it is checked against the
optimality conditions. An instance that fails a few rounds of that is left to the general solver.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..linalg.lane_algebra import (
    Layout,
    Upcoming,
    add_product,
    fetch,
    flipped,
    get,
    lane_factorise,
    lane_gram,
    lane_solve,
    layout_of,
    put,
    to_lanes,
)
from ..prox import shrink
from ..simd import LANES, Vector, bits, maximum, prefetch, splat, sqrt, where, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, arena, buffer, stack, take
from ..status import Status
from .problem import Settings, noise, pull, tolerated

#: Beyond these, a register's worth of instances no longer fits the cache.
MOST_COLUMNS, MOST_ELEMENTS = 16, 2048
_ROUNDS, _SWEEPS = 4, 10
#: The most iterations that an instance spends here.
MOST_ITERATIONS = _ROUNDS * (_SWEEPS + 1)
# Squared lengths between this and its reciprocal can be multiplied and divided freely.
_SAFE = 1e-60


class Group(NamedTuple):
    """Each array is (size, LANES)."""

    gram: Array
    system: Array  # the Gram matrix of the support, and then its factors
    target: Array  # Xᵀy
    w: Array
    correlation: Array  # Xᵀ(y − Xw)
    # For sweeps, divided by ‖xⱼ‖² + l2: xⱼᵀy, l1, and the Gram entries from column j + 1 round.
    scaled: Array
    cycle: Array  # w, twice over
    solution: Array
    spare: Array
    figures: Array


# Rows of `Group.figures`.
_L1, _L2, _SQUARES, _GAP = range(4)


def lanes_workspace(n: int, p: int) -> Array:
    return buffer((n * p + n + 3 * p * p + 9 * p + 4) * LANES)


@inline
def _take_group(memory: Arena, p: int) -> Group:
    squares, rows = take(memory, (2, p * p, LANES)), take(memory, (4, p, LANES))
    scaled, doubles = take(memory, (p * (p + 1), LANES)), take(memory, (2, 2 * p, LANES))
    figures = take(memory, (4, LANES))
    return Group(
        squares[0],
        squares[1],
        rows[0],
        rows[1],
        rows[2],
        scaled,
        doubles[0],
        rows[3],
        doubles[1],
        figures,
    )


@kernel
def lanes_chunk(
    X: Array,
    transposed: bool,
    y: Array,
    l1: Array,
    l2: Array,
    settings: Settings,
    coef: Array,
    gap: Array,
    n_iter: Array,
    status: Array,
    work: Array,
) -> bool:
    """Solve the PENDING instances that are easy, and say whether any is left."""
    (count, p), n, memory = coef.shape, y.shape[1], arena(work)
    layout, place, left = layout_of(n, p, transposed), stack(1, np.intp), False
    group, flat = _take_group(memory, p), shaped(X, (count, n * p))
    columns, targets = take(memory, (n * p, LANES)), take(memory, (n, LANES))
    rounding = noise(n), np.finfo(coef.dtype).eps if coef.itemsize == 4 else 0.0
    for first in range(0, count, LANES):
        end, place[0] = min(first + LANES, count), 0
        upcoming = shaped(flat[end:], (min(LANES, count - end) * n * p,)), place
        to_lanes(flat[first:end], columns, upcoming)
        to_lanes(y[first:end], targets, upcoming)
        for lane in range(LANES):
            i = min(first + lane, count - 1)
            group.figures[_L1, lane] = l1[row(l1, i, count)]
            group.figures[_L2, lane] = l2[row(l2, i, count)]
        _load(group, columns, layout, targets, upcoming)
        awaited = (1 << (end - first)) - 1
        for turn in range(1, _ROUNDS + 1):
            _sweep(group, settings.positive, upcoming)
            for j in range(0, min(n, 64) * LANES if turn == 1 else 0, LANES):
                prefetch(y, (end, j))
            _solve_on_support(group, rounding[0], upcoming)
            solved = awaited & _certify(group, settings, rounding)
            awaited ^= solved
            for lane in range(end - first):
                if solved >> lane & 1:
                    i = first + lane
                    for j in range(p):
                        coef[i, j] = group.w[j, lane]
                    gap[i], n_iter[i] = group.figures[_GAP, lane], turn * (_SWEEPS + 1)
                    status[i] = Status.CONVERGED
            if not awaited:
                break
        left |= awaited != 0
    return left


@inline
def _load(group: Group, X: Array, layout: Layout, y: Array, upcoming: Upcoming) -> None:
    n, p, G = len(y), len(group.w), group.gram
    zero = squares = zeros(G)
    lane_gram(X, layout, G, upcoming)
    for j in range(p):
        for i in range(j):
            put(G, j * p + i, get(G, i * p + j))
        put(group.target, j, zero)
        put(group.w, j, zero)
    add_product(X, flipped(layout), y, 1.0, group.target)
    for j in range(p):
        inverse, at = 1 / (get(G, j * p + j) + get(group.figures, _L2)), j * (p + 1)
        put(group.scaled, at, inverse * get(group.target, j))
        put(group.scaled, at + 1, inverse * get(group.figures, _L1))
        for i in range(j + 1, j + p):
            put(group.scaled, at + 1 + i - j, inverse * get(G, j * p + (i if i < p else i - p)))
    for i in range(n):
        squares += get(y, i) * get(y, i)
    put(group.figures, _SQUARES, squares)


@inline
def _sweep(group: Group, positive: bool, upcoming: Upcoming) -> None:
    """Coordinate descent. Each sum takes the newest coefficient last, so only that term waits."""
    p, scaled, cycle = len(group.w), group.scaled, group.cycle
    for j in range(p):
        put(cycle, j, get(group.w, j))
    newest = get(group.w, p - 1)
    for _ in range(_SWEEPS):
        fetch(upcoming, 8)
        for j in range(p):
            at = j * (p + 1)
            ahead, l1 = get(scaled, at), get(scaled, at + 1)
            for i in range(1, p - 1):
                ahead -= get(scaled, at + 1 + i) * get(cycle, j + i)
            if p > 1:
                ahead -= get(scaled, at + p) * newest
            newest = shrink(ahead, splat(l1, -np.inf) if positive else -l1, l1)
            put(cycle, j, newest)
            put(cycle, j + p, newest)
    for j in range(p):
        put(group.w, j, get(cycle, j))


@inline
def _signed(size: Vector, sign: Vector) -> Vector:
    return where(sign > 0, size, where(sign < 0, -size, 0))


@inline
def _solve_on_support(group: Group, noise: float, upcoming: Upcoming) -> None:
    """Replace w by the minimiser with its support and signs, with 0 wherever a sign flips."""
    p, G = len(group.w), group.gram
    l1, squares = get(group.figures, _L1), get(group.figures, _SQUARES)
    for j in range(p):
        w = get(group.w, j)
        put(group.solution, j, where(w != 0, get(group.target, j) - _signed(l1, w), 0))
        put(group.system, j * p + j, get(G, j * p + j))
        for i in range(j + 1, p):
            put(group.system, j * p + i, where(w * get(group.w, i) != 0, get(G, j * p + i), 0))
    lane_factorise(group.system, get(group.figures, _L2), _SAFE, group.spare, upcoming)
    lane_solve(group.system, group.solution, upcoming)
    for j in range(p):
        exact = get(group.solution, j)
        # What rounding alone could produce is 0, as it must be at l1_max.
        exact = where(exact * exact * get(G, j * p + j) > noise**2 * squares, exact, 0)
        put(group.w, j, where(exact * get(group.w, j) > 0, exact, 0))
        put(group.correlation, j, get(group.target, j))
    add_product(G, (p, p, 1, p), group.w, -1.0, group.correlation)


@inline
def _certify(group: Group, settings: Settings, rounding: tuple[float, float]) -> int:
    """Record each lane's relative gap, as `duality_gap` has it; return those optimal, as bits."""
    p, l1, l2 = len(group.w), get(group.figures, _L1), get(group.figures, _L2)
    squares = get(group.figures, _SQUARES)
    length = penalty = explained = gap = excess = zeros(group.w)
    safe = bits(squares > _SAFE) & bits(squares < 1 / _SAFE)
    for j in range(p):
        w, correlation, size = (
            get(group.w, j),
            get(group.correlation, j),
            get(group.gram, j * p + j),
        )
        safe &= bits(size > _SAFE) & bits(size < 1 / _SAFE) & bits(w * w < 1 / _SAFE)
        put(group.spare, j, sqrt(size))
        length += abs(w) * get(group.spare, j)
        penalty += l1 * abs(w) + 0.5 * l2 * w * w
        explained += w * (correlation + get(group.target, j))
        gap += abs(w * (correlation - l2 * w - _signed(l1, w)))
    slack = rounding[0] * (sqrt(squares) + length)
    for j in range(p):
        needed = pull(get(group.correlation, j) - l2 * get(group.w, j), settings.positive)
        excess = maximum(needed - l1 - slack * get(group.spare, j), excess)
    gap += slack * length + rounding[1] * (2 * penalty + rounding[1] * length * length)
    objective = 0.5 * maximum(squares - explained, 0) + penalty
    put(group.figures, _GAP, where(gap < objective, gap / objective, 1))
    return safe & bits(excess <= 0) & bits(gap <= tolerated(objective, squares, settings.tol))
