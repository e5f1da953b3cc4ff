"""Householder QR of one matrix: in registers for small sizes, through LAPACK for large ones.

A matrix is held as `columns`, one column a row, each padded with zeros to whole registers. The
factors overwrite it as in LAPACK: R on and above the diagonal, the reflectors below. What LAPACK
fails at becomes NaN.
"""

import math

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..simd import LANES, Vector, iota, load, store, total, where, zeros
from ..simd.views import shaped
from ..simd.workspace import stack
from .arrays import fill
from .lapack import routine

#: Reflectors that LAPACK applies at once.
BLOCK = 32

_geqrt, _gemqrt = routine("geqrt"), routine("gemqrt")


@inline
def _blocked(columns: Array) -> bool:
    """Whether the matrix is too large to stream from cache once for every reflector."""
    return len(columns) > 24 and columns.size > 1 << 17


@inline
def _head(columns: Array, k: int, pivot: float) -> Vector:
    """The register of column k that holds the diagonal: 0 above it, and `pivot` on it."""
    zero = zeros(columns)
    place = iota(zero) - k % LANES
    return where(place > 0, load(zero, columns, (k, k & -LANES)), where(place == 0, pivot, zero))


@inline
def tail_norm(columns: Array, j: int, k: int) -> float:
    """The norm of column j from row k on. Entries are of order 1 at most."""
    zero, first = zeros(columns), k & -LANES
    value = where(iota(zero) >= k % LANES, load(zero, columns, (j, first)), 0)
    squares = value * value
    for i in range(first + LANES, columns.shape[1], LANES):
        value = load(zero, columns, (j, i))
        squares += value * value
    return math.sqrt(total(squares))


@inline
def eliminate(columns: Array, k: int) -> float:
    """One step of QR: clear column k below the diagonal. Returns the reflector's weight."""
    norm, pivot = tail_norm(columns, k, k), columns[k, k]
    if not norm > 1e-140:
        return 0.0
    diagonal, zero, first = -math.copysign(norm, pivot), zeros(columns), k & -LANES
    factor, place = 1 / (pivot - diagonal), iota(zero) - k % LANES
    head = load(zero, columns, (k, first))
    store(where(place > 0, factor * head, where(place == 0, diagonal, head)), columns, (k, first))
    for i in range(first + LANES, columns.shape[1], LANES):
        store(factor * load(zero, columns, (k, i)), columns, (k, i))
    weight = 1 - pivot / diagonal
    reflect(columns, k, weight, columns[k + 1 :])
    return weight


@helper
def reflect(columns: Array, k: int, weight: float, vectors: Array) -> None:
    """Apply reflector k to each row of `vectors`, four at a time, the last repeated as needed."""
    zero, head, first = zeros(columns), _head(columns, k, 1.0), k & -LANES
    last = len(vectors) - 1
    for a in range(0, len(vectors), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        sum_a = sum_b = sum_c = sum_d = zero
        for i in range(first, columns.shape[1], LANES):
            v = head if i == first else load(zero, columns, (k, i))
            sum_a += v * load(zero, vectors, (a, i))
            sum_b += v * load(zero, vectors, (b, i))
            sum_c += v * load(zero, vectors, (c, i))
            sum_d += v * load(zero, vectors, (d, i))
        dot_a, dot_b = weight * total(sum_a), weight * total(sum_b)
        dot_c, dot_d = weight * total(sum_c), weight * total(sum_d)
        for i in range(first, columns.shape[1], LANES):
            v = head if i == first else load(zero, columns, (k, i))
            new_a = load(zero, vectors, (a, i)) - dot_a * v
            new_b = load(zero, vectors, (b, i)) - dot_b * v
            new_c = load(zero, vectors, (c, i)) - dot_c * v
            new_d = load(zero, vectors, (d, i)) - dot_d * v
            store(new_a, vectors, (a, i))
            store(new_b, vectors, (b, i))
            store(new_c, vectors, (c, i))
            store(new_d, vectors, (d, i))


@helper
def qr(columns: Array, weights: Array, scratch: Array) -> None:
    """Factor a tall or square matrix. `weights` has BLOCK entries for each column."""
    count, length = columns.shape
    if _blocked(columns):
        info, block = stack(1, np.int32), min(BLOCK, count)
        _geqrt((length, count, block, columns, length, weights, block, scratch, info))
        if info[0]:
            fill(shaped(columns, (columns.size,)), np.nan)
    else:
        for k in range(count):
            weights[k] = eliminate(columns, k)


@helper
def apply_q(
    columns: Array, weights: Array, transposed: bool, vectors: Array, scratch: Array
) -> None:
    """Multiply each row of `vectors`, padded as the columns are, by Q or by its transpose."""
    count, length = columns.shape
    if _blocked(columns):
        info, block = stack(1, np.int32), min(BLOCK, count)
        how = (ord("L"), ord("T") if transposed else ord("N"), length, len(vectors), count, block)
        _gemqrt((*how, columns, length, weights, block, vectors, length, scratch, info))
        if info[0]:
            fill(shaped(vectors, (vectors.size,)), np.nan)
    else:
        for step in range(count):
            k = step if transposed else count - 1 - step
            reflect(columns, k, weights[k], vectors)
