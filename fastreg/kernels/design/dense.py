"""Weights, centring and scaling, for every regression.

A design is X with its rows of weight 0 dropped, its columns centred on their weighted means (if
there is an intercept), and its rows multiplied by the roots of their weights. With y treated
alike, a weighted fit with an intercept becomes a plain one. Designs are float64 whatever X is.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import EPS, SAFE_SQUARE, careful_norm, contiguous, copy_matrix, dot, fill
from ..linalg.products import STREAMS
from ..simd import (
    LANES,
    Vector,
    bits,
    lanes,
    load,
    load_at,
    load_first,
    prefetch,
    sqrt,
    store,
    store_first,
    total,
    where,
    zeros,
)
from ..simd.views import operand, shaped
from ..simd.workspace import Arena, padded, take

#: A design's scalars, which lie in memory beside its arrays so that a loaded design can be shared.
SUMMARY = np.dtype(
    [
        ("rows", int),
        ("heaviest_row", int),
        ("weight", float),
        ("weighted", bool),
        ("centred", bool),
    ],
    align=True,
)


class Design(NamedTuple):
    """Columns are padded with zeros to whole registers; `matrix` may do without."""

    matrix: Array  # its first `row_count` rows hold the design
    mean: Array  # of each column of X; 0 without an intercept
    norm: Array  # of each column of the design
    rows: Array  # where each row of the design stands in X
    root: Array  # the root of each row's weight
    summary: Array  # one record of SUMMARY


@inline
def take_design(arena: Arena, n: int, p: int) -> Design:
    summary, width = take(arena, 1, SUMMARY), (p + LANES - 1) & -LANES
    mean, norm = take(arena, width), take(arena, width)
    root, matrix = take(arena, padded(n, mean)), take(arena, (n, width))
    return Design(matrix, mean, norm, take(arena, n, np.uint32), root, summary)


@inline
def row_count(design: Design) -> int:
    return design.summary[0].rows


@inline
def total_weight(design: Design) -> float:
    return design.summary[0].weight


@inline
def is_plain(design: Design) -> bool:
    """Whether the design is X itself."""
    return not (design.summary[0].weighted or design.summary[0].centred)


@inline
def load_design(X: Array, weights: Array, intercept: bool, design: Design) -> bool:
    """Fill `design` from X, of any layout. Empty `weights` mean ones.

    Returns False if no weight is positive or a present value is not finite.
    """
    return select_rows(len(X), weights, intercept, design) and load_columns(operand(X), design)


@inline
def select_rows(n: int, weights: Array, intercept: bool, design: Design) -> bool:
    """The first half of `load_design`, enough for `load_target`."""
    count, weight, heaviest = n, float(n), 0
    if len(weights):
        count, weight, heaviest = _select_weighted(operand(weights), design)
    else:
        for i in range(n):
            design.rows[i], design.root[i] = i, 1.0
    summary = design.summary[0]
    summary.rows, summary.weight, summary.heaviest_row = count, weight, heaviest
    summary.weighted, summary.centred = len(weights) > 0, intercept
    return 0 < weight < np.inf


@helper
def _select_weighted(weights: Array, design: Design) -> tuple[int, float, int]:
    count, weight, heaviest, most = 0, 0.0, 0, 0.0
    for i in range(len(weights)):
        value = weights[i]
        design.rows[count], design.root[count] = i, value
        count += value > 0
        weight += value if value >= 0 else np.nan
        if value > most:
            heaviest, most = i, value
    for i in range(0, count, LANES):
        store(sqrt(load_first(zeros(design.root), design.root, i, count - i)), design.root, i)
    return count, weight, heaviest


@helper
def load_columns(X: Array, design: Design) -> bool:
    """The second half of `load_design`."""
    matrix, count, centred = design.matrix, row_count(design), design.summary[0].centred
    if matrix.shape[1] == 1:  # an unpadded column, which fills the lanes as a target does
        column = shaped(matrix, (count,))
        fill(design.mean, 0.0)
        design.mean[0] = _load_target(operand(X[:, 0]), design, column)
        design.norm[0] = dot(column, column)
    elif not contiguous(X):
        copy_matrix(X, matrix)
        _load_strips(zeros(matrix, 2), operand(matrix[:, : X.shape[1]]), design)
    elif X.shape[1] <= LANES:
        _load_strips(zeros(matrix), X, design)
    else:
        _load_strips(zeros(matrix, 4), X, design)
    finite = _take_roots(operand(matrix[:count, : X.shape[1]]), design.norm)
    if not centred:
        return finite
    for j in range(X.shape[1]):
        # Variation in the last bit or two of a constant is rounding, not a signal to scale up.
        if 0 < design.norm[j] <= 2 * EPS * abs(design.mean[j]) * math.sqrt(total_weight(design)):
            design.norm[j] = 0.0
            for i in range(count):
                matrix[i, j] = 0.0
    return finite


@inline
def _load_strips(zero: Vector, X: Array, design: Design) -> None:
    """Centre and weight a vector's worth of columns at a time; `norm` gets their squares."""
    matrix, count, centred = design.matrix, row_count(design), design.summary[0].centred
    for j in range(0, len(design.mean), lanes(zero)):
        origin = shift = squares = zero
        left = X.shape[1] - j
        if centred:
            # Centring on a row first makes a constant column exactly 0, and large offsets harmless.
            origin = load_first(zero, X, (design.summary[0].heaviest_row, j), left)
            for i in range(count):
                _look_ahead(zero, X, design.rows[i], j)
                root = design.root[i]
                shift += root * root * (load_first(zero, X, (design.rows[i], j), left) - origin)
            shift /= total_weight(design)
        for i in range(count):
            _look_ahead(zero, X, design.rows[i], j)
            value = design.root[i] * (
                load_first(zero, X, (design.rows[i], j), left) - origin - shift
            )
            store_first(value, matrix, (i, j), matrix.shape[1] - j)
            squares += value * value
        store_first(origin + shift, design.mean, j, len(design.mean) - j)
        store_first(squares, design.norm, j, len(design.mean) - j)


@inline
def _look_ahead(strip: Vector, X: Array, i: int, j: int) -> None:
    """The hardware's own prefetcher does not follow masked loads."""
    for k in range(0, lanes(strip), 8):
        prefetch(X, (i + 24, j + k))


@helper
def column_norms(A: Array, out: Array) -> bool:
    """Norms at any scale, and whether all are finite. A's rows or columns are contiguous."""
    n, p = A.shape
    wide = zeros(out, 4)
    if contiguous(A):
        block, whole = STREAMS if p > 2 * lanes(wide) else n, p & -lanes(wide)
        for first in range(0, n, block):
            rows = first, min(first + block, n)
            for j in range(0, whole, lanes(wide)):
                _add_squares(wide, A, rows, j, lanes(wide), out)
            if whole < p:
                _add_squares(wide, A, rows, whole, p - whole, out)
    else:
        whole = n & -lanes(wide)
        for j in range(p):
            squares = load_first(wide, A.T, (j, whole), n - whole)
            squares *= squares
            for i in range(0, whole, lanes(wide)):
                squares += load(wide, A.T, (j, i)) * load(wide, A.T, (j, i))
            out[j] = total(squares)
    return _take_roots(A, out)


@inline
def _add_squares(
    zero: Vector, A: Array, rows: tuple[int, int], j: int, count: int, out: Array
) -> None:
    squares = load_first(zero, out, j, count) if rows[0] else zero
    for i in range(rows[0], rows[1]):
        value = load_first(zero, A, (i, j), count)
        squares += value * value
    store_first(squares, out, j, count)


@helper
def _take_roots(A: Array, out: Array) -> bool:
    """From the sums of squares of A's columns to their norms."""
    p, zero, finite = A.shape[1], zeros(out), True
    for j in range(0, p, LANES):
        square = load_first(zero, out, j, p - j)
        store(sqrt(square), out, j)
        safe = bits(square > SAFE_SQUARE) & bits(square < 1 / SAFE_SQUARE)
        for k in range(j, min(j + LANES, p)):
            if not safe >> (k - j) & 1:
                out[k] = careful_norm(A[:, k])
                finite &= out[k] < np.inf
    return finite


@inline
def reciprocals(values: Array, out: Array) -> None:
    """1 / values, with 0 for 0, over whole registers."""
    for j in range(0, len(values), LANES):
        value = load(zeros(out), values, j)
        store(where(value > 0, 1 / value, 0), out, j)


@inline
def scale_columns(matrix: Array, factors: Array) -> None:
    zero = zeros(matrix)
    for j in range(0, matrix.shape[1], LANES):
        factor, left = load(zero, factors, j), matrix.shape[1] - j
        for i in range(len(matrix)):
            store_first(factor * load_first(zero, matrix, (i, j), left), matrix, (i, j), left)


@inline
def deviation(design: Design, norm: float) -> float:
    """What `standardize` divides a column of this norm by."""
    return norm / math.sqrt(total_weight(design))


@inline
def load_target(y: Array, design: Design, out: Array) -> float:
    """Treat y as the columns were, into out[:row_count]; return its mean (0 without intercept)."""
    if is_plain(design) and contiguous(y):
        whole = len(y) & -LANES
        for i in range(0, whole, LANES):
            store(load(zeros(out), y, i), out, i)
        store_first(load_first(zeros(out), y, whole, len(y) - whole), out, whole, len(y) - whole)
        return 0.0
    return _load_target(operand(y), design, out)


@helper
def _load_target(y: Array, design: Design, out: Array) -> float:
    count, root, origin, shift = row_count(design), design.root, 0.0, 0.0
    if design.summary[0].centred:
        origin, sums = np.float64(y[design.summary[0].heaviest_row]), zeros(root)
        for i in range(0, count, LANES):
            weight = load_first(sums, root, i, count - i)
            sums += weight * weight * (_present(y, design, i) - origin)
        shift = total(sums) / total_weight(design)
    for i in range(0, count, LANES):
        value = load(zeros(root), root, i) * (_present(y, design, i) - origin - shift)
        store_first(value, out, i, count - i)
    return origin + shift


@inline
def _present(y: Array, design: Design, i: int) -> Vector:
    """A register of y at the design's rows from i on."""
    zero, count = zeros(design.root), row_count(design)
    if count == len(y) and contiguous(y):
        return load_first(zero, y, i, count - i)
    return load_at(zero, y, design.rows[i:count])
