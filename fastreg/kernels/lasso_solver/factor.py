"""The inverse of the support's Gram matrix, held as RᵀR and updated a column at a time.

Unlike a Cholesky factor, R is applied by products alone, with no chain of dependent divisions.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.row_sums import combine
from ..simd import LANES, iota, load, store, total, where, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take


class Factor(NamedTuple):
    """Slot k holds column `support[k]`. With k slots, R is k×k and zero up to whole registers."""

    R: Array
    support: Array
    slots: Array  # 0, 1, 2, ...
    given: Array  # a right-hand side, by slot; finite up to whole registers
    half: Array  # R·given
    solved: Array  # RᵀR·given


@inline
def skewed(size: int) -> int:
    """A row length of an odd number of cache lines, so that rows do not evict each other."""
    return (size + 7) // 8 * 8 | 8


@inline
def take_factor(memory: Arena, capacity: int) -> Factor:
    indices, vectors = (
        take(memory, (2, capacity), np.uint32),
        take(memory, (3, skewed(capacity + 1))),
    )
    R = take(memory, (capacity, skewed(capacity)))
    return Factor(R, indices[0], indices[1], vectors[0], vectors[1], vectors[2])


@inline
def apply_inverse(factor: Factor, k: int) -> float:
    """Fill `solved` from `given`, and return their dot product."""
    zero, squares = zeros(factor.R), 0.0
    for i in range(np.uintp(k)):
        sums = zero
        for j in range(0, k, LANES):
            sums += load(zero, factor.R, (i, j)) * load(zero, factor.given, j)
        factor.half[i] = half = total(sums)
        squares += half * half
    _combine_rows(factor, k)
    return squares


@inline
def _combine_rows(factor: Factor, k: int) -> None:
    out = shaped(factor.solved, (padded(k, factor.R),))
    combine(factor.R, factor.half, shaped(factor.slots, (k,)), out)


@inline
def append(factor: Factor, k: int, column: int, pivot: float) -> None:
    """Add slot k, given its Schur complement and, in `solved`, its regression on the others.

    `solved` becomes the direction that raises the new coefficient by 1 at the least cost.
    """
    zero, scale = zeros(factor.R), 1 / math.sqrt(pivot)
    if k % LANES == 0:
        for i in range(k):
            store(zero, factor.R, (i, k))
    for j in range(0, k + 1, LANES):
        others = -load(zero, factor.solved, j) if j < k else zero
        direction = where(iota(zero) == k - j, 1, others)
        store(direction, factor.solved, j)
        store(scale * direction, factor.R, (k, j))
    factor.support[k], factor.slots[k] = column, k


@helper
def remove(factor: Factor, k: int, slot: int) -> None:
    """Drop one of k slots; the last takes its place.

    A Householder reflection gathers the slot's column of R into the last row, which then goes.
    """
    R, mirror, last, zero = factor.R, factor.half, k - 1, zeros(factor.R)
    squares = 0.0
    for i in range(k):
        mirror[i] = R[i, slot]
        squares += mirror[i] * mirror[i]
    length = math.copysign(math.sqrt(squares), mirror[last])
    mirror[last] += length
    _combine_rows(factor, k)
    scale = 1 / (length * mirror[last])
    for i in range(np.uintp(last)):
        share = scale * mirror[i]
        moved = R[i, last] - share * factor.solved[last]
        for j in range(0, k, LANES):
            row = load(zero, R, (i, j)) - share * load(zero, factor.solved, j)
            store(row, R, (i, j))
        R[i, slot] = moved
        R[i, last] = 0.0
    factor.support[slot] = factor.support[last]
