"""Singular value thresholding of matrices with a short side, one Gram matrix in each lane."""

from ..chunks import row
from ..compiler.jit import Array, kernel
from ..linalg.gram_spectra import diagonalise_grams
from ..linalg.lane_algebra import from_lanes, get, put
from ..linalg.lane_eigen import eigen_words, from_eigenbasis, take_eigen, to_eigenbasis
from ..linalg.products import matmul
from ..prox import shrink
from ..simd import LANES, bits, maximum, splat, where, zeros
from ..simd.views import oriented, shaped
from ..simd.workspace import arena, buffer, take
from ..status import PENDING, Status
from .nuclear import accuracy, gram_floor


def thin_workspace(order: int) -> Array:
    return buffer(eigen_words(order) + (2 * order * order + 6) * LANES)


@kernel
def thin_chunk(
    stored: Array, transposed: bool, threshold: Array, out: Array, status: Array, work: Array
) -> bool:
    """Solve what a Gram matrix can, and say whether any is left; those are PENDING.

    The result is A times a square matrix, which shrinks each singular direction of the short side.
    """
    (count, m, n), memory, left = out.shape, arena(work), False
    order, A = min(m, n), oriented(stored, transposed)
    tall = oriented(A, m < n)
    eigen, levels = take_eigen(memory, order), take(memory, (1, LANES))
    squares, columns = take(memory, (LANES, order, order)), take(memory, (order, order, LANES))
    for first in range(0, count, LANES):
        members = min(LANES, count - first)
        least, most = diagonalise_grams(tall[first : first + members], eigen, squares)
        for lane in range(LANES):
            levels[0, lane] = threshold[row(threshold, min(first + lane, count - 1), count)]
        level = get(levels, 0)
        sound = bits(maximum(level, least) >= gram_floor(most * most, accuracy(out) * most))
        for k in range(order):
            s = get(eigen.values, k)
            put(eigen.values, k, where(s > level, shrink(s, -level, level) / s, 0))
        for j in range(order):
            for k in range(order):
                put(columns[j], k, splat(zeros(work), k == j))
            to_eigenbasis(eigen, columns[j])
            for k in range(order):
                put(columns[j], k, get(columns[j], k) * get(eigen.values, k))
            from_eigenbasis(eigen, columns[j])
        flat = shaped(squares, (members, order * order))
        from_lanes(shaped(columns, (order * order, LANES)), flat)
        for lane, i in enumerate(range(first, first + members)):
            if not sound >> lane & 1:
                status[i], left = PENDING, True
                continue
            status[i] = Status.CONVERGED
            if m >= n:
                matmul(A[i], squares[lane], out[i])
            else:
                matmul(squares[lane], A[i], out[i])
    return left
