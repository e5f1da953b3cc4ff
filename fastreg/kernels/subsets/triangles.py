"""A regression as the triangle of its QR factorisation, from which columns are dropped.

Columns keep their positions, so that vectors stay aligned, and the target has position p. Row i
of a `Triangle` starts at position first + i. There are fewer rows than columns if X is wide or
singular. To keep the first column in a fit is to leave out that column and the first row.
"""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import SAFE_SQUARE, copy, copy_matrix, dot, fill
from ..linalg.householder import eliminate, tail_norm
from ..simd import LANES, iota, load, store, total, where, zeros


class Triangle(NamedTuple):
    """Only the registers of a row from its start on are in use."""

    rows: Array
    first: int  # the position of the first column
    p: int


@inline
def target_squares(triangle: Triangle) -> float:
    squares = 0.0
    for i in range(len(triangle.rows)):
        squares += triangle.rows[i, triangle.p] ** 2
    return squares


@inline
def drop_first(triangle: Triangle, carried: Array, out: Array) -> tuple[int, float]:
    """Rotate the first row into the others, and those into `out`, which may be the same memory.

    Returns how many rows that leaves, and the rise in the rss of the fit on all columns.
    """
    (rows, first, p), zero, width = triangle, zeros(carried), len(carried)
    for j in range(first & -LANES, width, LANES):
        store(load(zero, rows, (0, j)), carried, j)
    for i in range(1, len(rows)):
        at = np.uintp(first + i)
        extra, diagonal = carried[at], rows[np.uintp(i), at]
        squares, cosine, sine = extra * extra + diagonal * diagonal, 1.0, 0.0
        if squares > SAFE_SQUARE:
            length = math.sqrt(squares)
            cosine, sine = diagonal / length, extra / length
        for j in range((first + i) & -LANES, width, LANES):
            kept, rest = load(zero, rows, (i, j)), load(zero, carried, j)
            store(cosine * kept + sine * rest, out, (i - 1, j))
            store(cosine * rest - sine * kept, carried, j)
    if first + len(rows) == p:
        return len(rows) - 1, carried[p] ** 2
    for j in range((first + len(rows)) & -LANES, width, LANES):
        store(load(zero, carried, j), out, (len(rows) - 1, j))
    return len(rows), 0.0


@inline
def single_gains(triangle: Triangle, out: Array) -> None:
    """By position, how much each column alone would lower the rss."""
    (rows, first, p), zero = triangle, zeros(out)
    for j in range(first & -LANES, p, LANES):
        products = squares = zero
        for i in range(np.uintp(min(len(rows), j + LANES - first))):
            entries = load(zero, rows, (i, j))
            products += rows[i, np.uintp(p)] * entries
            squares += entries * entries
        store(where(squares > SAFE_SQUARE, products * products / squares, 0), out, j)


@helper
def drop_costs(triangle: Triangle, inverse: Array, out: Array) -> None:
    """By position, how much the rss would rise without each column of a regular triangle."""
    (rows, first, p), zero = triangle, zeros(out)
    for i in range(len(rows) - 1, -1, -1):
        # Row i of the inverse, with minus the column's coefficient in the target's position.
        at, squares = first + i, zero
        scale = 1 / rows[i, at]
        for j in range(at & -LANES, len(out), LANES):
            place = iota(zero) + j
            sums = where(place == at, 1, where(place == p, -rows[i, p], zero))
            for below in range(i + 1, min(len(rows), j + LANES - first)):
                sums -= rows[i, np.uintp(first + below)] * load(zero, inverse, (below, j))
            store(scale * sums, inverse, (i, j))
            squares += where(place < p, (scale * sums) * (scale * sums), 0)
        out[at] = inverse[i, p] ** 2 / total(squares)


@inline
def to_columns(triangle: Triangle, positions: Array, columns: Array) -> None:
    """Copy a triangle's columns in the order of `positions`, and then its target, one a row."""
    rows, first, p = triangle
    for k in range(p - first + 1):
        source = positions[first + k] if first + k < p else p
        length = min(source - first + 1, len(rows))
        for i in range(length):
            columns[k, i] = rows[i, source]
        fill(columns[k, length:], 0.0)


@inline
def to_rows(columns: Array, triangle: Triangle) -> None:
    """Fill a triangle from a factorisation by `eliminate`, whose last column is the target."""
    rows, first, _ = triangle
    copy_matrix(columns[:, : len(rows)].T, rows[:, first:])
    for i in range(len(rows)):
        start = (first + i) & -LANES
        head = load(zeros(rows), rows, (i, start))
        store(where(iota(head) < first + i - start, 0, head), rows, (i, start))


@helper
def factor_forward(
    columns: Array, labels: Array, rounding: Array, spare: Array, control: Array
) -> int:
    """Factor the columns and, last, the target, in the order of forward stepwise.

    `labels` are rearranged with them. Returns the rank.
    """
    p = len(columns) - 1
    for k in range(min(p, columns.shape[1])):
        best, most = -1, -1.0
        for j in range(k, p):
            length = tail_norm(columns, j, k)
            if length > rounding[labels[j]]:
                gain = abs(dot(columns[j, k:], columns[p, k:])) / length
                best, most = (j, gain) if gain > most else (best, most)
        if best < 0 or interrupted(control):
            return k
        copy(columns[best], spare)
        copy(columns[k], columns[best])
        copy(spare[: columns.shape[1]], columns[k])
        labels[k], labels[best] = labels[best], labels[k]
        eliminate(columns, k)
    return min(p, columns.shape[1])
