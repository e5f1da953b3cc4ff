"""Conjugate gradients on small Gram matrices, one instance in each vector lane."""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.lanes import gather
from ..linalg.arrays import EPS, copy
from ..linalg.column_gram import gram_in_any_order
from ..linalg.lane_algebra import (
    Layout,
    Upcoming,
    add_product,
    flipped,
    from_lanes,
    get,
    lane_gram,
    layout_of,
    put,
    to_lanes,
)
from ..linalg.products import matvec
from ..simd import LANES, Vector, any_lane, bits, load, maximum, sqrt, where, zeros
from ..simd.views import oriented, shaped
from ..simd.workspace import arena, buffer, stack, take
from ..status import PENDING, Status
from .conjugate_gradient import GRAM_CONDITION

# If squared columns and gradients lie between this and its reciprocal, so do all their products.
_SAFE_SQUARE = 1e-80
# Up to so many elements, X itself goes into the lanes: a product for each would cost more to call.
_TINY = 160


class Recurrences(NamedTuple):
    """Each array is (size, LANES)."""

    gram: Array
    basis: Array  # the gradients, one after another
    squares: Array  # 1 / the squared length of each
    overlaps: Array
    coef: Array
    direction: Array
    image: Array


class LaneProgress(NamedTuple):
    """As `Progress`, for each lane."""

    square: Vector  # of the gradient
    time: Vector
    pace: Vector


def krylov_lanes_workspace(p: int) -> Array:
    return buffer((3 * p * p + 8 * p + 2 + 2 * _TINY) * LANES)


@kernel
def krylov_in_lanes(
    X: Array,
    transposed: bool,
    y: Array,
    l2: Array,
    steps: Array,
    out: Array,
    status: Array,
    work: Array,
) -> None:
    """Fill out, (count, K, p), for rising steps. What needs more accuracy is left PENDING."""
    (count, K, p), memory = out.shape, arena(work)
    grams, sides, penalties = (
        take(memory, (LANES, p, p)),
        take(memory, (LANES, p)),
        take(memory, LANES),
    )
    short = take(memory, (4, p, LANES))
    gram, basis = take(memory, (p * p, LANES)), take(memory, ((p + 1) * p, LANES))
    cg = Recurrences(
        gram, basis, take(memory, (p + 1, LANES)), short[0], short[1], short[2], short[3]
    )
    n, place = y.shape[1], stack(1, np.intp)
    rows = n if n * p <= _TINY and len(X) == count else 0
    entries, targets = take(memory, (rows * p, LANES)), take(memory, (rows, LANES))
    for first in range(0, count, LANES):
        members = min(LANES, count - first)
        if len(entries):
            place[0] = (first + LANES) * n * p
            upcoming = shaped(X, (X.size,)), place
            gather(shaped(X, (count, n * p)), 0.0, first, count, entries, upcoming)
            gather(y, 0.0, first, count, targets, upcoming)
            _systems_in_lanes(entries, layout_of(n, p, transposed), targets, cg, upcoming)
        else:
            for lane, i in enumerate(range(first, first + members)):
                A = oriented(X[row(X, i, count)], transposed)
                if lane and row(X, i, count) == row(X, i - 1, count):
                    copy(shaped(grams[lane - 1], (p * p,)), shaped(grams[lane], (p * p,)))
                else:
                    gram_in_any_order(A, grams[lane])
                matvec(A.T, y[row(y, i, count)], sides[lane])
            to_lanes(shaped(grams, (members, p * p)), gram, None)
            to_lanes(sides[:members], basis, None)
        for lane in range(members):
            penalties[lane] = l2[row(l2, first + lane, count)]
        state, size = _start(cg, load(zeros(work), penalties, 0))
        least, done = EPS * EPS * state.square, 0
        sound = _in_range(size) & _in_range(state.square)
        for k in range(K):
            while done < min(steps[k], p) and any_lane(state.square > least):
                state, done = _step(cg, done, least, state), done + 1
            from_lanes(cg.coef, out[first : first + members, k])
        sound &= bits(sqrt(_dot(cg.coef, cg.coef)) < np.finfo(out.dtype).max)  # the longest iterate
        sound &= bits(state.time * size < GRAM_CONDITION)
        for lane in range(members):
            status[first + lane] = Status.CONVERGED.value if sound >> lane & 1 else PENDING


@inline
def _systems_in_lanes(
    X: Array, layout: Layout, y: Array, cg: Recurrences, upcoming: Upcoming
) -> None:
    p = len(cg.coef)
    lane_gram(X, layout, cg.gram, upcoming)
    for j in range(p):
        put(cg.basis, j, zeros(y))
        for i in range(j):
            put(cg.gram, j * p + i, get(cg.gram, i * p + j))
    add_product(X, flipped(layout), y, 1.0, cg.basis)


@inline
def _in_range(square: Vector) -> int:
    return bits(square > _SAFE_SQUARE) & bits(square < 1 / _SAFE_SQUARE)


@inline
def _dot(a: Array, b: Array) -> Vector:
    sums = zeros(a)
    for j in range(len(a)):
        sums += get(a, j) * get(b, j)
    return sums


@inline
def _start(cg: Recurrences, l2: Vector) -> tuple[LaneProgress, Vector]:
    """Also returns the system's largest entry."""
    p, zero = len(cg.coef), zeros(cg.coef)
    size = zero
    for j in range(p):
        put(cg.gram, j * p + j, get(cg.gram, j * p + j) + l2)
        size = maximum(size, get(cg.gram, j * p + j))
        put(cg.coef, j, zero)
        put(cg.direction, j, get(cg.basis, j))
    return LaneProgress(_dot(cg.direction, cg.direction), zero, zero + 1), size


@helper
def _step(cg: Recurrences, done: int, least: Vector, state: LaneProgress) -> LaneProgress:
    """A lane whose gradient has fallen to `least` stays as it is."""
    p, zero, moving = len(cg.coef), zeros(cg.coef), state.square > least
    old, new = cg.basis[done * p :], cg.basis[(done + 1) * p :]
    for j in range(p):
        put(cg.image, j, zero)
        put(cg.overlaps, j, zero)
    put(cg.squares, done, where(moving, 1 / state.square, 0))
    add_product(cg.gram, (p, p, p, 1), cg.direction, 1.0, cg.image)
    # A curvature that rounding has made negative gives an infinite time.
    size = where(moving, state.square / maximum(0.0, _dot(cg.direction, cg.image)), 0)
    for j in range(p):
        put(cg.coef, j, get(cg.coef, j) + size * get(cg.direction, j))
        put(new, j, get(old, j) - size * get(cg.image, j))
    add_product(cg.basis, (done + 1, p, p, 1), new, 1.0, cg.overlaps)
    for k in range(done + 1):
        put(cg.overlaps, k, get(cg.overlaps, k) * get(cg.squares, k))
    add_product(cg.basis, (p, done + 1, 1, p), cg.overlaps, -1.0, new)
    square = where(moving, _dot(new[:p], new), 0)
    ratio = square * get(cg.squares, done)
    for j in range(p):
        put(cg.direction, j, get(new, j) + ratio * get(cg.direction, j))
    return LaneProgress(square, state.time + size * state.pace, 1 + ratio * state.pace)
