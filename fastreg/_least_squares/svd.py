"""The thin SVD of a stack of matrices, by the fastest backward-stable route for their shape."""

from typing import NamedTuple

import numpy as np

from .._checks import Array
from ..kernels import svd as kernels
from ..kernels.simd import LANES
from .designs import c_ordered

# Beyond these orders LAPACK is the faster: than one matrix alone in its lanes, and than full lanes.
_LONE_ORDER, _LANES_ORDER = 40, 160
_NONE = np.empty((0, 0, 0))


class Svd(NamedTuple):
    """Each matrix is uᵀ·diag(s)·v, with s descending. All are float64."""

    u: Array  # (m, r, n)
    s: Array  # (m, r); NaN for a matrix that is not finite
    v: Array  # (m, r, p)


def svd_cost(n: int, p: int, vectors: bool = True) -> float:
    """Rough nanoseconds."""
    order = min(n, p)
    return (100 + n * p * (1 + 0.05 * order) + order**2 * (5 + 0.1 * order)) * (1 + 1.5 * vectors)


def singular_values(matrices: Array) -> Array:
    """(m, r), for a stack (m, n, p)."""
    return _svd(matrices, False).s


def svd(matrices: Array) -> Svd:
    return _svd(matrices, True)


def _svd(matrices: Array, vectors: bool) -> Svd:
    count, n, p = matrices.shape
    order, length = min(n, p), max(n, p)
    in_lanes = order <= (_LANES_ORDER if 2 * count >= LANES else _LONE_ORDER)
    if not in_lanes and 3 * length < 4 * order:  # too square for a first QR to pay
        return _by_lapack(matrices, vectors)

    work = kernels.svd_workspace(order, length)
    factors = np.empty((count * vectors, len(work)))
    squares, scales = np.empty((count, order, order)), np.empty((count, 1))
    tall = c_ordered(matrices if n >= p else matrices.mT)
    kernels.triangulate(*tall, factors, squares, scales[:, 0], work)
    if in_lanes:
        s = np.empty((count, order))
        left, right = np.empty((2, *squares.shape)) if vectors else (_NONE, _NONE)
        kernels.small_svds(squares, s, left, right, kernels.squares_workspace(order))
    else:
        left, s, right = _by_lapack(squares.mT, vectors)
    s *= scales
    if not vectors:
        return Svd(_NONE, s, _NONE)
    long = np.empty((count, order, length))
    kernels.lengthen(factors, np.ascontiguousarray(left), long, work)
    return Svd(long, s, right) if n >= p else Svd(right, s, long)


def _by_lapack(matrices: Array, vectors: bool) -> Svd:
    from scipy import linalg

    count, n, p = matrices.shape
    r = min(n, p)
    u, v = (np.zeros((count, r, n)), np.zeros((count, r, p))) if vectors else (_NONE, _NONE)
    s = np.full((count, r), np.nan)
    for i in np.flatnonzero(np.isfinite(matrices).all(axis=(1, 2))):
        A = matrices[i].astype(np.float64, "F")
        parts = linalg.svd(A, False, vectors, overwrite_a=True, check_finite=False)
        if vectors:
            u[i], s[i], v[i] = parts[0].T, parts[1], parts[2]
        else:
            s[i] = parts
    return Svd(u, s, v)
