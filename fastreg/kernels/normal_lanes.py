"""The normal equations of tiny problems, one instance in each vector lane.

A factorisation of order 8 is one long chain of dependent steps, so it pays to run a register's
worth of them at once. The method and its safeguards are those of `normal_equations`, in float64.
"""

from typing import NamedTuple

import numpy as np

from ._jit import Array, helper, inline, kernel
from .bidiagonal import get, put
from .chunks import row
from .normal_equations import HOPELESS, PENDING, SAFE, refinements
from .simd import (
    LANES,
    Vector,
    bits,
    largest,
    prefetch,
    splat,
    sqrt,
    transpose_tile,
    where,
    zeros,
)
from .status import Status
from .workspace import arena, padded, shaped, take

#: A matrix within `Group.X`, as (rows, columns, step between rows, step between columns).
Layout = tuple[int, int, int, int]
Places = tuple[int, int, int, int]
Four = tuple[Vector, ...]


class Group(NamedTuple):
    """Each array is (size, LANES)."""

    X: Array
    y: Array
    system: Array  # the lower triangle of the Gram matrix, then of L in L·D·Lᵀ; 1/D on the diagonal
    step: Array
    dual: Array
    residual: Array
    coef: Array


def lanes_workspace(n: int, p: int) -> Array:
    return np.empty((2 * n * p + 5 * (n + p) + 3 * LANES + 16) * LANES + 128)


@kernel
def lanes_chunk(
    X: Array,
    transposed: bool,
    y: Array,
    l2: Array,
    blur: Array,
    coef: Array,
    status: Array,
    work: Array,
) -> bool:
    """As `normal_chunk`, where X and y have a row for every instance."""
    (count, p), n, scratch = coef.shape, y.shape[1], arena(work)
    order, flat = min(n, p), shaped(X, (count, n * p))
    group = Group(
        take(scratch, (n * p, LANES)),
        take(scratch, (n, LANES)),
        take(scratch, (order * order, LANES)),
        take(scratch, (order, LANES)),
        take(scratch, (order, LANES)),
        take(scratch, (n, LANES)),
        take(scratch, (padded(p, work), LANES)),
    )
    settings = take(scratch, (2, LANES))
    layout = (n, p, 1, n) if transposed else (n, p, p, 1)
    left, most = False, np.finfo(coef.dtype).max
    for first in range(0, count, LANES):
        members = min(LANES, count - first)
        for lane in range(LANES):
            i = min(first + lane, count - 1)
            settings[0, lane], settings[1, lane] = l2[row(l2, i, count)], blur[row(blur, i, count)]
        _to_lanes(flat[first : first + members], group.X, members)
        _to_lanes(y[first : first + members], group.y, members)
        for j in range(0, n * LANES, LANES):
            prefetch(y, (first + LANES, j))
        upcoming = shaped(flat[first + members :], (min(LANES, count - first - members) * n * p,))
        _gram(group.X, layout if n >= p else _flipped(layout), group.system, upcoming)
        solved = _solve_group(group, layout, get(settings, 0), get(settings, 1), most)
        for lane in range(members):
            if status[first + lane] == PENDING and solved >> lane & 1:
                status[first + lane] = Status.CONVERGED
                for j in range(p):
                    coef[first + lane, j] = group.coef[j, lane]
            left |= status[first + lane] == PENDING
    return left


@helper
def _to_lanes(rows: Array, out: Array, members: int) -> None:
    zero, size = zeros(out), rows.shape[1]
    for j in range(0, size if members < LANES else 0):
        put(out, j, zero)
    whole = size & -LANES if members == LANES else 0
    for j in range(0, whole, LANES):
        # Constant shapes let the masks fold away.
        tile = shaped(rows[0, j:], (LANES, max(size, LANES)))[:, :LANES]
        transpose_tile(zero, tile, shaped(out[j:], (LANES, LANES)), 0, 0)
    for j in range(whole, size, LANES):
        transpose_tile(zero, rows, out, 0, j)


@inline
def _flipped(layout: Layout) -> Layout:
    return layout[1], layout[0], layout[3], layout[2]


@helper
def _solve_group(group: Group, layout: Layout, l2: Vector, blur: Vector, most: float) -> int:
    """Fill `group.coef`, and return the lanes in which it is accurate, as bits."""
    n, p = layout[:2]
    step, coef, zero = group.step, group.coef[:p], zeros(group.X)
    needed = refinements(_factorise(group.system, step, group.dual, l2), min(n, p), n * p, l2, blur)
    usable = needed < HOPELESS
    for j in range(p):
        put(coef, j, zero)
    for k in range(len(step)):
        put(group.dual, k, zero)
    for done in range(1 + int(largest(where(usable, needed, 0)))):
        left = group.y
        if done:
            left = group.residual
            for i in range(n):
                put(left, i, get(group.y, i))
            _add_product(group.X, layout, coef, -1.0, left)
        for k in range(len(step)):
            put(step, k, -l2 * get(coef, k) if n >= p else get(left, k) - l2 * get(group.dual, k))
        if n >= p:
            _add_product(group.X, _flipped(layout), left, 1.0, step)
        _substitute(group.system, step)
        solution = coef if n >= p else group.dual
        for k in range(len(step)):
            # A lane that is done stays as it is, whatever its neighbours need.
            put(step, k, where(needed >= done, get(step, k), 0))
            put(solution, k, get(solution, k) + get(step, k))
        if n < p:
            _add_product(group.X, _flipped(layout), step, 1.0, coef)
    size = _sum_of_sizes(coef)
    clear_of_underflow = bits(size > SAFE**1.5)
    if clear_of_underflow + 1 < 1 << LANES:
        clear_of_underflow |= bits(_sum_of_sizes(group.y) == 0)
    return bits(usable) & bits(size < most) & clear_of_underflow


@inline
def _sum_of_sizes(values: Array) -> Vector:
    size = zeros(values)
    for i in range(len(values)):
        size += abs(get(values, i))
    return size


@helper
def _gram(X: Array, layout: Layout, G: Array, upcoming: Array) -> None:
    """Entry (i, j) to row j·order + i for i ≥ j, in tiles of 4 × 4 whose edges repeat the last.

    The memory bus would be idle meanwhile, so it fetches `upcoming`, the next group's X.
    """
    rows, order, down, across = layout
    tiles = (order + 3) // 4
    ahead, hop = 0, min(len(upcoming) // (tiles * (tiles + 1) * rows) + 1, 64 // upcoming.itemsize)
    for first in range(0, order, 4):
        j = _four(first, order)
        for second in range(first, order, 4):
            k = _four(second, order)
            a = b = c = d = (zeros(X), zeros(X), zeros(X), zeros(X))
            for i in range(rows):
                prefetch(upcoming, ahead)
                prefetch(upcoming, ahead + hop)
                x, v = _get_four(X, i * down, j, across), _get_four(X, i * down, k, across)
                a, b, c, d = _add(a, x[0], v), _add(b, x[1], v), _add(c, x[2], v), _add(d, x[3], v)
                ahead += 2 * hop
            _put_four(G, j[0] * order, k, a)
            _put_four(G, j[1] * order, k, b)
            _put_four(G, j[2] * order, k, c)
            _put_four(G, j[3] * order, k, d)


@inline
def _four(first: int, end: int) -> Places:
    return first, min(first + 1, end - 1), min(first + 2, end - 1), min(first + 3, end - 1)


@inline
def _get_four(X: Array, start: int, at: Places, step: int) -> Four:
    return (
        get(X, start + at[0] * step),
        get(X, start + at[1] * step),
        get(X, start + at[2] * step),
        get(X, start + at[3] * step),
    )


@inline
def _add(sums: Four, x: Vector, v: Four) -> Four:
    return sums[0] + x * v[0], sums[1] + x * v[1], sums[2] + x * v[2], sums[3] + x * v[3]


@inline
def _put_four(out: Array, start: int, at: Places, values: Four) -> None:
    put(out, start + at[0], values[0])
    put(out, start + at[1], values[1])
    put(out, start + at[2], values[2])
    put(out, start + at[3], values[3])


@inline
def _add_product(X: Array, layout: Layout, x: Array, sign: float, out: Array) -> None:
    """out += sign · matrix @ x"""
    rows, columns, down, across = layout
    for first in range(0, rows, 4):
        i = _four(first, rows)
        sums = _get_four(out, 0, i, 1)
        for j in range(columns):
            sums = _add(sums, sign * get(x, j), _get_four(X, j * across, i, down))
        _put_four(out, 0, i, sums)


@inline
def _factorise(G: Array, probe: Array, scaled: Array, l2: Vector) -> Vector:
    """Factor G + l2·I in place, and return its magnification, which is infinite on failure.

    Column k then holds 1/D[k] on the diagonal, and D[k] times the column of L below it.
    """
    order, magnification = len(probe), zeros(G)
    for k in range(order):
        corner, partial = k * order + k, zeros(G)
        diagonal = get(G, corner) + l2
        for j in range(k):
            multiplier = get(G, j * order + k) * get(G, j * order + j)
            put(scaled, j, multiplier)
            partial -= multiplier * get(probe, j)
        _add_product(G[k:], (order - k, k, 1, order), scaled, -1.0, G[corner:])
        pivot = get(G, corner) + l2
        partial += where(partial < 0, -sqrt(diagonal), sqrt(diagonal))
        put(probe, k, partial)
        put(G, corner, 1 / pivot)
        sound = where(diagonal < 1 / SAFE, where(diagonal > SAFE, pivot, 0), 0) > 0
        magnification += where(sound, partial * partial * (1 / pivot), splat(l2, np.inf))
    return magnification


@inline
def _substitute(G: Array, b: Array) -> None:
    order = len(b)
    for k in range(order):
        value = get(b, k) * get(G, k * order + k)
        for i in range(k + 1, order):
            put(b, i, get(b, i) - value * get(G, k * order + i))
    for k in range(order - 1, -1, -1):
        value = get(b, k) * get(G, k * order + k)
        put(b, k, value)
        for i in range(k):
            put(b, i, get(b, i) - value * get(G, i * order + k))
