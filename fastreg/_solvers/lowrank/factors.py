"""Singular value thresholding of a large, tall matrix: a partial SVD, a Gram matrix or an SVD."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.containers import Array
from ...kernels.linalg.large_symmetric import add_gram, all_eigenpairs, is_below
from ...kernels.lowrank.nuclear import gram_floor

Operator = Any  # an array, or anything with its `shape`, `dtype`, `T` and `@`

_BLOCK_CELLS = 1 << 15
# NumPy's copies of a Gram matrix matter from this order; till then, waking SciPy's BLAS costs more.
_IN_PLACE_ORDER = 500
# Besides an eighth of the rank, so many values must be below the threshold: fewer converge slowly.
_SPARE_VALUES = 3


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


def rough_norm(A: Array, steps: int) -> float:
    """‖A‖₂ from below, by power iteration."""
    v = np.array(np.random.default_rng(0).standard_normal(A.shape[1]), A.dtype)
    for _ in range(steps):
        u = A @ v
        v = (u / (np.linalg.norm(u) or 1)) @ A
    return float(np.linalg.norm(v))


class Thresholder:
    """Thresholds a matrix that changes little between calls, by the route that its rank allows."""

    def __init__(self, m: int, n: int) -> None:
        self._m, self._n, self._rng = m, n, np.random.default_rng(0)
        #: The leading right singular vectors as last seen, and some to spare.
        self.basis = np.empty((n, 0))

    def partial_pays(self, width: int) -> bool:
        """Compares the operations of a step with those of a Gram matrix and its eigenvectors."""
        m, n = self._m, self._n
        return 8 * m * n * width + 60 * m * width**2 < m * n * n + 9 * n**3

    def partial(self, A: Operator, threshold: float, widest: float = math.inf) -> Factors | None:
        """One step of subspace iteration from the last basis; None where `full` is cheaper.

        The basis widens, to about `widest`, until its last singular values are below the threshold.
        """
        width = self.basis.shape[1] or self._width_for(0)
        while self.partial_pays(width) or not isinstance(A, np.ndarray):
            if fresh := width - self.basis.shape[1]:
                noise = self._rng.standard_normal((self._n, fresh))
                self.basis = self._step(A, np.hstack([self.basis, noise]))[1]
            Q, V, values, rotation = self._step(A, self.basis)
            rank = int(np.count_nonzero(values > threshold))
            if rank + rank // 8 + _SPARE_VALUES <= width or width == self._n:
                left = Q @ (rotation[:rank].T * (values[:rank] - threshold))
                return Factors(left, self._follow(V, rank), values[:rank].astype(float))
            if width >= widest:
                break
            self.basis, width = V, min(width + max(width // 2, 16), self._n)
        return None

    @staticmethod
    def _step(A: Operator, basis: Array) -> tuple[Array, Array, Array, Array]:
        Q = np.linalg.qr(A @ basis.astype(A.dtype, copy=False)).Q
        return Q, *np.linalg.svd(A.T @ Q, full_matrices=False)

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
        right = self._follow(V[:, : self._width_for(len(kept))].astype(A.dtype), len(kept))
        return right * (1 - threshold / kept).astype(A.dtype), right, kept

    def _width_for(self, rank: int) -> int:
        """Whole registers, with at least an eighth more than the rank and four to spare."""
        return min((rank + rank // 8 + 11) // 8 * 8, self._n)

    def _follow(self, V: Array, rank: int) -> Array:
        self.basis = V[:, : self._width_for(rank)].copy()
        return V[:, :rank].copy()

    def spectral_bound(self, A: Operator, gram: Callable[[], Array], slack: float) -> float:
        """An upper bound on ‖A‖₂ ≈ 1, where `gram()` forms the lower triangle of AᵀA.

        A's leading vectors lie near the basis, so an estimate from there usually needs only proof.
        """
        if self.partial_pays(2 * self.basis.shape[1]):
            basis = self.basis.astype(A.dtype)
            estimate = float(self._step(A, np.hstack([basis, A.T @ (A @ basis)]))[2][0])
            bound = max(estimate, 1) + 0.25 * max(estimate - 1, 0) + slack
            if is_below(gram(), bound**2):
                return bound
        return math.sqrt(max(np.linalg.eigvalsh(gram())[-1], 0))
