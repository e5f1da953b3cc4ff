"""Instances that each have a small X of their own, from their rows to their fits in lanes."""

from typing import NamedTuple

import numpy as np

from ...compiler.jit import Array, inline, kernel
from ...design.lanes import LaneDesign, Staging, lane_intercept, load_lane_design, take_lane_design
from ...linalg.lane_algebra import (
    Layout,
    add_product,
    flipped,
    from_lanes,
    get,
    lane_gram,
    layout_of,
    put,
)
from ...simd import LANES, Vector, any_lane, bits, minimum, prefetch, sqrt, where, zeros
from ...simd.views import shaped
from ...simd.workspace import Arena, arena, measuring_arena, stack, take, words_needed
from ..problem import HUGE, Settings
from ..units import intercept_cost
from .batch import Batch, Fits, in_range, load_penalties, record
from .optimality import precision_of
from .tableau import Tableau, minimise, take_tableau

# The rounding of a mean is harmless while that is within this many times the spread about it.
_LARGEST_MEAN = 1e6


class Numbers(NamedTuple):
    """Each array is (1, LANES)."""

    l1: Array
    l2: Array
    weight: Array  # of all rows
    gap: Array
    objective: Array
    moves: Array
    intercept: Array
    shifts: Array  # see `intercept_cost`


@inline
def _take_all(memory: Arena, n: int, p: int) -> tuple[LaneDesign, Tableau, Array, Numbers]:
    factors, one = take(memory, (p, LANES)), take(memory, (8, 1, LANES))
    numbers = Numbers(one[0], one[1], one[2], one[3], one[4], one[5], one[6], one[7])
    return take_lane_design(memory, n, p), take_tableau(memory, p), factors, numbers


@kernel
def tiny_words(n: int, p: int) -> int:
    memory = measuring_arena()
    _take_all(memory, n, p)
    return words_needed(memory)


@kernel
def tiny_chunk(
    X: Array, transposed: bool, batch: Batch, settings: Settings, out: Fits, work: Array
) -> bool:
    """Solve the instances that are easy, and say whether any is left.

    X and y have a row for each, and there are no penalty factors.
    """
    (count, p), n = out.coef.shape, batch.y.shape[1]
    design, tableau, factors, numbers = _take_all(arena(work), n, p)
    layout, flat = layout_of(n, p, transposed), shaped(X, (count, n * p))
    staging, precision = (
        Staging(batch.weights, settings.intercept, False),
        precision_of(n, out.coef),
    )
    place, left = stack(1, np.intp), False
    for first in range(0, count, LANES):
        end, place[0] = min(first + LANES, count), 0
        upcoming = shaped(flat[end:], (min(LANES, count - end) * n * p,)), place
        prefetch(out.coef, (end, 0))
        load_penalties(batch, first, count, numbers.l1, numbers.l2)
        growth = load_lane_design(flat, batch.y, staging, layout, first, design, upcoming)
        lane_gram(design.X, layout, tableau.swept, upcoming)
        squares = _measure_targets(design, batch, end, settings.intercept, numbers.weight)
        sound = bits(growth < _LARGEST_MEAN) & in_range(squares) & (1 << end - first) - 1
        sound &= _load_columns(design, layout, settings.standardize, numbers, tableau, factors)
        gap, objective, moves = minimise(tableau, squares, sound, settings, precision, upcoming)
        put(numbers.gap, 0, gap)
        put(numbers.objective, 0, objective)
        put(numbers.moves, 0, moves)
        solved = sound & _restore(design, tableau.w, factors, settings.intercept, numbers, out.coef)
        from_lanes(tableau.w, out.coef[first:end])
        for lane in range(np.uintp(end - first)):
            left |= not (
                solved >> lane & 1 and _deliver(numbers, lane, out, np.uintp(first) + lane)
            )
    return left


@inline
def _measure_targets(
    design: LaneDesign, batch: Batch, upcoming: int, centred: bool, weight: Array
) -> Vector:
    """Their squared lengths, or NaN where centring has left too little; and the total weight."""
    n, weighted, zero = len(design.y), batch.weights.size > 0, zeros(design.y)
    total, squares = zero if weighted else zero + n, zero
    for i in range(n):
        prefetch(batch.y, (upcoming, i * LANES))
        squares += get(design.y, i) * get(design.y, i)
        if weighted:
            prefetch(batch.weights, (upcoming, i * LANES))
            total += get(design.weights, i)
    put(weight, 0, total)
    mean = get(design.means, len(design.means) - 1) if centred else zero
    return where(total * mean * mean < _LARGEST_MEAN**2 * squares, squares, np.nan)


@inline
def _load_columns(
    design: LaneDesign,
    layout: Layout,
    standardize: bool,
    numbers: Numbers,
    tableau: Tableau,
    factors: Array,
) -> int:
    """Scale them to length 1, given XᵀX in `swept`. Returns the lanes in range, as bits."""
    (n, p, down, across), zero, sound = layout, zeros(design.y), -1
    for j in range(p):
        put(tableau.target, j, zero)
    add_product(design.X, flipped(layout), design.y, 1.0, tableau.target)
    standard = 1 / sqrt(get(numbers.weight, 0)) if standardize else zero
    for j in range(p):
        squares, length = get(tableau.swept, j * p + j), zero + 1
        if any_lane(squares == 0):  # empty, or too small to square
            length = zero
            for i in range(n):
                length += abs(get(design.X, i * down + j * across))
        sound &= in_range(squares) | bits(length == 0)
        factor = where(squares > 0, 1 / sqrt(squares), 0)
        share = standard if standardize else factor
        put(factors, j, factor)
        put(tableau.target, j, factor * get(tableau.target, j))
        put(tableau.l1, j, where(factor > 0, minimum(get(numbers.l1, 0) * share, HUGE), HUGE))
        put(tableau.l2, j, minimum(get(numbers.l2, 0) * share * share, HUGE))
        for i in range(j + 1):
            entry = factor * get(tableau.swept, i * p + j) * get(factors, i)
            put(tableau.gram, i * p + j, entry)
            put(tableau.gram, j * p + i, entry)
    return sound


@inline
def _restore(
    design: LaneDesign, w: Array, factors: Array, centred: bool, numbers: Numbers, like: Array
) -> int:
    """Bring w to the caller's units. Returns the lanes that fit `like`'s dtype, as bits."""
    zero = length = shifts = zeros(w)
    for j in range(len(w)):
        put(w, j, get(w, j) * get(factors, j))
        length += abs(get(w, j))
        if centred:
            shifts += abs(get(w, j) * get(design.means, j))
    put(numbers.intercept, 0, lane_intercept(design.means, w, like) if centred else zero)
    put(numbers.shifts, 0, shifts)
    return bits(length < np.finfo(like.dtype).max)


@inline
def _deliver(numbers: Numbers, lane: int, out: Fits, i: int) -> bool:
    intercept, gap = numbers.intercept[0, lane], numbers.gap[0, lane]
    if intercept or numbers.shifts[0, lane]:
        gap += intercept_cost(
            intercept, numbers.shifts[0, lane], numbers.weight[0, lane], out.coef, 1.0
        )
    if gap < np.inf:
        record(out, i, intercept, gap, numbers.objective[0, lane], numbers.moves[0, lane])
    return gap < np.inf
