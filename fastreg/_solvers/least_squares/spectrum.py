"""One SVD of each design, to serve every target, penalty and step count."""

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.checks import Array
from ..._results.base import Fit
from ...kernels.least_squares import leave_one_out
from ...kernels.status import Status
from ..designs import Designs, orthogonal_factors, times
from .gram_svd import UNEVEN_COLUMNS, over, rank_tolerance, short_vectors, worth_trying
from .svd import Svd, svd, svd_cost

# A plain SVD resolves singular values down to about eps times the largest. One that spans more than
# this, in uneven columns, is found again by Jacobi's method.
_WIDE_SPECTRUM = 1e6
# Targets in a chunk that make products with a shared factor efficient.
_TARGETS = 256
# Beyond this or its reciprocal, squares overflow or lose their digits.
_SQUARABLE = 1e145
# A difference of squares below this share of them has lost too many digits.
_CANCELLED = 1e-5
#: For functions that refuse such data, since their penalties and scores are squares.
OUT_OF_RANGE = {
    Status.NOT_FINITE: f"{Fit.advice[Status.NOT_FINITE]}; rescale data beyond 1e±145",
}


def spectrum(matrices: Array, defer: bool = False) -> Svd:
    """The SVD, with s and the rows of u set to 0 beyond each matrix's rank.

    With `defer`, v may be left empty for one wide matrix, since it is u·X / s.
    """
    count, n, p = matrices.shape
    if not worth_trying(count, n, p):
        return stable_spectrum(matrices, count)
    if count > 1:
        each = (spectrum(X[None]) for X in matrices)
        return Svd(*map(np.concatenate, zip(*each, strict=True)))
    X = matrices[0].astype(np.float64, copy=False)
    if (found := short_vectors(X)) is None:
        return stable_spectrum(matrices, count)
    s, short = found
    if n >= p:
        return Svd((over(short, s[:, None]) @ X.T)[None], s[None], short[None])
    v = np.empty((0, p)) if defer else over(short, s[:, None]) @ X
    return Svd((short * (s > 0)[:, None])[None], s[None], v[None])


def stable_spectrum(matrices: Array, company: int) -> Svd:
    """As `spectrum`, without Gram matrices, by the route that suits a stack of `company`."""
    u, s, v = parts = svd(matrices, company)
    doubtful = np.flatnonzero(s[:, -1] * _WIDE_SPECTRUM <= s[:, 0])
    if not len(doubtful):
        return parts
    s[s <= rank_tolerance(*matrices.shape[1:]) * s[:, :1]] = 0
    # These sizes come from the factors, where a column too small to resolve looks like 0.
    sizes = abs(s[doubtful, :, None] * v[doubtful]).max(axis=1)
    small = sizes * UNEVEN_COLUMNS < sizes.max(axis=1, keepdims=True)
    which, column = np.nonzero(small)
    for d in np.unique(doubtful[which[matrices[doubtful[which], :, column].any(axis=1)]]):
        _graded_svd(matrices[d], Svd(u[d], s[d], v[d]))
    u[s == 0] = 0
    return parts


def _graded_svd(X: Array, out: Svd) -> None:
    """Accurate whatever the columns' units (Drmač and Veselić, 2008), with the rank of `ols`."""
    from scipy.linalg.lapack import dgejsv

    basis, T, back, rank = orthogonal_factors(X.astype(np.float64), 0.0, np.empty(0))
    s, v, left, scale, _, failed = dgejsv(T.T, joba=2, jobr=0, jobt=0, jobp=0)
    s = s[:, None] * (np.nan if failed else scale[0] / scale[1])
    # An entry of v that links a small value to a large column, or the reverse, is far below eps
    # and yet matters. It is taken from whichever of three equal expressions rounds least.
    forms = v.T, left.T @ T / s, left.T @ back * s
    errors = np.ones_like(T), abs(T).max(axis=0) / s, abs(back).max(axis=0) * s
    out.u[:rank], out.v[:rank] = left.T @ basis, np.choose(np.argmin(errors, axis=0), forms)
    out.s[:rank], out.s[rank:] = s[:, 0], 0


class Spectra:
    """The designs of a chunk, with their SVDs, each to serve so many `targets`."""

    def __init__(self, designs: Designs, targets: int) -> None:
        self.designs = designs
        few = targets < designs.matrices.shape[1]
        self.u, self.s, self.v = spectrum(designs.matrices, defer=few)

    def combine(self, weights: Array) -> Array:
        """Each row of weights times its v."""
        if self.v.size:
            return times(weights, self.v)
        return times(times(over(weights, self.s), self.u), self.designs.matrices)

    def coordinates(self, y: Array) -> Array:
        return times(y, self.u.mT)

    def outside(self, y: Array, coordinates: Array) -> Array:
        """The squared residual of least squares, for each row of y."""
        whole = np.vecdot(y, y)
        squares = whole - np.vecdot(coordinates, coordinates)
        if (cancelled := squares < _CANCELLED * whole).any():
            residual = y - self.fitted(coordinates)
            squares[cancelled] = np.vecdot(residual, residual)[cancelled]
        return squares

    def fitted(self, coordinates: Array) -> Array:
        return times(coordinates, self.u)

    def out_of_range(self, coordinates: Array, count: int) -> Array:
        """The instances whose X or y is not finite, or cannot be squared."""
        sizes = self.s[:, 0], abs(coordinates) @ np.ones(self.s.shape[1])
        X, y = ((size == 0) | ((size > 1 / _SQUARABLE) & (size < _SQUARABLE)) for size in sizes)
        return ~(repeated(X, count) & repeated(y, count))

    def ridge(self, coordinates: Array, l2: Array, count: int) -> Array:
        shrunk = np.empty((count, self.s.shape[1]))
        leave_one_out.apply_ridge(self.s, frozen(l2), coordinates, shrunk)
        return self.combine(shrunk)


def spectral_cost(c: Chunk, per_instance: float) -> float:
    """Rough nanoseconds, for a job that spends `per_instance` beyond the SVD and its products."""
    products = 5 + 0.3 * c.n + 0.03 * (c.n + c.p) * min(c.n, c.p)
    return svd_cost(c.n, c.p) / c.per_design + products + per_instance


def least_chunk(c: Chunk) -> int:
    return min(c.per_design, _TARGETS)
