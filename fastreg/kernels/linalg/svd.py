"""The thin SVD of a stack of matrices, in three stages.

`triangulate` reduces each matrix, or its transpose if it is wide, to a square by QR;
`small_svds` decomposes the squares; and `lengthen` applies Q to their left vectors.
"""

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..simd import LANES, iota, load, load_first, store_first, where, zeros
from ..simd.views import oriented, shaped
from ..simd.workspace import arena, buffer, padded, take
from .arrays import copy_matrix, fill
from .bidiagonal import Squares, decompose_squares, stride_of, take_squares
from .householder import BLOCK, apply_q, qr
from .lane_algebra import rank_by_size
from .magnitudes import normalise, peak


def svd_workspace(order: int, length: int) -> Array:
    """Scratch for `triangulate` or `lengthen`, with matrices of these two sides."""
    return buffer(order * (length + LANES + 2 * BLOCK))


def squares_workspace(order: int) -> Array:
    """Scratch for `small_svds`."""
    return buffer((3 * order + 9) * order * LANES)


@kernel
def triangulate(
    matrices: Array, transposed: bool, factors: Array, squares: Array, scales: Array, work: Array
) -> None:
    """QR of each tall matrix: `squares` gets Rᵀ / scale, and `factors`, unless empty, gets Q.

    A row of `factors` is as long as `svd_workspace`'s array.
    """
    order, zero = squares.shape[1], zeros(work)
    for i in range(len(matrices)):
        A = oriented(matrices[i], transposed)
        columns, weights, scratch = _carve(factors[i] if len(factors) else work, order, len(A))
        size = peak(shaped(matrices[i], (A.size,)))  # first, since it reads memory in order
        copy_matrix(A.T, columns)
        scales[i] = normalise(shaped(columns, (columns.size,)), np.float64(size))
        qr(columns, weights, scratch)
        for j in range(order):
            for k in range(0, order, LANES):
                upper = where(iota(zero) <= j - k, load(zero, columns, (j, k)), 0)
                store_first(upper, squares, (i, j, k), order - k)


@inline
def _carve(memory: Array, order: int, length: int) -> tuple[Array, Array, Array]:
    scratch = arena(memory)
    columns = take(scratch, (order, padded(length, memory)))
    return columns, take(scratch, order * BLOCK), take(scratch, order * BLOCK)


@kernel
def lengthen(factors: Array, short: Array, long: Array, work: Array) -> None:
    """Multiply each row of `short` by its matrix's Q, into `long`, which may overlay `factors`."""
    count, order, length = long.shape
    vectors, _, scratch = _carve(work, order, length)
    zero = zeros(work)
    for i in range(count):
        columns, weights, _ = _carve(factors[i], order, length)
        copy_matrix(short[i], vectors)
        apply_q(columns, weights, False, vectors, scratch)
        for j in range(order):
            for k in range(0, length, LANES):
                store_first(load_first(zero, vectors, (j, k), LANES), long, (i, j, k), length - k)


@kernel
def small_svds(squares: Array, s: Array, left: Array, right: Array, work: Array) -> None:
    """squares[i]ᵀ = left[i]ᵀ·diag(s[i])·right[i], with s descending; empty vectors are skipped.

    Entries must be finite, and the largest of order 1. Should a matrix not converge, s is NaN.
    """
    count, order = s.shape
    group, stride = take_squares(arena(work), order, len(left) > 0), stride_of(order)
    for first in range(0, count, LANES):
        for lane in range(LANES):
            square = squares[min(first + lane, count - 1)]
            for j in range(order):
                for i in range(order):
                    group.matrix[np.uintp(j * stride + i), lane] = square[j, i]
        failed = decompose_squares(group)
        rank_by_size(group.diagonal, group.upper)
        for lane in range(min(LANES, count - first)):
            _extract(group, lane, first + lane, s, left, right)
            if failed >> lane & 1:
                fill(s[first + lane], np.nan)


@helper
def _extract(group: Squares, lane: int, at: int, s: Array, left: Array, right: Array) -> None:
    order = s.shape[1]
    for j in range(order):
        value, place = group.diagonal[j, lane], np.uintp(group.upper[j, lane])
        s[at, place], sign = abs(value), -1.0 if value < 0 else 1.0
        if not len(left):
            continue
        for i in range(order):
            entry = np.uintp(j * stride_of(order) + i)
            left[at, place, i] = group.left[entry, lane]
            right[at, place, i] = sign * group.right[entry, lane]


@kernel
def summarise(s: Array, ratio: bool, out: Array) -> bool:
    """Each spectrum's condition number, or else its sum. Returns whether none is NaN."""
    usable = True
    for i in range(len(out)):
        own, summary = s[row(s, i, len(out))], 0.0
        for value in own:
            summary += value
        if ratio:
            summary = own[0] / own[-1] if own[-1] else np.inf
        out[i], usable = summary, usable and summary == summary
    return usable
