"""A design's columns, and rows of its Gram matrix: all of them, or those that a fit asks for.

A product with several columns costs little more than one pass over X, so a missing row is formed
together with those of the columns that are likely to be asked for next.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..design.dense import row_count
from ..lasso_solver.basis import Basis, correlations, to_unit_columns
from ..lasso_solver.factor import skewed
from ..linalg.arrays import fill
from ..linalg.row_sums import add_rows, by_strips
from ..simd import LANES, Vector, any_lane, load, store, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from .leader import challenge, no_leader, place_of

# Rows formed at once: one tile of a product, or two if X is too large for any cache.
_BLOCK, _LARGE_BLOCK, _CACHED_ELEMENTS = 4, 8, 1 << 21
# Room for the rows of columns that were likely to enter and did not.
_ROWS_A_COLUMN = 4
_MISSING = -1


class GramRows(NamedTuple):
    rows: Array
    row_of: Array  # by column; _MISSING if it has none
    in_use: Array  # one element: how many rows are
    block: Array  # columns whose rows are being formed
    places: Array  # this and the next are scratch for `subtract_rows`
    weights: Array


@inline
def take_gram_rows(memory: Arena, basis: Basis, n: int, p: int, capacity: int) -> GramRows:
    whole = len(basis.gram) > 0
    block = 0 if whole else _BLOCK if n * p <= _CACHED_ELEMENTS else _LARGE_BLOCK
    rows = take(memory, (0 if whole else min(_ROWS_A_COLUMN * capacity, 2 * n, p), skewed(p)))
    return GramRows(
        basis.gram if whole else rows,
        take(memory, p, np.intp),
        take(memory, 1, np.intp),
        take(memory, (block, padded(n, rows))),
        take(memory, capacity, np.uint32),
        take(memory, p),
    )


@inline
def forget_rows(gram: GramRows) -> None:
    """Keep only those of a whole Gram matrix."""
    gram.in_use[0] = 0
    for j in range(len(gram.row_of)):
        gram.row_of[j] = _MISSING if len(gram.block) else j


@helper
def load_column(X: Array, basis: Basis, j: int, out: Array) -> None:
    n, scale = row_count(basis.design), basis.inverse_norm[j]
    if len(basis.columns):
        for i in range(0, n, LANES):
            store(load(zeros(out), basis.columns, (j, i)), out, i)
    elif basis.flags[0].reads_x:
        for i in range(n):
            out[i] = scale * X[i, j]
    else:
        scale = 1.0 if len(basis.gram) else scale
        for i in range(n):
            out[i] = scale * basis.design.matrix[i, j]
    fill(out[n:], 0.0)


@helper
def correlate_all(X: Array, basis: Basis, vectors: Array, out: Array) -> None:
    """Each row of `vectors` with each unit column."""
    correlations(X, basis, vectors, out)
    for i in range(len(vectors)):
        to_unit_columns(basis, out[i], out[i])


@inline
def correlate_vector(X: Array, basis: Basis, vector: Array, out: Array) -> None:
    correlate_all(X, basis, shaped(vector, (1, len(vector))), shaped(out, (1, len(out))))


@helper
def _form_rows(X: Array, basis: Basis, gram: GramRows, column: int, scores: Array) -> None:
    """For a column and those of the highest `scores`, which are spoilt, while there is room."""
    first, count = gram.in_use[0], 0
    while column >= 0 and count < min(len(gram.block), len(gram.rows) - first):
        if gram.row_of[column] == _MISSING:
            load_column(X, basis, column, gram.block[count])
            gram.row_of[column], count = first + count, count + 1
        scores[column] = 0.0
        leader = no_leader(scores)
        for j in range(0, len(scores), LANES):
            leader = challenge(leader, load(zeros(scores), scores, j))
        column = place_of(leader)
    if count:
        correlate_all(X, basis, gram.block[:count], gram.rows[first : first + count])
    gram.in_use[0] += count


@inline
def ensure_row(X: Array, basis: Basis, gram: GramRows, column: int, scores: Array) -> bool:
    """Whether a column has a row, once that has been formed if need be."""
    if gram.row_of[column] == _MISSING:
        _form_rows(X, basis, gram, column, scores)
    return gram.row_of[column] != _MISSING


@inline
def subtract_rows(gram: GramRows, start: Array, support: Array, by_slot: Array, out: Array) -> None:
    """`start`, less the correlations of a combination of columns that all have rows."""
    for slot in range(np.uintp(len(support))):
        gram.places[slot] = gram.row_of[support[slot]]
        gram.weights[gram.places[slot]] = -by_slot[slot]
    add_rows_to(start, gram.rows, gram.weights, shaped(gram.places, (len(support),)), np.inf, out)


@inline
def _add_strip(
    zero: Vector, j: int, start: Array, M: Array, x: Array, rows: Array, limit: float, out: Array
) -> bool:
    sums = add_rows(zero, M, x, rows, j) + load(zero, start, j)
    store(sums, out, j)
    return any_lane(sums * sums > limit)


_add_strips = by_strips(_add_strip)


@inline
def add_rows_to(start: Array, M: Array, x: Array, rows: Array, limit: float, out: Array) -> bool:
    """out = start + Σ x[i]·M[i] over i in `rows`. Returns whether a square exceeds `limit`."""
    return _add_strips(out, (start, M, x, rows, limit, out))
