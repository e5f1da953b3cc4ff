"""What is known of the instances in the lanes."""

from typing import NamedTuple

import numpy as np

from ...compiler.jit import Array, inline
from ...simd import LANES
from ...simd.workspace import Arena, padded, take

# Beyond so many slots the supports leave the cache, and FISTA becomes the better method.
MOST_SLOTS, _MOVES_A_SLOT = 80, 3
#: The most iterations that an instance spends here.
MOST_MOVES = _MOVES_A_SLOT * MOST_SLOTS


class Problems(NamedTuple):
    """Lassos on columns of length 1. The first three have a row for each design."""

    gram: Array
    l1_share: Array  # of each column, for a penalty of 1
    l2_root: Array  # the root of the same for l2
    design: Array  # of each lane
    correlation: Array  # (LANES, columns): Xᵀy, or NaN for a column that is in use or left out
    l1: Array  # these three are (1, LANES)
    l2: Array
    squares: Array  # of y


class Supports(NamedTuple):
    """Arrays of (slots, LANES). Each entry takes a new slot, which has the sign 0 while vacant."""

    column: Array
    sign: Array
    w: Array
    goal: Array  # the minimiser for these signs
    target: Array  # Xᵀy
    l1: Array
    l2: Array
    given: Array  # a right-hand side for the inverse
    gram: Array  # the lower triangle: see `row_start`


class Inverse(NamedTuple):
    """That of the support's Gram matrix, as Σ weight·v·vᵀ with a term for each move."""

    vectors: Array
    weight: Array
    start: Array  # of each vector, and of the next


class Standing(NamedTuple):
    """Each array is (1, LANES)."""

    excess: Array  # the most by which an outsider's pull exceeds its l1
    slack: Array  # how far rounding may have moved a correlation
    moves: Array
    gap: Array
    objective: Array


class State(NamedTuple):
    problems: Problems
    supports: Supports
    inverse: Inverse
    standing: Standing


@inline
def take_state(memory: Arena, gram: Array) -> State:
    """`gram` has a matrix for each design."""
    width, slots = padded(gram.shape[1], gram), min(2 * gram.shape[1] + 2, MOST_SLOTS)
    shares, one = take(memory, (2, len(gram), width)), take(memory, (8, 1, LANES))
    design, correlation = take(memory, LANES, np.uintp), take(memory, (LANES, width))
    problems = Problems(gram, shares[0], shares[1], design, correlation, one[0], one[1], one[2])

    # An odd number of cache lines keeps the arrays from evicting each other.
    column, rows = take(memory, (slots, LANES), np.uint32), take(memory, (7, slots | 1, LANES))
    lower = take(memory, (slots * (slots + 1) // 2, LANES))
    supports = Supports(
        column, rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], lower
    )

    moves = _MOVES_A_SLOT * slots
    weight, start = take(memory, (moves, LANES)), take(memory, moves + 1, np.intp)
    inverse = Inverse(take(memory, ((moves + 1) * slots, LANES)), weight, start)
    return State(problems, supports, inverse, Standing(one[3], one[4], one[5], one[6], one[7]))


@inline
def row_start(slot: int) -> int:
    """Where a slot's Gram entries start: those with earlier slots, and then with itself."""
    return slot * (slot + 1) >> 1
