"""The thin SVD of a stack of matrices, by the fastest backward-stable route for their shape."""

from typing import NamedTuple

import numpy as np

from ..._batch import c_ordered
from ..._inputs.checks import Array
from ...kernels.linalg import svd as kernels

# Lanes beat LAPACK up to an order that grows with the matrices there are to fill them.
_LONE_ORDER, _ORDER_PER_LANE, _LANES_ORDER = 32, 12, 120
# Below this many elements, or for a matrix that is nearly square, a first QR does not pay.
_WORTH_QR = 20_000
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
    return _svd(matrices, False, len(matrices)).s


def svd(matrices: Array, company: int = 0) -> Svd:
    """`company`, if given, stands for the length of the stack in the choice of route."""
    return _svd(matrices, True, company or len(matrices))


def _svd(matrices: Array, vectors: bool, company: int) -> Svd:
    count, n, p = matrices.shape
    order, length = min(n, p), max(n, p)
    in_lanes = order <= min(_LONE_ORDER + _ORDER_PER_LANE * (company - 1), _LANES_ORDER)
    if not in_lanes and (3 * length < 4 * order or n * p < _WORTH_QR):
        return _by_lapack(matrices, vectors)

    work = kernels.svd_workspace(order, length)
    # One block, which the allocator keeps for the next chunk; separate ones would be faulted anew.
    small = count * order * order
    memory = np.empty(3 * small + count * len(work) if vectors else small)
    squares = memory[:small].reshape(count, order, order)
    left, right = memory[small : 3 * small].reshape(2, -1, order, order)
    factors, scales = memory[3 * small :].reshape(-1, len(work)), np.empty((count, 1))

    kernels.triangulate(
        *c_ordered(matrices if n >= p else matrices.mT), factors, squares, scales[:, 0], work
    )
    if in_lanes:
        s = np.empty((count, order))
        kernels.small_svds(squares, s, left, right, kernels.squares_workspace(order))
    else:
        left, s, right = _by_lapack(squares.mT, vectors)
    s *= scales
    if not vectors:
        return Svd(_NONE, s, _NONE)
    long = factors.ravel()[: count * n * p].reshape(count, order, length)
    kernels.lengthen(factors, np.ascontiguousarray(left), long, work)
    return Svd(long, s, right) if n >= p else Svd(right, s, long)


def _by_lapack(matrices: Array, vectors: bool) -> Svd:
    finite = np.asarray(np.isfinite(matrices).all(axis=(1, 2)))
    clean = matrices if finite.all() else np.where(finite[:, None, None], matrices, 0)
    clean = clean.astype(np.float64, copy=False)
    if vectors:
        u, s, v = np.linalg.svd(clean, full_matrices=False)
        u = np.ascontiguousarray(u.mT)
    else:
        u, s, v = _NONE, np.linalg.svd(clean, compute_uv=False), _NONE
    s[~finite] = np.nan
    return Svd(u, s, v)
