"""Singular value thresholding of a large, tall matrix: a partial SVD, a Gram matrix or an SVD."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.containers import Array
from ...kernels.linalg.large_symmetric import add_gram, all_eigenpairs
from ...kernels.lowrank.nuclear import gram_floor

Operator = Any  # an array, or anything with its `shape`, `dtype`, `T` and `@`

_BLOCK_CELLS = 1 << 15
# NumPy's copies of a Gram matrix matter from this order; till then, waking SciPy's BLAS costs more.
_IN_PLACE_ORDER = 500
# Besides an eighth of the rank, so many values must be below the threshold: fewer converge slowly.
_SPARE_VALUES = 3
# Values above this share of the threshold are slow to part from it, unless so many have momentum.
_NEAR, _MOMENTUM_VECTORS = 0.9, 16
# A Gram matrix gives a QR factorisation if no square underflows, and rounding grows this little.
_SHORTEST_COLUMN, _MOST_AMPLIFICATION = 1e-15, 4.0


class Factors(NamedTuple):
    """The thresholded matrix is left @ right.T, and `right` has orthonormal columns."""

    left: Array
    right: Array
    #: The singular values above the threshold, before it is subtracted.
    values: Array

    def distance(self, other: "Factors") -> float:
        """The Frobenius norm of the difference, without forming it and without cancellation."""
        overlap = other.right.T @ self.right
        outside = other.right - self.right @ overlap.T
        inside = np.linalg.norm(self.left - other.left @ overlap)
        beyond = np.vdot(other.left.T @ other.left, outside.T @ outside)
        return math.sqrt(inside**2 + max(beyond, 0))


def tall(A: Array) -> Array:
    return A if A.shape[0] >= A.shape[1] else A.T


def expand(factors: Factors, out: Array) -> None:
    """Write the matrix of a tall problem's factors into `out`, which may be wide."""
    left, right, _ = factors
    np.matmul(*((left, right.T) if tall(out) is out else (right, left.T)), out=out)


def gram64(A: Array) -> Array:
    """The lower triangle of AᵀA in float64, without a float64 copy of A."""
    if A.dtype == np.float64:
        return A.T @ A
    n = A.shape[1]
    G, rows = np.zeros((n, n)), max(_BLOCK_CELLS // n, n // 8)
    for first in range(0, len(A), rows):
        add_gram(A[first : first + rows].astype(np.float64, order="C"), G)
    return G


def _orthonormalise(A: Array) -> tuple[Array, Array]:
    """Q and R, from the Gram matrix if that is safe, which takes a fifth of the time.

    It usually is, since products with the last singular vectors are nearly orthogonal.
    """
    G = A.T @ A
    lengths = np.sqrt(G.diagonal())
    if lengths.min() > _SHORTEST_COLUMN:
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(G / np.outer(lengths, lengths), upper=True)
            if np.abs(inverse := np.linalg.inv(factor)).max() < _MOST_AMPLIFICATION:
                return A @ (inverse / lengths[:, None]), factor * lengths
    return np.linalg.qr(A)


def _subspace_step(A: Operator, basis: Array) -> tuple[Array, Array, Array, Array]:
    """(Q, V, values, rotation), with A ≈ Q @ rotation.T @ diag(values) @ V.T."""
    Q = _orthonormalise(A @ basis.astype(A.dtype, copy=False))[0]
    P, R = _orthonormalise(A.T @ Q)
    V, values, rotation = np.linalg.svd(R, full_matrices=False)
    return Q, P @ V, values, rotation


class Thresholder:
    """Thresholds a matrix that changes little between calls, by the route that its rank allows."""

    def __init__(self, m: int, n: int) -> None:
        self._m, self._n, self.rng = m, n, np.random.default_rng(0)
        #: The leading right singular vectors as last seen, and some to spare.
        self.basis = np.empty((n, 0))
        #: So many more are kept than the rank calls for.
        self.extra = 0
        #: Whether the last step's singular values were all near the threshold, or above it.
        self.crowded = False

    def partial_pays(self, width: int) -> bool:
        """Compares the operations of a step with those of a Gram matrix and its eigenvectors."""
        m, n = self._m, self._n
        return 8 * m * n * width + 60 * m * width**2 < m * n * n + 9 * n**3

    @property
    def width(self) -> int:
        return self.basis.shape[1] or self.width_for(0)

    def has_spares(self, rank: int) -> bool:
        """Whether the basis reaches far enough below the threshold to trust this rank."""
        return rank + rank // 8 + _SPARE_VALUES <= self.width or self.width == self._n

    def wider(self, width: int) -> int:
        return min(width + max(width // 2, 16), self._n)

    def truncated(self, A: Operator, threshold: float, width: int) -> Factors:
        """Of rank `width` at most, by one step of subspace iteration from the last basis."""
        if fresh := width - self.basis.shape[1]:
            noise = self.rng.standard_normal((self._n, fresh))
            self.basis = _subspace_step(A, np.hstack([self.basis, noise]))[1]
        Q, V, values, rotation = _subspace_step(A, self.basis)
        rank = int(np.count_nonzero(values > threshold))
        self.crowded = values[-1] > _NEAR * threshold
        left = Q @ (rotation[:rank].T * (values[:rank] - threshold))
        return Factors(left, self._follow(V, rank), values[:rank].astype(float))

    def add_momentum(self, before: Array) -> None:
        """Add to the basis the way that its last vectors have come since it was `before`.

        Among crowded values, as those of noise are, that saves two steps in three.
        """
        V, count = self.basis, min(_MOMENTUM_VECTORS, self.width, self._n - self.width)
        past = before @ (before.T @ V[:, self.width - count :])
        self.basis = np.hstack([V, np.linalg.qr(past - V @ (V.T @ past)).Q])

    def partial(self, A: Array, threshold: float, widest: float = math.inf) -> Factors | None:
        """As `truncated`, but wide enough, up to about `widest`; None where `full` is cheaper."""
        width = self.width
        while self.partial_pays(width):
            factors = self.truncated(A, threshold, width)
            if self.has_spares(len(factors.values)):
                return factors
            if width >= widest:
                break
            width = self.wider(width)
        return None

    def full(self, A: Array, threshold: float, allowed: float) -> tuple[Array, Array, Array]:
        """(weights, right, values), for `Factors` with left = A @ weights.

        They come from the eigenvectors of AᵀA if that errs by less than `allowed`, else an SVD.
        """
        self.basis = np.empty((self._n, 0))  # its memory is needed
        squares, V = (all_eigenpairs if self._n >= _IN_PLACE_ORDER else np.linalg.eigh)(gram64(A))
        values, V = np.sqrt(np.maximum(squares[::-1], 0)), V[:, ::-1]
        if max(threshold, values[-1]) < gram_floor(squares[-1], allowed):
            _, values, Vt = np.linalg.svd(np.linalg.qr(A, mode="r"))
            values, V = values.astype(float), Vt.T
        kept = values[values > threshold]
        right = self._follow(V[:, : self.width_for(len(kept))].astype(A.dtype), len(kept))
        return right * (1 - threshold / kept).astype(A.dtype), right, kept

    def width_for(self, rank: int) -> int:
        """Whole registers, with at least an eighth more than the rank and four to spare."""
        return min((rank + rank // 8 + 11) // 8 * 8 + self.extra, self._n)

    def _follow(self, V: Array, rank: int) -> Array:
        self.basis = V[:, : self.width_for(rank)].copy()
        return V[:, :rank].copy()

    def estimate_norm(self, A: Array) -> float | None:
        """‖A‖₂ from below, if its leading vectors lie near the basis; None if that does not pay."""
        if not self.partial_pays(2 * self.basis.shape[1]):
            return None
        basis = self.basis.astype(A.dtype)
        return float(_subspace_step(A, np.hstack([basis, A.T @ (A @ basis)]))[2][0])
