"""The least-squares fit on some chosen columns, kept up to date as they come and go.

It is Gram-Schmidt with reorthogonalisation (Daniel, Gragg, Kaufman and Stewart, 1976), so that
nearly dependent columns lose no more digits than they must. Columns have unit length.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..lasso_solver.factor import Factor, append, remove, skewed, take_factor
from ..linalg.arrays import copy, dot
from ..linalg.products import matvec
from ..simd import LANES, load, store, total, zeros
from ..simd.workspace import Arena, padded, take

_TALLY = np.dtype(
    [
        ("size", int),  # the columns chosen
        ("rss", float),
        ("squares", float),  # the target's squared length
        ("coef_squares", float),
        ("noise", float),  # the relative error of a sum over the rows
        ("rounding", float),  # the worst column's relative error
        ("floor", float),  # the rss that rounding the target could leave of an exact fit
    ]
)
# A projection that leaves less than this share of a vector's squared length is repeated.
_CANCELLED = 0.5
_MOST_PROJECTIONS = 3


class Span(NamedTuple):
    """Zeros pad each vector to whole registers."""

    factor: Factor  # row k of its R combines the chosen columns into direction k
    directions: Array  # orthonormal rows
    candidate: Array  # a column that may join
    shares: Array  # the target's coordinate along each direction
    coef: Array  # by slot
    target: Array
    residual: Array
    spare: Array
    rounding: Array  # by column: its relative error
    tally: Array  # one record of _TALLY


@inline
def take_span(memory: Arena, n: int, p: int, capacity: int) -> Span:
    tally, factor = take(memory, 1, _TALLY), take_factor(memory, capacity)
    slots, rounding = take(memory, (2, skewed(capacity + 1))), take(memory, skewed(p))
    rows = take(memory, (capacity + 4, padded(n, slots)))
    target, residual, spare = rows[1], rows[2], rows[3]
    return Span(
        factor, rows[4:], rows[0], slots[0], slots[1], target, residual, spare, rounding, tally
    )


@inline
def size_of(span: Span) -> int:
    return span.tally[0].size


@inline
def is_full(span: Span) -> bool:
    return size_of(span) == len(span.factor.R)


@inline
def add_multiple(scale: float, vector: Array, out: Array) -> None:
    for i in range(0, len(vector), LANES):
        store(load(zeros(out), out, i) + scale * load(zeros(out), vector, i), out, i)


@helper
def _squares(vector: Array) -> float:
    return dot(vector, vector)


@inline
def _combine_slots(span: Span, weights: Array, out: Array) -> None:
    """From coordinates along the directions to coefficients of the chosen columns."""
    R, k = span.factor.R, size_of(span)
    matvec(R[:k, : padded(k, R)].T, weights, out)


@helper
def _update_coef(span: Span) -> None:
    _combine_slots(span, span.shares, span.coef)
    span.tally[0].coef_squares = _squares(span.coef[: size_of(span)])


@helper
def project(span: Span, vector: Array) -> float:
    """Take the span out of a vector, and return the squared length that is left.

    `factor.solved` gets the vector's regression on the chosen columns.
    """
    factor, k, left = span.factor, size_of(span), _squares(vector)
    if k == 0:
        return left
    for turn in range(_MOST_PROJECTIONS):
        matvec(span.directions[:k], vector, factor.given)
        matvec(span.directions[:k].T, factor.given, span.spare)
        add_multiple(-1.0, span.spare, vector)
        for slot in range(k):
            factor.half[slot] = factor.given[slot] + (factor.half[slot] if turn else 0.0)
        before, left = left, _squares(vector)
        if left >= _CANCELLED * before:
            break
    _combine_slots(span, factor.half, factor.solved)
    return left


@inline
def rounding_squares(span: Span, by_slot: Array) -> float:
    """The squared error that a combination of the chosen columns inherits from their rounding."""
    error = 0.0
    for slot in range(np.uintp(size_of(span))):
        error += (by_slot[slot] * span.rounding[span.factor.support[slot]]) ** 2
    return error


@inline
def is_new(span: Span, column: int, pivot: float) -> bool:
    """Whether a column, just projected, is further from the span than rounding could take it."""
    return pivot > span.rounding[column] ** 2 + rounding_squares(span, span.factor.solved)


@inline
def admit(span: Span, column: int, pivot: float, correlation: float) -> None:
    """Add a column to the factor and the coefficients, but leave the vectors as they are."""
    factor, k, zero = span.factor, size_of(span), zeros(span.coef)
    append(factor, k, column, pivot)
    step, squares = correlation / pivot, zero
    for j in range(0, k + 1, LANES):
        coef = (load(zero, span.coef, j) if j < k else zero) + step * load(zero, factor.solved, j)
        store(coef, span.coef, j)
        squares += coef * coef
    span.shares[k] = correlation / math.sqrt(pivot)
    span.tally[0].size, span.tally[0].coef_squares = k + 1, total(squares)
    span.tally[0].rss -= step * correlation


@helper
def extend(span: Span, column: int, pivot: float) -> None:
    """Add the just projected to a squared length of `pivot`."""
    k, scale = size_of(span), 1 / math.sqrt(pivot)
    direction = span.directions[k]
    admit(span, column, pivot, dot(span.candidate, span.residual))
    for i in range(0, len(direction), LANES):
        store(scale * load(zeros(direction), span.candidate, i), direction, i)
    add_multiple(-span.shares[k], direction, span.residual)
    span.tally[0].rss = _squares(span.residual)


@helper
def rewind(span: Span, k: int) -> None:
    """Keep the first k columns. None may have been removed since they came, unless k is 0."""
    span.tally[0].size = k
    copy(span.target, span.residual)
    if k:
        matvec(span.directions[:k].T, span.shares, span.spare)
        add_multiple(-1.0, span.spare, span.residual)
    _update_coef(span)
    span.tally[0].rss = _squares(span.residual)


@helper
def release(span: Span, slot: int, with_vectors: bool) -> None:
    """Remove a column; the last takes its slot. The directions turn as the factor's rows do."""
    k = size_of(span)
    remove(span.factor, k, slot)
    mirror = span.factor.half[:k]
    scale = 2 / _squares(mirror)
    along = scale * dot(mirror, span.shares)
    for i in range(k):
        span.shares[i] -= along * mirror[i]
    span.tally[0].size = k - 1
    span.tally[0].rss += span.shares[k - 1] ** 2
    _update_coef(span)
    if with_vectors:
        matvec(span.directions[:k].T, mirror, span.spare)
        for i in range(k):
            add_multiple(-scale * mirror[i], span.spare, span.directions[i])
        add_multiple(span.shares[k - 1], span.directions[k - 1], span.residual)


@inline
def error_scale(span: Span) -> float:
    """The squared size of the terms whose difference is the residual."""
    return span.tally[0].squares + span.tally[0].coef_squares


@inline
def exact_rss(span: Span) -> float:
    """The rss at or below which the fit is exact, but for rounding."""
    return span.tally[0].floor + span.tally[0].noise ** 2 * error_scale(span)
