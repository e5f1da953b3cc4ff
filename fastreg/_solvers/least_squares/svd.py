"""The thin SVD of a stack of matrices, by backward-stable methods, and the rank that it shows."""

from typing import NamedTuple

import numpy as np

from ..._batch import c_ordered, repeated
from ..._inputs.containers import Array
from ...kernels.least_squares import orthogonal_chunks
from ...kernels.linalg import svd as kernels
from ...kernels.linalg.arrays import EPS
from ..routes import Route, Routes
from .products import over

#: Columns whose sizes differ by more than this can hide a direction from a plain SVD.
UNEVEN_COLUMNS = 1e3
# A plain SVD resolves singular values down to about eps times the largest. One that spans more than
# this, in uneven columns, is found again by Jacobi's method.
_WIDE_SPECTRUM = 1e6
# Lanes beat LAPACK up to an order that grows with the matrices there are to fill them.
_LONE_ORDER, _ORDER_PER_LANE, _LANES_ORDER = 32, 12, 120
_NONE = np.empty((0, 0, 0))


class Svd(NamedTuple):
    """Each matrix is uᵀ·diag(s)·v, with s descending. All are float64."""

    u: Array  # (m, r, n)
    s: Array  # (m, r); NaN for a matrix that is not finite
    v: Array  # (m, r, p)


def cost(n: int, p: int, vectors: bool = True) -> float:
    """Rough nanoseconds."""
    order = min(n, p)
    return (100 + n * p * (1 + 0.05 * order) + order**2 * (5 + 0.1 * order)) * (1 + 1.5 * vectors)


def rank_tolerance(n: int, p: int) -> float:
    """The share of the largest singular value that rounding alone can produce."""
    return 2 * max(n, p, 8) * EPS


def _in_lanes(matrices: Array, vectors: bool, batch: int) -> Svd:
    count, n, p = matrices.shape
    order, length = min(n, p), max(n, p)
    work, s = kernels.svd_workspace(order, length), np.empty((count, order))
    # One block, which the allocator keeps for the next chunk; separate ones would be faulted anew.
    small = count * order * order
    memory = np.empty(3 * small + count * len(work) if vectors else small)
    squares = memory[:small].reshape(count, order, order)
    left, right = memory[small : 3 * small].reshape(2, -1, order, order)
    factors, scales = memory[3 * small :].reshape(-1, len(work)), np.empty((count, 1))

    kernels.triangulate(
        *c_ordered(matrices if n >= p else matrices.mT), factors, squares, scales[:, 0], work
    )
    kernels.small_svds(squares, s, left, right, kernels.squares_workspace(order))
    s *= scales
    if not vectors:
        return Svd(_NONE, s, _NONE)
    long = factors.ravel()[: count * n * p].reshape(count, order, length)
    kernels.lengthen(factors, left, long, work)
    return Svd(long, s, right) if n >= p else Svd(right, s, long)


def _by_lapack(matrices: Array, vectors: bool, batch: int) -> Svd:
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


def _fills_lanes(matrices: Array, vectors: bool, batch: int) -> bool:
    order = min(matrices.shape[1:])
    return order <= min(_LONE_ORDER + _ORDER_PER_LANE * (batch - 1), _LANES_ORDER)


#: Call it with a stack, whether its vectors are wanted, and how many such matrices there are.
SVD = Routes(lanes=Route(_in_lanes, pays=_fills_lanes), lapack=Route(_by_lapack))


def truncated_svd(matrices: Array, rounding: Array, batch: int) -> Svd:
    """The SVD, with s and the rows of u set to 0 beyond each matrix's rank.

    `rounding`, a block, is each column's relative error: what it explains is no direction.
    """
    u, s, v = parts = SVD(matrices, True, batch)
    doubtful = np.flatnonzero(s[:, -1] <= max(1 / _WIDE_SPECTRUM, rounding.max()) * s[:, 0])
    if not len(doubtful):
        return parts
    rounding, right = repeated(rounding, len(s))[doubtful], v[doubtful]
    relative = over(s[doubtful], s[doubtful, :1])
    # The columns' lengths come from the factors, where one too small to resolve looks like 0.
    lengths = np.linalg.norm(relative[..., None] * right, axis=1)
    errors = np.linalg.norm(right * (rounding * lengths)[:, None], axis=2)
    null = relative <= np.maximum(errors, rank_tolerance(*matrices.shape[1:]))
    s[doubtful] *= ~null
    which, column = np.nonzero(lengths * UNEVEN_COLUMNS < lengths.max(axis=1, keepdims=True))
    uneven = np.bincount(which, matrices[doubtful[which], :, column].any(axis=1), len(null)) > 0
    uneven &= null.any(axis=1) | (relative[:, -1] <= 1 / _WIDE_SPECTRUM)
    for k in np.flatnonzero(uneven | (null[:, :-1] > null[:, 1:]).any(axis=1)):
        d = doubtful[k]
        _graded_svd(matrices[d], rounding[k].copy(), Svd(u[d], s[d], v[d]))
    u[s == 0] = 0
    return parts


def _graded_svd(X: Array, rounding: Array, out: Svd) -> None:
    """Accurate whatever the columns' units (Drmač and Veselić, 2008), with the rank of `ols`."""
    from scipy.linalg.lapack import dgejsv

    basis, T, back, rank = orthogonal_factors(X.astype(np.float64), 0.0, rounding)
    s, v, left, scale, _, failed = dgejsv(T.T, joba=2, jobr=0, jobt=0, jobp=0)
    s = s[:, None] * (np.nan if failed else scale[0] / scale[1])
    # An entry of v that links a small value to a large column, or the reverse, is far below eps
    # and yet matters. It is taken from whichever of three equal expressions rounds least.
    forms = v.T, left.T @ T / s, left.T @ back * s
    errors = np.ones_like(T), abs(T).max(axis=0) / s, abs(back).max(axis=0) * s
    out.u[:rank], out.v[:rank] = left.T @ basis, np.choose(np.argmin(errors, axis=0), forms)
    out.s[:rank], out.s[rank:] = s[:, 0], 0


def orthogonal_factors(X: Array, l2: float, rounding: Array) -> tuple[Array, Array, Array, int]:
    """(Qᵀ, T, back, rank) for one float64 X = Q·T; ridge's solution is (Qᵀy) @ back.

    The factors have one row at least, which is NaN if X is not finite.
    """
    (n, p), order = X.shape, min(X.shape)
    basis, (T, back) = np.zeros((order, n)), np.zeros((2, order, p))
    work = np.empty(orthogonal_chunks.orthogonal_words(n, p, order))
    rank = orthogonal_chunks.orthogonal_factors(
        *c_ordered(X[None]), l2, rounding, basis, T, back, work
    )
    kept = max(rank, 1)
    return basis[:kept], T[:kept], back[:kept] + (np.nan if rank < 0 else 0), rank
