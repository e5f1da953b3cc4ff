"""The `Design` of a sparse X. Its columns are centred by their `shifts`, and so stay sparse."""

import math

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import EPS, SAFE_SQUARE, careful_norm, fill
from ..linalg.sparse_matrix import Lines, Sparse, line_count, sparse, sparse_variant, take_lines
from ..linalg.sparse_products import sum_of_run
from ..simd.views import operand, shaped
from ..simd.workspace import Arena
from .dense import (
    Design,
    column_norms,
    load_design,
    load_target,
    row_count,
    select_rows,
    take_design,
    total_weight,
)

# If a column's mean holds more than this share of its squares, a shift would cancel digits. Such a
# column is nearly full, so it is filled in and centred as a dense one is.
_MOSTLY_MEAN = 0.75


@inline
def sparse_design_of(X: Lines) -> Sparse:
    """X as a matrix, for which the variants in this file serve."""
    return sparse(X, True)


@inline
def columns_of(design: Design) -> Lines:
    matrix: Sparse = design.matrix
    return matrix[: row_count(design)].lines


@inline
def most_entries(X: Lines) -> int:
    """That a design may have, with room for the columns that are filled in."""
    return 2 * len(X.values) + X.length


@inline
def take_sparse_design(memory: Arena, X: Lines, copy: bool) -> Design:
    """Without a `copy`, its matrix is X itself, which must not be loaded."""
    n, p = X.length, line_count(X)
    by_row, by_column = take_design(memory, n, 0), take_design(memory, 0, p)
    lines = take_lines(memory, p, len(by_row.root), most_entries(X)) if copy else X
    rows = by_row.rows, by_row.root, by_row.summary
    return Design(sparse(lines, True)[:n], by_column.mean, by_column.norm, *rows)


@inline
def _length(values: Array, first: int, end: int) -> float:
    squares = sum_of_run(values, np.intp(first), np.intp(end), True)
    if SAFE_SQUARE < squares < 1 / SAFE_SQUARE:
        return math.sqrt(squares)
    return careful_norm(operand(values[np.intp(first) : np.intp(end)]))


@sparse_variant(column_norms)
@helper
def _column_norms(A: Sparse, out: Array) -> bool:
    starts, finite = A.lines.starts, True
    for j in range(A.shape[1]):
        out[j] = _length(A.lines.values, starts[j], starts[j + 1])
        finite &= out[j] < np.inf
    fill(out[A.shape[1] :], 0.0)
    return finite


@sparse_variant(load_design)
@helper
def _load_design(X: Sparse, weights: Array, intercept: bool, design: Design) -> bool:
    """A column that is not finite gets a `norm` of NaN."""
    if not select_rows(len(X), weights, intercept, design):
        return False
    (n, p), given, out = X.shape, X.lines, columns_of(design)
    count, root_weight, finite = row_count(design), math.sqrt(total_weight(design)), True
    new_place = shaped(out.spare, (2, n))[0]
    fill(new_place, -1.0)
    fill(out.constant, 0.0)
    for i in range(count):
        new_place[design.rows[i]] = i
        out.constant[i] = intercept * design.root[i] / root_weight
    fill(design.mean, 0.0)
    fill(design.norm, 0.0)
    out.starts[0] = end = np.uintp(0)
    for j in range(p):
        first, shift = end, 0.0
        for at in range(given.starts[j], given.starts[j + 1]):
            place = new_place[given.places[at]]
            row = np.uint32(np.intp(max(place, 0.0)))
            value = design.root[row] * given.values[at] if place >= 0 else 0.0
            out.places[end], out.values[end] = row, value
            shift, end = shift + value * out.constant[row], end + np.uintp(place >= 0)
        length = _length(out.values, first, end)
        share = (shift / length) ** 2 if length else 0.0
        design.mean[j], design.norm[j] = shift / root_weight, length * math.sqrt(max(1 - share, 0))
        to_come = len(given.values) - np.intp(given.starts[j + 1])
        if share > _MOSTLY_MEAN and np.intp(first) + count + to_come <= len(out.values):
            _fill_in(given, j, design, np.intp(first))
            shift, end = 0.0, first + np.uintp(count)
        out.starts[j + 1], out.shifts[j] = end, shift
        finite &= length < np.inf
    return finite


@helper
def _fill_in(X: Lines, j: int, design: Design, first: int) -> None:
    out, count = columns_of(design), row_count(design)
    column, values = shaped(out.spare, (2, X.length))[1], out.values[first : first + count]
    for i in range(count):
        column[design.rows[i]], out.places[first + i] = 0.0, i
    for at in range(X.starts[j], X.starts[j + 1]):
        column[X.places[at]] = X.values[at]
    design.mean[j] = load_target(column, design, values)
    design.norm[j] = _length(values, 0, count)
    if design.norm[j] <= 2 * EPS * abs(design.mean[j]) * math.sqrt(total_weight(design)):
        design.norm[j] = 0.0  # as in `load_columns`
        fill(values, 0.0)
