"""The spectra of small matrices from their Gram matrices, a register's worth at once."""

import numpy as np

from ..compiler.jit import Array, helper, kernel
from ..simd import LANES, Vector, bits, maximum, minimum, splat, sqrt, where, zeros
from ..simd.views import oriented, shaped
from ..simd.workspace import arena, take
from .arrays import SAFE_SQUARE, fill
from .column_gram import gram_in_any_order
from .lane_algebra import get, put, rank_by_size, to_lanes
from .lane_eigen import Eigen, diagonalise, eigen_words, from_eigenbasis, take_eigen, to_eigenbasis

#: Up to this condition number, a Gram matrix gives errors of about 1e-12 at most.
WELL_CONDITIONED = 100.0
#: A difference of squares below this share of them has lost too many digits.
CANCELLED = 1e-5


@helper
def diagonalise_grams(matrices: Array, eigen: Eigen, staged: Array) -> tuple[Vector, Vector]:
    """Diagonalise AᵀA for each tall A, leaving its singular values in `eigen.values`.

    Returns the least and the greatest, which are NaN for a matrix that cannot be squared. `staged`
    is (LANES, order, order).
    """
    order, trace = len(eigen.values), zeros(staged)
    for lane in range(len(matrices)):
        gram_in_any_order(matrices[lane], staged[lane])
    to_lanes(shaped(staged, (len(matrices), order * order)), eigen.matrix, None)
    for j in range(order):
        trace += get(eigen.matrix, j * order + j)
    usable = where(trace < 1 / SAFE_SQUARE, trace, 0) > SAFE_SQUARE
    unit = 1 / trace
    for j in range(order):
        for i in range(j * order + j, (j + 1) * order):
            put(eigen.matrix, i, where(usable, unit * get(eigen.matrix, i), 0))
    trace = where(usable, trace, np.nan)
    if diagonalise(eigen):
        for k in range(order):
            trace = where(get(eigen.coupling, k) == 0, trace, np.nan)
    least, most = splat(trace, np.inf), zeros(staged)
    for j in range(order):
        s = sqrt(trace * maximum(get(eigen.values, j), 0))
        put(eigen.values, j, s)
        least, most = minimum(least, s), maximum(most, s)
    return least, most


@kernel
def sorted_spectra(matrices: Array, transposed: bool, store: Array, s: Array, work: Array) -> bool:
    """Fill s, descending, for tall matrices; a row of `store` keeps each group's eigenvectors.

    s is NaN unless a matrix is well conditioned. Returns False at once if none of the first group
    is, since the matrices of a stack are usually alike.
    """
    count, order = s.shape
    staged = take(arena(work), (LANES, order, order))
    for first in range(0, count, LANES):
        eigen, group = take_eigen(arena(store[first // LANES]), order), matrices[first:][:LANES]
        tall = oriented(group, transposed)
        least, most = diagonalise_grams(tall, eigen, staged)
        good = bits(most <= WELL_CONDITIONED * least)
        if not (first or good):
            return False
        rank_by_size(eigen.values, eigen.coupling)
        for lane in range(len(group)):
            for j in range(order):
                if good >> lane & 1:
                    s[first + lane, int(eigen.coupling[j, lane])] = eigen.values[j, lane]
                else:
                    s[first + lane, j], eigen.coupling[j, lane] = np.nan, j
    return True


@kernel
def rotate(store: Array, rows: Array, forward: bool, work: Array) -> None:
    """Multiply each matrix's rows, in place, by its sorted right singular vectors: Vᵀx, or Vx."""
    count, each, order = rows.shape
    x = take(arena(work), (order, LANES))
    fill(shaped(x, (x.size,)), 0.0)
    for first in range(0, count, LANES):
        eigen, group = take_eigen(arena(store[first // LANES]), order), rows[first:][:LANES]
        for k in range(each):
            for lane in range(len(group)):
                for j in range(order):
                    x[j, lane] = group[lane, k, np.uintp(j if forward else eigen.coupling[j, lane])]
            if forward:
                to_eigenbasis(eigen, x)
            else:
                from_eigenbasis(eigen, x)
            for lane in range(len(group)):
                for j in range(order):
                    group[lane, k, np.uintp(eigen.coupling[j, lane] if forward else j)] = x[j, lane]


@kernel
def right_factors(matrices: Array, transposed: bool, s: Array, v: Array, work: Array) -> bool:
    """As `sorted_spectra`, but it keeps only the right singular vectors, if v has room for them."""
    (count, order), memory = s.shape, arena(work)
    store, rest = take(memory, (1, eigen_words(order))), take(memory, LANES * (order * order + 1))
    for first in range(0, count, LANES):
        own, rows = s[first : first + LANES], v[first : first + LANES]
        fill(shaped(rows, (rows.size,)), 0.0)
        if not sorted_spectra(matrices[first : first + LANES], transposed, store, own, rest):
            if first == 0:
                return False
            fill(shaped(own, (own.size,)), np.nan)
            continue
        for k in range(len(rows)):
            for j in range(order):
                rows[k, j, j] = 1
        rotate(store, rows, False, rest)
    return True
