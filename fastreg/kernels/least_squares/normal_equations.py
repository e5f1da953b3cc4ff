"""Ridge and OLS by the normal equations, where those are accurate.

A tall X gives (XᵀX + l2·I)·w = Xᵀy, and a wide one (XXᵀ + l2·I)·α = y with w = Xᵀα. The error is
about eps times the system's `magnification`. Where that is too much, refining against X itself
restores the accuracy of QR (Björck, 1987). Where refinement might fail, the instance stays PENDING.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import copy_matrix
from ..linalg.cholesky_solve import TRUST_SWEEP, Cholesky, factorise, solve, sweep, take_cholesky
from ..linalg.column_gram import gram_in_any_order
from ..linalg.magnitudes import peak
from ..linalg.products import matmul, matvec
from ..simd import Vector, lanes, load_first, minimum, store_first, where, zeros
from ..simd.views import operand, oriented, target
from ..simd.workspace import Arena, arena, measuring_arena, padded, take, words_needed
from ..status import PENDING, Status, any_is

#: The number of refinements that means "do not use the normal equations".
HOPELESS = 3
#: Least squares this small are always refined: a second pass through the cache costs little.
POLISHED_SIZE = 1024
#: A size for which no refinement is made unless it is needed.
UNPOLISHED = POLISHED_SIZE + 1
_TARGETS_AT_ONCE = 512
# Magnifications, for each unknown, up to which no refinement is needed, or beyond which none helps.
_DIRECT, _DIRECT_FLOAT32, _MOST_FLOAT32 = 30, 10, 200
# With a penalty there is no exact fit to reproduce, so this much more is tolerated.
_DIRECT_PENALISED = 1e3
# In float64, a second refinement is needed from the first of these, and two suffice to the second.
_TWICE, _MOST = 1e7, 1e10
# Below this share of a direction's square, rounding does not put it in doubt.
_CLEAR = 1e-2


class Normal(NamedTuple):
    gram: Array
    factor: Cholesky
    inverse: Array
    # The rest have a row for each target.
    step: Array
    spare: Array
    dual: Array
    residual: Array
    coef: Array


@inline
def take_normal(arena: Arena, n: int, p: int, targets: int, like: Array) -> Normal:
    order, rows = min(n, p), min(targets, _TARGETS_AT_ONCE)
    width = padded(order, like)
    return Normal(
        take(arena, (order, width), like),
        take_cholesky(arena, order, like),
        take(arena, (order if targets > order or order <= lanes(like) else 0, width), like),
        take(arena, (rows, width), like),
        take(arena, (rows, padded(p, like)), like),
        take(arena, (rows, width), like),
        take(arena, (rows, n), like),
        take(arena, (rows, p), like),
    )


@kernel
def normal_words(n: int, p: int, targets: int, like: Array) -> int:
    measured = measuring_arena()
    take_normal(measured, n, p, targets, like)
    return words_needed(measured)


@inline
def safe_square(like: Array) -> float:
    """Nothing that matters underflows or overflows in this dtype if the system's diagonal lies
    between this and its reciprocal, and ‖w‖ is above its 1.5th power.
    """
    return 1e-12 if like.itemsize == 4 else 1e-100


@inline
def refinements(
    magnification: Vector, order: int, size: int, l2: Vector, rounding: Vector, like: Array
) -> Vector:
    """How many a system in the dtype of `like` needs; for scalars too.

    `size` counts the multiplications in one, and `rounding` is the data's own relative error.
    """
    if like.itemsize == 4:
        count = where(magnification > _DIRECT_FLOAT32 * order, 1, 0)
        return where(magnification < _MOST_FLOAT32 * order, count, HOPELESS)
    unpenalised = _DIRECT * order if size > POLISHED_SIZE else 0
    direct = where(l2 == 0, unpenalised, _DIRECT_PENALISED + _DIRECT * order)
    count = where(magnification > _TWICE, 2, where(magnification > direct, 1, 0))
    # A direction that may be mere rounding is for QR to judge, unless the penalty suppresses it.
    ceiling = minimum(_MOST, where(l2 == 0, _CLEAR / (rounding * rounding), 1 / rounding))
    return where(magnification <= ceiling, count, HOPELESS)


@inline
def form_gram(X: Array, normal: Normal) -> None:
    gram_in_any_order(oriented(X, len(X) < X.shape[1]), normal.gram)


@helper
def plan(normal: Normal, size: int, l2: float, rounding: float) -> int:
    """Factor the system, invert it if `inverse` has rows, and return the refinements needed."""
    G, safe = normal.gram, safe_square(normal.gram)
    for k in range(len(G)):
        if not safe < G[k, k] + l2 < 1 / safe:
            return HOPELESS
    magnification = sweep(G, l2, normal.inverse) if len(G) <= lanes(G) else np.inf
    swept = magnification < TRUST_SWEEP
    if not swept:
        magnification = factorise(G, l2, normal.factor)
    needed = int(refinements(magnification, len(G), size, l2, rounding, G))
    if len(normal.inverse) and needed != HOPELESS and not swept:
        _invert(normal.factor, normal.inverse)
    return needed


@inline
def _invert(factor: Cholesky, inverse: Array) -> None:
    for i in range(len(inverse)):
        for j in range(inverse.shape[1]):
            inverse[i, j] = i == j
    solve(factor, inverse)


@helper
def _times(rows: Array, M: Array, out: Array) -> None:
    if len(rows) == 1:
        matvec(M.T, rows[0], out[0])
    else:
        matmul(rows, M, out)


@helper
def _blend(keep: float, out: Array, factor: float, source: Array) -> None:
    """out = keep·out + factor·source, where 0·out is 0 whatever it holds."""
    zero, width = zeros(out), min(out.shape[1], source.shape[1])
    for t in range(len(source)):
        for j in range(0, out.shape[1], lanes(out)):
            value = factor * load_first(zero, source, (t, j), width - j)
            value += keep * load_first(zero, out, (t, j), width - j if keep else 0)
            store_first(value, out, (t, j), out.shape[1] - j)


@inline
def _update(keep: float, out: Array, factor: float, source: Array) -> None:
    _blend(keep, target(out), factor, operand(source))


@helper
def solve_targets(X: Array, Y: Array, l2: float, passes: int, normal: Normal) -> None:
    """Fill `normal.coef` for the rows of Y. Each pass solves for what the last one left."""
    (n, p), count = X.shape, len(Y)
    step, spare, dual = normal.step[:count], normal.spare[:count], normal.dual[:count]
    residual, coef = normal.residual[:count, :n], normal.coef[:count, :p]
    if passes == 1 and n >= p and len(normal.inverse):
        _times(Y, X, target(step))
        _times(operand(step[:, :p]), operand(normal.inverse[:, :p]), target(coef))
        return
    for done in range(passes):
        keep, left = 1.0 if done else 0.0, Y
        if done:
            _times(operand(coef), operand(X.T), target(residual))
            _update(-1.0, residual, 1.0, Y)
            left = operand(residual)
        if n >= p:
            _times(left, X, target(spare))
            left = operand(spare[:, :p])
        _update(0.0, step, 1.0, left)
        if done:
            _update(1.0, step[:, : min(n, p)], -l2, operand(coef) if n >= p else operand(dual))
        if len(normal.inverse):
            _times(operand(step[:, : min(n, p)]), operand(normal.inverse), target(spare))
            _update(0.0, step, 1.0, spare)
        else:
            solve(normal.factor, step)
        if n < p:
            _update(keep, dual, 1.0, step)
            _times(operand(step[:, :n]), X, target(spare))
        _update(keep, coef, 1.0, step if n >= p else spare)


@inline
def in_range(coef: Array, y: Array) -> bool:
    """Whether a solution has escaped overflow and underflow."""
    size = peak(coef)
    return size > safe_square(coef) ** 1.5 or (size == 0 and peak(y) == 0)


@kernel
def normal_chunk(
    X: Array,
    transposed: bool,
    y: Array,
    l2: Array,
    rounding: Array,
    coef: Array,
    status: Array,
    work: Array,
) -> bool:
    """Solve the PENDING instances that can be solved, and return whether any is left.

    Instances that share a design and a penalty need a row of y each.
    """
    (count, p), n, groups = coef.shape, y.shape[1], max(len(X), len(l2))
    targets, formed = count // groups, -1
    normal = take_normal(arena(work), n, p, targets, coef)
    for group in range(groups):
        start, end, d = group * targets, (group + 1) * targets, row(X, group, groups)
        if not any_is(status[start:end], PENDING):
            continue
        A, penalty = oriented(X[d], transposed), l2[row(l2, group, groups)]
        if d != formed:
            form_gram(A, normal)
            formed = d
        needed = plan(normal, n * p * targets, penalty, rounding[row(rounding, group, groups)])
        if needed == HOPELESS:
            continue
        for first in range(start, end, _TARGETS_AT_ONCE):
            at = row(y, first, count)
            Y = operand(y[at : at + min(_TARGETS_AT_ONCE, end - first)])
            solve_targets(A, Y, penalty, 1 + needed, normal)
            for t in range(len(Y)):
                if status[first + t] == PENDING and in_range(normal.coef[t], Y[t]):
                    copy_matrix(normal.coef[t : t + 1], coef[first + t :])
                    status[first + t] = Status.CONVERGED
    return any_is(status, PENDING)


@kernel
def invert_system(
    X: Array, transposed: bool, l2: float, rounding: float, out: Array, work: Array
) -> bool:
    """The inverse for X[0]. Returns whether it is accurate without refinement."""
    order = len(out)
    normal = take_normal(arena(work), order, order, order + 1, out)
    form_gram(oriented(X[0], transposed), normal)
    needed = plan(normal, UNPOLISHED, l2, rounding)
    copy_matrix(normal.inverse[:, :order], out)
    return needed == 0
