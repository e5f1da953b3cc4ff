"""Singular values and vectors from Gram matrices, where that loses no accuracy that matters."""

import numpy as np

from ..._batch import c_ordered
from ..._inputs.containers import Array
from ...kernels.linalg import gram_spectra
from ...kernels.linalg.gram_spectra import WELL_CONDITIONED
from ...kernels.linalg.lane_eigen import eigen_words
from ...kernels.simd import LANES
from ...kernels.simd.workspace import buffer
from .svd import SVD, UNEVEN_COLUMNS, rank_tolerance

# Beyond this order, a register's worth of Gram matrices leaves the second-level cache.
_LANES_ORDER = 100
# Below these orders, for few matrices and for enough to fill the lanes, the SVD is as fast.
_LEAST_ORDER, _LEAST_BATCH_ORDER = 24, 72
# A matrix nearer to square is seldom well enough conditioned.
_LEAST_ASPECT = 1.2
# With so many rows for each column, two Gram matrices cost less than Householder's reflections.
_TALL = 4
# Up to this, once its columns are scaled, a Gram matrix shows every direction of X to a few digits.
_TURNED_CONDITION = 1e6
# Between this and its reciprocal, a Gram matrix has lost nothing to overflow or underflow.
_SAFE_SQUARE = 1e-200


def suits_lanes(shape: tuple[int, ...], batch: int) -> bool:
    order, length = sorted(shape[-2:])
    return order <= _LANES_ORDER and length > _LEAST_ASPECT * order and batch >= LANES // 2


def suits_lapack(matrices: Array) -> bool:
    order, length = sorted(matrices.shape[1:])
    least = _LEAST_ORDER if len(matrices) < LANES // 2 else _LEAST_BATCH_ORDER
    return order >= least and length > _LEAST_ASPECT * order


def in_lanes(tall: Array) -> tuple[Array, Array] | None:
    """s, which is NaN unless a matrix is well conditioned, and what `rotate` needs; or give up."""
    count, _, p = tall.shape
    s, store = np.empty((count, p)), np.empty((-(-count // LANES), eigen_words(p)))
    worthwhile = gram_spectra.sorted_spectra(*c_ordered(tall), store, s, buffer(p * p * LANES))
    return (s, store) if worthwhile else None


def right_factors(tall: Array, vectors: bool = True) -> tuple[Array, Array] | None:
    """As `in_lanes`, with the right singular vectors themselves, if they are wanted."""
    count, _, p = tall.shape
    s, v = np.empty((count, p)), np.empty((count * vectors, p, p))
    work = buffer(eigen_words(p) + (p * p + 1) * LANES)
    return (s, v) if gram_spectra.right_factors(*c_ordered(tall), s, v, work) else None


def gram_of(X: Array) -> Array:
    """Of the shorter side; 0 if X cannot be squared."""
    gram = X.T @ X if len(X) >= X.shape[1] else X @ X.T
    return gram if _SAFE_SQUARE < gram.diagonal().max() < 1 / _SAFE_SQUARE else np.zeros_like(gram)


def short_vectors(X: Array, gram: Array, rounding: float) -> tuple[Array, Array] | None:
    """s, which is 0 beyond the rank, and the singular vectors of X's shorter side, as rows.

    None unless X is well conditioned over its rank, and `rounding` can explain no value.
    """
    values, vectors = np.linalg.eigh(gram)
    s, vectors = np.sqrt(values[::-1].clip(0)), np.ascontiguousarray(vectors.T[::-1])
    if (weak := s * min(WELL_CONDITIONED, 1 / rounding) <= s[0]).any():
        # They must be null, rather than small or the work of a small column.
        images = (X if len(X) >= X.shape[1] else X.T) @ vectors[weak].T
        squares = np.einsum("ij,ij->j", X, X)
        null = np.linalg.norm(images, axis=0).max() < rank_tolerance(*X.shape) * s[0]
        if not null or X[:, squares * UNEVEN_COLUMNS**2 < squares.max()].any():
            return None
    return np.where(weak, 0, s), vectors * ~weak[:, None]


def square_factor(X: Array, gram: Array) -> tuple[Array, Array, Array] | None:
    """A tall X as Q·T, where Q = W·M is orthonormal: (W, M, T). None if X is nearly singular.

    The first Gram matrix only turns X, which loses nothing. That leaves its columns so nearly
    orthogonal that a second one is accurate however their lengths differ.
    """
    squares = gram.diagonal()
    if len(X) < _TALL * len(gram) or not squares.min() > _SAFE_SQUARE:
        return None
    lengths = np.sqrt(squares)
    values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
    if not values[0] * _TURNED_CONDITION**2 > values[-1]:
        return None
    W = X @ (vectors / np.sqrt(values) / lengths[:, None])
    R = np.linalg.cholesky(W.T @ W, upper=True)
    return W, np.linalg.inv(R), R @ (vectors * np.sqrt(values) * lengths[:, None]).T


@np.errstate(all="ignore")
def singular_values(matrices: Array, batch: int) -> Array:
    """(m, r), descending, for a stack (m, n, p) out of a `batch` of such matrices."""
    _, n, p = matrices.shape
    tall = matrices if n >= p else matrices.mT
    if suits_lanes(tall.shape, batch) and (found := right_factors(tall, vectors=False)):
        s = found[0]
    elif suits_lapack(matrices):
        s = np.sqrt([np.linalg.eigvalsh(gram_of(np.asarray(X, float)))[::-1] for X in matrices])
    else:
        return SVD(matrices, False, len(matrices)).s
    if not (sound := s[:, -1] * WELL_CONDITIONED > s[:, 0]).all():
        s[~sound] = SVD(matrices[~sound] if sound.any() else matrices, False, batch).s
    return s
