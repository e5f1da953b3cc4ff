"""The SVD of one large matrix from its smaller Gram matrix, where that loses no accuracy."""

import numpy as np

from ..._inputs.checks import Array
from ...kernels.linalg.arrays import EPS

# Below these orders, for few matrices and for enough to fill the lanes, the SVD is as fast. One
# nearer to square is seldom well enough conditioned.
_LEAST_ORDER, _LEAST_BATCH_ORDER, _LEAST_ASPECT = 48, 72, 1.5
#: Columns whose sizes differ by more than this can hide a direction from a plain SVD.
UNEVEN_COLUMNS = 1e3


def worth_trying(count: int, n: int, p: int) -> bool:
    least = _LEAST_ORDER if count < 4 else _LEAST_BATCH_ORDER
    return min(n, p) >= least and max(n, p) >= _LEAST_ASPECT * min(n, p)


def rank_tolerance(n: int, p: int) -> float:
    """The share of the largest singular value that rounding alone can produce."""
    return 2 * max(n, p, 8) * EPS


def short_vectors(X: Array, blur: float) -> tuple[Array, Array] | None:
    """s, which is 0 beyond the rank, and the singular vectors of X's shorter side, as rows."""
    A = X if len(X) >= X.shape[1] else X.T
    gram, (length, order) = A.T @ A, A.shape
    if not 1e-200 < gram.diagonal().max() < 1e200:
        return None
    values, vectors = np.linalg.eigh(gram)
    values, vectors = values[::-1], np.ascontiguousarray(vectors.T[::-1])
    # The long vectors lose orthogonality by eps times the ratio of two eigenvalues. This keeps that
    # within what `leave_one_out` allows for rounding.
    weak = values * min(2 * order + length / 4, 1e4) < values[0]
    if values[~weak][-1] <= blur * blur * values[0]:
        return None
    if weak.any() and not _spans_nothing(X, A @ vectors[weak].T, np.sqrt(values[0])):
        return None
    return np.sqrt(np.where(weak, 0, values)), vectors


def _spans_nothing(X: Array, images: Array, top: float) -> bool:
    """Whether the weak directions are null, rather than small or the work of a small column."""
    if np.linalg.norm(images, axis=0).max() > rank_tolerance(*X.shape) * top:
        return False
    squares = np.einsum("ij,ij->j", X, X)
    return not X[:, squares * UNEVEN_COLUMNS**2 < squares.max()].any()


def over(values: Array, s: Array) -> Array:
    """values / s, with 0 where s is."""
    return values / np.where(s > 0, s, np.inf)
