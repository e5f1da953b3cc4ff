"""Entries to the support and exits from it. A lane without one gets a term of weight 0."""

import math

import numpy as np

from ...compiler.jit import Array, helper, inline
from ...linalg.lane_algebra import get, put
from ...simd import LANES, Vector, bits, minimum, store, where, zeros
from ...simd.workspace import stack
from .state import Inverse, State, row_start


@helper
def _apply(inverse: Inverse, terms: int, given: Array, k: int) -> Vector:
    """Make inverse·given the next vector, over k slots, and return its product with `given`."""
    vectors, product = inverse.vectors, zeros(given)
    out = vectors[inverse.start[terms] :]
    for slot in range(k):
        put(out, slot, zeros(given))
    for term in range(np.uintp(terms)):
        first, end, share = inverse.start[term], inverse.start[term + np.uintp(1)], zeros(given)
        for slot in range(end - first):
            share += get(vectors, first + slot) * get(given, slot)
        weighted = get(inverse.weight, term) * share
        product += weighted * share
        for slot in range(end - first):
            put(out, slot, get(out, slot) + weighted * get(vectors, first + slot))
    return product


@inline
def _add_term(state: State, terms: int, weight: Vector, k: int) -> None:
    """Keep the next vector, and count a move where it has a weight."""
    _, _, inverse, standing = state
    put(inverse.weight, terms, weight)
    inverse.start[terms + 1] = inverse.start[terms] + k
    put(standing.moves, 0, get(standing.moves, 0) + where(weight != 0, 1, zeros(inverse.weight)))


@inline
def enter(state: State, k: int, terms: int, noise: float) -> None:
    """Add slot k in the lanes where `search` found an entrant, and set the goal."""
    problems, supports, inverse, standing = state
    entering = get(standing.excess, 0) > get(standing.slack, 0)
    entries, direction = supports.gram[row_start(k) :], inverse.vectors[inverse.start[terms] :]
    correlation, root = where(entering, get(supports.target, k), 0), get(supports.l2, k)
    l1 = where(entering, get(problems.l1, 0) * get(supports.l1, k), 0)
    l2 = where(entering, get(problems.l2, 0) * root * root, 0)
    put(supports.target, k, correlation)
    for slot in range(k):
        entry = where(get(supports.sign, slot) != 0, where(entering, get(entries, slot), 0), 0)
        put(entries, slot, entry)
        correlation -= entry * get(supports.w, slot)
    diagonal = where(entering, get(entries, k), 1)
    pivot = diagonal + l2 - _apply(inverse, terms, entries, k)
    weight = where(entering, where(pivot > math.sqrt(noise), 1 / pivot, np.nan), 0)
    sign = where(entering, where(correlation < 0, -1, 1), 0)
    length = weight * (correlation - sign * l1)
    for slot in range(k):
        rate = where(get(supports.sign, slot) != 0, -get(direction, slot), 0)
        put(direction, slot, rate)
        put(supports.goal, slot, get(supports.w, slot) + length * rate)
    put(direction, k, abs(sign))
    put(entries, k, diagonal)
    put(supports.goal, k, length)
    put(supports.w, k, zeros(entries))
    put(supports.sign, k, sign)
    put(supports.l1, k, l1)
    put(supports.l2, k, l2)
    _add_term(state, terms, weight, k + 1)


@inline
def refine(state: State, k: int, terms: int, chosen: int) -> None:
    """In the chosen lanes, aim at the Newton step from the imbalances in `given`."""
    _, supports, inverse, _ = state
    _apply(inverse, terms, supports.given, k)
    step = inverse.vectors[inverse.start[terms] :]
    for lane in range(LANES):
        for slot in range(k):
            if chosen >> lane & 1 and supports.sign[slot, lane]:
                supports.goal[slot, lane] += step[slot, lane]


@inline
def move_to_goal(state: State, k: int, terms: int) -> tuple[int, Vector]:
    """Drop each coefficient that reaches zero on the way. Returns the inverse's terms, and ‖w‖₁."""
    supports = state.supports
    while True:
        lowest = length = zeros(supports.w)
        for slot in range(k):
            lowest = minimum(get(supports.sign, slot) * get(supports.goal, slot), lowest)
            length += abs(get(supports.goal, slot))
        if not bits(lowest < 0) or terms == len(state.inverse.weight):
            break
        _drop(state, k, terms)
        terms += 1
    for slot in range(k):
        put(supports.w, slot, get(supports.goal, slot))
    return terms, where(lowest < 0, np.nan, length)


@inline
def _drop(state: State, k: int, terms: int) -> None:
    """Go as far as the first zero, vacate its slot, and aim at the minimiser without it."""
    problems, supports, inverse, _ = state
    zero, blockers = zeros(supports.w), stack(LANES, np.float64)
    fraction, blocker, overshoot = zero + np.inf, zero - 1, zero
    for slot in range(k):
        w, goal = get(supports.w, slot), get(supports.goal, slot)
        reached = where(get(supports.sign, slot) * goal < 0, w / (w - goal), np.inf)
        first = reached < fraction
        blocker, overshoot = where(first, slot, blocker), where(first, goal, overshoot)
        fraction = minimum(reached, fraction)
    for slot in range(k):
        put(supports.given, slot, where(blocker == slot, 1, zero))
    blocked, direction = blocker >= 0, inverse.vectors[inverse.start[terms] :]
    weight = where(blocked, -1 / _apply(inverse, terms, supports.given, k), 0)
    for slot in range(k):
        sign = where(blocker == slot, 0, get(supports.sign, slot))
        w, goal = get(supports.w, slot), get(supports.goal, slot)
        w = where(blocked, w + fraction * (goal - w), w)
        rate = where(sign != 0, get(direction, slot), 0)
        put(direction, slot, rate)
        put(supports.sign, slot, sign)
        put(supports.w, slot, where(sign * w > 0, w, 0))
        put(supports.goal, slot, where(sign != 0, goal + weight * overshoot * rate, 0))
    _add_term(state, terms, weight, k)
    store(blocker, blockers, 0)
    for lane in range(LANES):
        slot = int(blockers[lane])
        if slot >= 0:
            problems.correlation[lane, supports.column[slot, lane]] = supports.target[slot, lane]
