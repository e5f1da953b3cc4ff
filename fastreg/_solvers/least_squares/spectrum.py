"""One SVD of each design, to serve every target, penalty and step count."""

from functools import cached_property

import numpy as np

from ..._batch import Chunk, frozen, repeated, row_of
from ..._inputs.checks import Array
from ..._results.base import Fit
from ...kernels.filters.horizon import FEW_ROWS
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
# Column sums below this share of what chance gives were taken out, though perhaps to few digits.
_CENTRED = 1e-2
# A squared residual below this share of y's is the rounding of single precision, or less.
_IN_SPAN = 1e-10
#: For functions that refuse such data, since their penalties and scores are squares.
OUT_OF_RANGE = {
    Status.NOT_FINITE: f"{Fit.advice[Status.NOT_FINITE]}; rescale data beyond 1e±145",
}


def spectrum(matrices: Array, blur: Array, defer: bool = False) -> Svd:
    """The SVD, with s and the rows of u set to 0 beyond each matrix's rank.

    `blur`, a block, is each column's relative error: a direction that it explains does not count.
    With `defer`, v may be left empty for one wide matrix, since it is u·X / s.
    """
    count, n, p = matrices.shape
    if not worth_trying(count, n, p):
        return stable_spectrum(matrices, blur, count)
    if count > 1:
        each = (spectrum(X[None], row_of(blur, d, count)) for d, X in enumerate(matrices))
        return Svd(*map(np.concatenate, zip(*each, strict=True)))
    X = matrices[0].astype(np.float64, copy=False)
    if (found := short_vectors(X, blur.max())) is None:
        return stable_spectrum(matrices, blur, count)
    s, short = found
    if n >= p:
        return Svd((over(short, s[:, None]) @ X.T)[None], s[None], short[None])
    v = np.empty((0, p)) if defer else over(short, s[:, None]) @ X
    return Svd((short * (s > 0)[:, None])[None], s[None], v[None])


def stable_spectrum(matrices: Array, blur: Array, company: int) -> Svd:
    """As `spectrum`, without Gram matrices, by the route that suits a stack of `company`."""
    u, s, v = parts = svd(matrices, company)
    doubtful = np.flatnonzero(s[:, -1] <= max(1 / _WIDE_SPECTRUM, blur.max()) * s[:, 0])
    if not len(doubtful):
        return parts
    blur, right = repeated(blur, len(s))[doubtful], v[doubtful]
    relative = over(s[doubtful], s[doubtful, :1])
    # The columns' lengths come from the factors, where one too small to resolve looks like 0.
    lengths = np.linalg.norm(relative[..., None] * right, axis=1)
    errors = np.linalg.norm(right * (blur * lengths)[:, None], axis=2)
    null = relative <= np.maximum(errors, rank_tolerance(*matrices.shape[1:]))
    s[doubtful] *= ~null
    which, column = np.nonzero(lengths * UNEVEN_COLUMNS < lengths.max(axis=1, keepdims=True))
    uneven = np.bincount(which, matrices[doubtful[which], :, column].any(axis=1), len(null)) > 0
    uneven &= null.any(axis=1) | (relative[:, -1] <= 1 / _WIDE_SPECTRUM)
    for k in np.flatnonzero(uneven | (null[:, :-1] > null[:, 1:]).any(axis=1)):
        d = doubtful[k]
        _graded_svd(matrices[d], blur[k].copy(), Svd(u[d], s[d], v[d]))
    u[s == 0] = 0
    return parts


def _graded_svd(X: Array, blur: Array, out: Svd) -> None:
    """Accurate whatever the columns' units (Drmač and Veselić, 2008), with the rank of `ols`."""
    from scipy.linalg.lapack import dgejsv

    basis, T, back, rank = orthogonal_factors(X.astype(np.float64), 0.0, blur)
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
        self.u, self.s, self.v = spectrum(designs.matrices, designs.blur, defer=few)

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

    @cached_property
    def rows(self) -> Array:
        """How many have weight: a block."""
        return self.designs.summaries["rows"].astype(float)

    @cached_property
    def ranks(self) -> Array:
        return (self.s > 0).sum(axis=1)

    @cached_property
    def spare_rows(self) -> Array:
        """The degrees of freedom that least squares leaves to each design's residual."""
        return self.rows - self.designs.summaries["centred"] - self.ranks

    def free_rows(self, y: Array, coordinates: Array) -> Array:
        """`spare_rows`, but 0 for a target of a wide design whose rows follow from one another.

        X and y were then centred in groups, detrended or the like. That used up the spare rows,
        and leaving out one row hides nothing of it.
        """
        rows, spare, count = self.rows, self.spare_rows, len(y)
        wide = (self.designs.matrices.shape[2] >= rows - 1) & (spare > 0) & (2 * spare <= rows)
        if not wide.any():
            return spare
        in_span = self.outside(y, coordinates) <= _IN_SPAN * np.vecdot(y, y)
        return np.where(repeated(wide, count) & in_span, 0, repeated(spare, count))

    def counting_means(self, c: Chunk) -> "Spectra":
        """With an intercept for each design that is centred already and has few rows to spare.

        Centring fits one. Unless it is counted, each row follows from the others, and fitting them
        all exactly looks best.
        """
        if c.centre or (c.n - c.p > FEW_ROWS and not c.weights.size):
            return self
        rows, count = self.rows, len(self.s)
        roots = self.designs.targets(frozen(np.ones((1, c.n), c.dtype)))[0]
        sums = np.linalg.norm(self.s * self.coordinates(roots), axis=1)
        median = self.s[np.arange(count), self.ranks // 2]
        centred = sums < _CENTRED * np.linalg.norm(roots, axis=1) * median
        centred &= self.spare_rows <= np.minimum(rows / 3, FEW_ROWS)
        if not centred.any():
            return self
        return type(self)(
            Designs(c.X, c.weights, centred, c.standardize, c.precision), c.per_design
        )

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
