"""Eigenvalues of small symmetric matrices, one in each vector lane, by the implicit QR method.

The eigenvectors are never formed. The reflections and rotations that make them are recorded, and
applied to a vector on request, which costs far less. Arrays are laid out as in `lane_algebra`, and
a lane with nothing to do rotates by 0, so none can affect another. Entries must be of order 1.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline, kernel
from ..simd import LANES, Vector, bits, sqrt, where, zeros
from ..simd.workspace import Arena, measuring_arena, take, words_needed
from .arrays import EPS
from .bidiagonal import reflector, rotation
from .lane_algebra import get, put

# Sweeps for each eigenvalue. Two or three usually find one, and each is shorter than the last.
_SWEEPS = 4


class Eigen(NamedTuple):
    matrix: Array  # its lower triangle, as `lane_gram` leaves it; then the reflectors
    values: Array  # the diagonal; in the end the eigenvalues, unsorted
    coupling: Array
    weights: Array  # of the reflectors
    spare: Array
    turns: Array  # the cosine and sine of each rotation
    lengths: Array  # of each sweep, ending in 0


@inline
def take_eigen(arena: Arena, order: int) -> Eigen:
    matrix, rows = take(arena, (order * order, LANES)), take(arena, (4, order, LANES))
    sweeps = _SWEEPS * order + 8
    turns, lengths = take(arena, (2 * sweeps * order, LANES)), take(arena, sweeps + 1, np.intp)
    return Eigen(matrix, rows[0], rows[1], rows[2], rows[3], turns, lengths)


@kernel
def eigen_words(order: int) -> int:
    measured = measuring_arena()
    take_eigen(measured, order)
    return words_needed(measured)


@helper
def diagonalise(eigen: Eigen) -> int:
    """Returns the lanes that did not converge, as bits."""
    _tridiagonalise(eigen)
    e, last, used, failed = eigen.coupling, len(eigen.values) - 1, 0, 0
    for sweep in range(len(eigen.lengths)):
        shift = _deflate(eigen.values, e, last)
        while last and not bits(get(e, last - 1) != 0):
            last -= 1
        eigen.lengths[sweep] = last if sweep + 1 < len(eigen.lengths) else 0
        if not eigen.lengths[sweep]:
            break
        _sweep(eigen.values, e, last, shift, eigen.turns[used:])
        used += 2 * last
    for k in range(last):
        failed |= bits(get(e, k) != 0)
    return failed


@inline
def _tridiagonalise(eigen: Eigen) -> None:
    A, order, zero = eigen.matrix, len(eigen.values), zeros(eigen.matrix)
    for k in range(order - 1):
        corner, rest = k * order + k, order - k - 1
        coupling, weight = reflector(A, (corner + 1, 1, rest))
        put(eigen.values, k, get(A, corner))
        put(eigen.coupling, k, coupling)
        put(eigen.weights, k, weight)
        v, w, overlap = A[corner + 1 :], eigen.spare, zero
        for i in range(rest):
            put(w, i, zero)
        for j in range(rest):
            column, own = A[corner + (j + 1) * order + 1 :], get(v, j)
            product = get(w, j) + get(column, j) * own
            for i in range(j + 1, rest):
                product += get(column, i) * get(v, i)
                put(w, i, get(w, i) + get(column, i) * own)
            put(w, j, weight * product)
            overlap += weight * product * own
        for i in range(rest):
            put(w, i, get(w, i) - 0.5 * weight * overlap * get(v, i))
        for j in range(rest):
            column, own, other = A[corner + (j + 1) * order + 1 :], get(v, j), get(w, j)
            for i in range(j, rest):
                put(column, i, get(column, i) - own * get(w, i) - other * get(v, i))
    put(eigen.values, order - 1, get(A, order * order - 1))
    put(eigen.coupling, order - 1, zero)


@inline
def _deflate(d: Array, e: Array, last: int) -> Vector:
    """Round what is negligible to 0, and return Wilkinson's shift for each lane's lowest block."""
    above = between = below = zeros(d)
    for k in range(last):
        joined = abs(get(e, k)) > EPS / 4
        put(e, k, where(joined, get(e, k), 0))
        above, below = where(joined, get(d, k), above), where(joined, get(d, k + 1), below)
        between = where(joined, get(e, k), between)
    half = 0.5 * (above - below)
    root = sqrt(half * half + between * between)
    return where(between == 0, 0, below - between * between / (half + where(half < 0, -root, root)))


@inline
def _sweep(d: Array, e: Array, last: int, shift: Vector, turns: Array) -> None:
    """One QR step on rows 0 to `last`, started afresh wherever the matrix splits."""
    previous = bulge = joined = zeros(d)
    diagonal, coupling = get(d, 0), get(e, 0)
    for k in range(last):
        fresh, following, beyond = joined == 0, get(d, k + 1), get(e, k + 1)
        joined = get(e, k)
        cos, sin, length = rotation(
            where(fresh, diagonal - shift, previous), where(fresh, coupling, bulge)
        )
        if k:
            put(e, k - 1, where(fresh, 0, length))
        put(turns, 2 * k, cos)
        put(turns, 2 * k + 1, sin)
        mixed = sin * (following - diagonal) + 2 * cos * coupling
        put(d, k, diagonal + sin * mixed)
        previous, bulge = cos * mixed - coupling, sin * beyond
        diagonal, coupling = following - sin * mixed, cos * beyond
    put(e, last - 1, previous)
    put(d, last, diagonal)


@helper
def to_eigenbasis(eigen: Eigen, x: Array) -> None:
    """Replace x by its coordinates along the eigenvectors."""
    for k in range(len(x) - 1):
        _reflect(eigen, k, x)
    sweep = used = 0
    while eigen.lengths[sweep]:
        carried = get(x, 0)
        for k in range(eigen.lengths[sweep]):
            cos, sin = get(eigen.turns, used), get(eigen.turns, used + 1)
            put(x, k, cos * carried + sin * get(x, k + 1))
            carried, used = cos * get(x, k + 1) - sin * carried, used + 2
        put(x, eigen.lengths[sweep], carried)
        sweep += 1


@helper
def from_eigenbasis(eigen: Eigen, x: Array) -> None:
    """The inverse of `to_eigenbasis`."""
    sweeps = used = 0
    while eigen.lengths[sweeps]:
        sweeps, used = sweeps + 1, used + 2 * eigen.lengths[sweeps]
    for sweep in range(sweeps - 1, -1, -1):
        carried = get(x, eigen.lengths[sweep])
        for k in range(eigen.lengths[sweep] - 1, -1, -1):
            used -= 2
            cos, sin = get(eigen.turns, used), get(eigen.turns, used + 1)
            put(x, k + 1, sin * get(x, k) + cos * carried)
            carried = cos * get(x, k) - sin * carried
        put(x, 0, carried)
    for k in range(len(x) - 2, -1, -1):
        _reflect(eigen, k, x)


@inline
def _reflect(eigen: Eigen, k: int, x: Array) -> None:
    v, overlap = eigen.matrix[k * len(x) :], zeros(x)
    for i in range(k + 1, len(x)):
        overlap += get(v, i) * get(x, i)
    overlap *= get(eigen.weights, k)
    for i in range(k + 1, len(x)):
        put(x, i, get(x, i) - overlap * get(v, i))
