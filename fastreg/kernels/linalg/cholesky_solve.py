"""Solving with G + l2·I = UᵀU, and estimating how much that magnifies rounding errors.

Everything is in the dtype of G. Rows hold whole registers.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..simd import Vector, iota, lanes, load, load_first, store, store_first, total, where, zeros
from ..simd.workspace import Arena, padded, stack, take
from .arrays import copy_matrix, fill
from .lapack import routine

# From this order LAPACK's blocking wins for the factor, and from this much work for the solves.
_LAPACK_ORDER, _LAPACK_SOLVES = 192, 160
TRUST_SWEEP = 1e3

_potrf, _potrs = routine("potrf"), routine("potrs")


class Cholesky(NamedTuple):
    upper: Array  # U; what lies below its diagonal means nothing
    reciprocal: Array  # of U's diagonal
    probe: Array


@inline
def take_cholesky(arena: Arena, order: int, like: Array) -> Cholesky:
    width = padded(order, like)
    upper = take(arena, (order, width), like)
    return Cholesky(upper, take(arena, width, like), take(arena, width, like))


@helper
def factorise(G: Array, l2: float, factor: Cholesky) -> float:
    """Factor G + l2·I, and return its `magnification`, which is NaN or infinite on failure."""
    U, order, wide = factor.upper, len(G), zeros(G, 4)
    if order >= _LAPACK_ORDER:
        info = stack(1, np.int32)
        copy_matrix(G[:, :order], U)
        for k in range(order):
            U[k, k] += l2
        _potrf((ord("L"), order, U, U.shape[1], info))
        for k in range(order):
            factor.reciprocal[k] = np.nan if info[0] else 1 / U[k, k]
    else:
        for k in range(order):
            first = k & -lanes(G)
            for j in range(first, order, lanes(wide)):
                sums = load_first(wide, G, (k, j), order - j)
                for i in range(k):
                    sums -= U[i, np.uintp(k)] * load_first(wide, U, (i, j), order - j)
                store_first(sums, U, (k, j), U.shape[1] - j)
            root = math.sqrt(U[k, k] + l2)
            factor.reciprocal[k] = reciprocal = 1 / root
            for j in range(first, order, lanes(G)):
                row = reciprocal * load(zeros(G), U, (k, j))
                store(where(iota(row) == k - j, root, row), U, (k, j))
    return _magnification(G, l2, factor)


@inline
def _magnification(G: Array, l2: float, factor: Cholesky) -> float:
    """About the condition number of G + l2·I, once that is scaled to a unit diagonal.

    It is zᵀ(scaled matrix)⁻¹z, with the signs z picked greedily (Cline, Moler, Stewart and
    Wilkinson, 1979).
    """
    probe, squares = factor.probe, 0.0
    for j in range(0, len(probe), lanes(probe)):
        store(zeros(probe), probe, j)
    for k in range(len(G)):
        value = (probe[k] + math.copysign(math.sqrt(G[k, k] + l2), probe[k])) * factor.reciprocal[k]
        _substitute(factor.upper, k, value, probe)
        squares += value * value
    return squares


@inline
def _beyond_diagonal(U: Array, k: int, j: int) -> Vector:
    zero = zeros(U)
    return where(iota(zero) > k - j, load(zero, U, (k, j)), 0)


@inline
def _substitute(U: Array, k: int, value: float, b: Array) -> None:
    """Set b[k], and take it out of the later equations of Uᵀx = b."""
    zero, first = zeros(U), k & -lanes(U)
    head = load(zero, b, first) - value * _beyond_diagonal(U, k, first)
    store(where(iota(zero) == k - first, value, head), b, first)
    for j in range(first + lanes(U), len(U), lanes(U)):
        store(load(zero, b, j) - value * load(zero, U, (k, j)), b, j)


@helper
def solve(factor: Cholesky, rows: Array) -> None:
    """Solve in place for each row, whose padding must be finite."""
    U, order, zero = factor.upper, len(factor.upper), zeros(factor.upper)
    if len(rows) > 2 and len(rows) * order > _LAPACK_SOLVES:
        stride, info = rows.strides[0] // rows.itemsize, stack(1, np.int32)
        _potrs((ord("L"), order, len(rows), U, U.shape[1], rows, stride, info))
        if info[0]:
            for t in range(len(rows)):
                fill(rows[t], np.nan)
        return
    for t in range(len(rows)):
        b = rows[t]
        for k in range(order):
            _substitute(U, k, b[k] * factor.reciprocal[k], b)
        for k in range(order - 1, -1, -1):
            first, sums = k & -lanes(U), zero
            for j in range(first + lanes(U), order, lanes(U)):
                sums += load(zero, U, (k, j)) * load(zero, b, j)
            head = load(zero, b, first)
            value = (head - total(sums + head * _beyond_diagonal(U, k, first))) * factor.reciprocal[
                k
            ]
            store(where(iota(zero) == k - first, value, head), b, first)


@helper
def sweep(G: Array, l2: float, inverse: Array) -> float:
    """Invert G + l2·I, whose rows fill one register, and return its magnification.

    Gauss–Jordan elimination has one short chain of dependent steps where factoring and solving have
    four long ones. It is less stable, so trust it only below `TRUST_SWEEP`.
    """
    zero, order = zeros(G), len(G)
    lane, magnification = iota(zero), 0.0
    for i in range(order):
        store(load(zero, G, (i, 0)) + where(lane == i, l2, zero), inverse, (i, 0))
    for k in range(order):
        pivot = inverse[k, k]
        # After a pivot of mere rounding, the rest could be any size and any sign.
        if not pivot * TRUST_SWEEP > G[k, k] + l2:
            return np.inf
        scaled = where(lane == k, 1, load(zero, inverse, (k, 0))) * (1 / pivot)
        for i in range(order):
            rest = where(lane == k, 0, load(zero, inverse, (i, 0)))
            store(scaled if i == k else rest - inverse[i, np.uintp(k)] * scaled, inverse, (i, 0))
    for k in range(order):
        magnification += abs(inverse[k, k]) * (G[k, k] + l2)
    return magnification
