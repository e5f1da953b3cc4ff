"""Linear algebra on small matrices, one instance in each vector lane.

Every array is (size, LANES) float64. Tiles are four wide, and at an edge repeat the last line.
"""

from typing import Any

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..simd import LANES, Vector, load, prefetch, splat, sqrt, store, transpose_tile, where, zeros
from ..simd.views import shaped

#: A matrix within an array, as (rows, columns, step between rows, step between columns).
Layout = tuple[int, int, int, int]
#: (a flat array, a one-element array with the next place in it): memory to fetch meanwhile.
Upcoming = tuple[Array, Array] | None
Places = tuple[int, int, int, int]
Four = tuple[Any, ...]


@inline
def get(array: Array, i: int) -> Vector:
    return load(zeros(array), array, (i, 0))


@inline
def put(array: Array, i: int, value: Vector) -> None:
    store(value, array, (i, 0))


@inline
def layout_of(n: int, p: int, by_columns: bool) -> Layout:
    return (n, p, 1, n) if by_columns else (n, p, p, 1)


@inline
def flipped(layout: Layout) -> Layout:
    return layout[1], layout[0], layout[3], layout[2]


@inline
def fetch(upcoming: Upcoming, lines: int) -> None:
    """Requests for memory are dropped when they come in bursts, so every loop makes a few."""
    if upcoming is None:
        return
    array, place = upcoming
    at, line = place[0], 64 // array.itemsize
    if at < len(array):
        for k in range(lines):
            prefetch(array, at + k * line)
        place[0] = at + lines * line


@helper
def to_lanes(rows: Array, out: Array, upcoming: Upcoming) -> None:
    """Transpose up to LANES contiguous rows; lanes without one get 0."""
    zero, size = zeros(out), rows.shape[1]
    whole = size & -LANES if len(rows) == LANES else 0
    for j in range(0, whole, LANES):
        fetch(upcoming, 2)
        # Constant shapes let the masks fold away.
        tile = shaped(rows[0, j:], (LANES, max(size, LANES)))[:, :LANES]
        transpose_tile(zero, tile, shaped(out[j:], (LANES, LANES)), 0, 0)
    if len(rows) < LANES:
        for j in range(size):
            put(out, j, zero)
    for j in range(whole, size, LANES):
        transpose_tile(zero, rows, out, 0, j)


@inline
def from_lanes(array: Array, rows: Array) -> None:
    """The inverse of `to_lanes`."""
    if len(array) < LANES // 2:
        for j in range(len(array)):
            for lane in range(len(rows)):
                rows[lane, j] = array[j, lane]
        return
    for j in range(0, len(array), LANES):
        transpose_tile(zeros(array), array[:, : len(rows)], rows, j, 0)


@inline
def four(first: int, end: int) -> Places:
    return first, min(first + 1, end - 1), min(first + 2, end - 1), min(first + 3, end - 1)


@inline
def get_four(X: Array, start: int, at: Places, step: int) -> Four:
    return (
        get(X, start + at[0] * step),
        get(X, start + at[1] * step),
        get(X, start + at[2] * step),
        get(X, start + at[3] * step),
    )


@inline
def put_four(out: Array, start: int, at: Places, values: Four) -> None:
    put(out, start + at[0], values[0])
    put(out, start + at[1], values[1])
    put(out, start + at[2], values[2])
    put(out, start + at[3], values[3])


@inline
def add_four(sums: Four, x: Vector, v: Four) -> Four:
    return sums[0] + x * v[0], sums[1] + x * v[1], sums[2] + x * v[2], sums[3] + x * v[3]


@helper
def lane_gram(X: Array, layout: Layout, G: Array, upcoming: Upcoming) -> None:
    """Entry (i, j) of XᵀX goes to row j·columns + i of G, for i ≥ j."""
    add_gram(X, layout, None, False, G, upcoming)


@inline
def add_gram(
    X: Array, layout: Layout, weights: Array | None, add: bool, G: Array, upcoming: Upcoming
) -> None:
    """As `lane_gram`, for Xᵀ·diag(weights)·X; with `add`, on top of what G holds."""
    order = layout[1]
    for first in range(0, order, 4):
        j = four(first, order)
        a, b, c, d = _gram_tile(X, layout, weights, add, G, j, j, upcoming)
        # The sums that are not stored are not formed either.
        put_four(G, j[0] * order, j, a)
        put_four(G, j[1] * order, (j[1], j[1], j[2], j[3]), (b[1], b[1], b[2], b[3]))
        put_four(G, j[2] * order, (j[2], j[2], j[2], j[3]), (c[2], c[2], c[2], c[3]))
        put(G, j[3] * order + j[3], d[3])
        for second in range(first + 4, order, 4):
            k = four(second, order)
            a, b, c, d = _gram_tile(X, layout, weights, add, G, j, k, upcoming)
            put_four(G, j[0] * order, k, a)
            put_four(G, j[1] * order, k, b)
            put_four(G, j[2] * order, k, c)
            put_four(G, j[3] * order, k, d)


@inline
def _gram_tile(
    X: Array,
    layout: Layout,
    weights: Array | None,
    add: bool,
    G: Array,
    j: Places,
    k: Places,
    upcoming: Upcoming,
) -> tuple[Four, Four, Four, Four]:
    rows, order, down, across = layout
    a = b = c = d = (zeros(X), zeros(X), zeros(X), zeros(X))
    if add:
        a, b = get_four(G, j[0] * order, k, 1), get_four(G, j[1] * order, k, 1)
        c, d = get_four(G, j[2] * order, k, 1), get_four(G, j[3] * order, k, 1)
    for i in range(rows):
        fetch(upcoming, 1)
        x, v = get_four(X, i * down, j, across), get_four(X, i * down, k, across)
        weight = zeros(X) + 1 if weights is None else get(weights, i)
        a, b = add_four(a, weight * x[0], v), add_four(b, weight * x[1], v)
        c, d = add_four(c, weight * x[2], v), add_four(d, weight * x[3], v)
    return a, b, c, d


@inline
def unpack_triangle(G: Array, order: int) -> None:
    """From a lower triangle, packed by columns at the start of G, to the places of `lane_gram`."""
    packed = order * (order + 1) // 2
    for j in range(order - 1, 0, -1):
        for i in range(order - 1, j - 1, -1):
            packed -= 1
            put(G, j * order + i, get(G, packed))


@inline
def add_product(X: Array, layout: Layout, x: Array, sign: float, out: Array) -> None:
    """out += sign · matrix @ x"""
    rows, columns, down, across = layout
    for first in range(0, rows, 4):
        i = four(first, rows)
        sums = get_four(out, 0, i, 1)
        for j in range(columns):
            sums = add_four(sums, sign * get(x, j), get_four(X, j * across, i, down))
        put_four(out, 0, i, sums)


@helper
def lane_factorise(G: Array, l2: Vector, safe: float, spare: Array, upcoming: Upcoming) -> Vector:
    """Factor G + l2·I = L·D·Lᵀ in place, and return its magnification, as `cholesky_solve` does.

    That is infinite on failure, or if the diagonal is not between `safe` and its reciprocal.
    Column k then holds 1/D[k] on the diagonal, and D[k] times the column of L below it.
    `spare` has two rows for each of G's.
    """
    order, magnification = len(spare) // 2, zeros(G)
    probe, multipliers = spare[:order], spare[order:]
    for k in range(order):
        fetch(upcoming, 8)
        corner, partial = k * order + k, zeros(G)
        diagonal = get(G, corner) + l2
        for j in range(k):
            multiplier = get(G, j * order + k) * get(G, j * order + j)
            put(multipliers, j, multiplier)
            partial -= multiplier * get(probe, j)
        add_product(G[k:], (order - k, k, 1, order), multipliers, -1.0, G[corner:])
        pivot = get(G, corner) + l2
        put(G, corner, 1 / pivot)
        partial += where(partial < 0, -sqrt(diagonal), sqrt(diagonal))
        put(probe, k, partial)
        sound = where(diagonal < 1 / safe, where(diagonal > safe, pivot, 0), 0) > 0
        magnification += where(sound, partial * partial * (1 / pivot), splat(l2, np.inf))
    return magnification


@helper
def lane_solve(G: Array, b: Array, upcoming: Upcoming) -> None:
    """Solve in place with the factors in G."""
    order = len(b)
    for k in range(order):
        fetch(upcoming, 2)
        value = get(b, k) * get(G, k * order + k)
        for i in range(k + 1, order):
            put(b, i, get(b, i) - value * get(G, k * order + i))
    for k in range(order - 1, -1, -1):
        fetch(upcoming, 2)
        value = get(b, k) * get(G, k * order + k)
        put(b, k, value)
        for i in range(k):
            put(b, i, get(b, i) - value * get(G, i * order + k))


@inline
def rank_by_size(values: Array, places: Array) -> None:
    """Each value's place in descending order of magnitude."""
    for j in range(len(values)):
        size, place = abs(get(values, j)), zeros(values)
        for i in range(j):
            place = where(abs(get(values, i)) >= size, place + 1, place)
        for i in range(j + 1, len(values)):
            place = where(abs(get(values, i)) > size, place + 1, place)
        put(places, j, place)
