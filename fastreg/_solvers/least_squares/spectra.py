"""One SVD of each design, to serve every target, penalty and step count."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._batch import Chunk, frozen, repeated, row_of, rows_for
from ..._inputs.containers import Array
from ...kernels.filters.horizon import FEW_ROWS
from ...kernels.least_squares.leave_one_out import apply_ridge
from ...kernels.linalg.gram_spectra import CANCELLED, rotate
from ...kernels.linalg.magnitudes import find_unsquarable
from ...kernels.simd import LANES
from ...kernels.simd.workspace import buffer
from ..designs import Designs
from ..routes import Route, Routes
from . import gram, svd
from .products import Chain, cheapest, multiplied, over, through, times

# Targets in a chunk that make products with a shared factor efficient.
_TARGETS = 256
# Column sums below this share of what chance gives were taken out, though perhaps to few digits.
_CENTRED = 1e-2
# A squared residual below this share of y's is the rounding of single precision, or less.
_IN_SPAN = 1e-10


class Use(NamedTuple):
    """What is asked of a chunk's spectra."""

    targets: int  # of each design
    designs: int  # in the whole batch
    factors: bool  # whether the singular vectors themselves are wanted, and not only products

    @classmethod
    def of(cls, c: Chunk, factors: bool = False) -> "Use":
        return cls(c.per_design, c.batch_count // c.per_design, factors)


class Spectra:
    """Each design as u·diag(s)·v, where s and the columns of u are 0 beyond its rank."""

    def __init__(self, designs: Designs, u: Chain, s: Array, v: Chain) -> None:
        self.designs, self.u, self.s, self.v = designs, u, s, v

    @cached_property
    def rows(self) -> Array:
        """A block: how many have weight."""
        return self.designs.summaries["rows"].astype(float)

    @cached_property
    def spare_rows(self) -> Array:
        """A block: the degrees of freedom that least squares leaves to the residual."""
        return self.rows - (self.designs.summaries["centred"] + (self.s > 0).sum(axis=1))

    def coordinates(self, y: Array) -> Array:
        return through(y, self.u)

    def fitted(self, coordinates: Array) -> Array:
        return through(coordinates, tuple(factor.mT for factor in reversed(self.u)))

    def combine(self, weights: Array, out: Array | None = None) -> Array:
        """Each row of weights times its v."""
        return through(weights, self.v, out)

    def ridge(self, coordinates: Array, l2: Array, count: int) -> Array:
        shrunk = np.empty((count, self.s.shape[1]))
        apply_ridge(self.s, frozen(l2), coordinates, shrunk)
        return self.combine(shrunk)

    def outside(self, y: Array, coordinates: Array) -> Array:
        """The squared residual of least squares, for each row of y."""
        whole = np.vecdot(y, y)
        squares = whole - np.vecdot(coordinates, coordinates)
        if (cancelled := squares < CANCELLED * whole).any():
            residual = y - self.fitted(coordinates)
            squares[cancelled] = np.vecdot(residual, residual)[cancelled]
        return squares

    def free_rows(self, y: Array, coordinates: Array) -> Array:
        """`spare_rows`, but 0 for a target of a wide design whose rows follow from one another.

        X and y were then centred in groups, detrended or the like. That used up the spare rows,
        and leaving out one row hides nothing of it.
        """
        rows, spare, count, p = self.rows, self.spare_rows, len(y), self.designs.matrices.shape[2]
        if p < rows[rows.argmin()] - 1:
            return spare
        if not (wide := (p >= rows - 1) & (spare > 0) & (2 * spare <= rows)).any():
            return spare
        in_span = self.outside(y, coordinates) <= _IN_SPAN * np.vecdot(y, y)
        return np.where(repeated(wide, count) & in_span, 0, repeated(spare, count))

    def out_of_range(self, coordinates: Array, count: int) -> Array:
        """The instances whose X or y is not finite, or cannot be squared."""
        find_unsquarable(self.s, coordinates, found := np.empty(count, bool))
        return found


class _LaneSpectra(Spectra):
    """From Gram matrices; `u` and `v` hold only the SVDs of designs for which that is unsound."""

    def __init__(self, designs: Designs, s: Array, store: Array) -> None:
        self._store, self._work = store, buffer(s.shape[1] * LANES)
        self.unsound, u, v = _by_svd_where_unsound(designs, s)
        super().__init__(designs, (u.mT,), s, (v,))

    def coordinates(self, y: Array) -> Array:
        rows = times(y, self.designs.matrices)
        rotate(self._store, self._by_design(rows), True, self._work)
        rows /= self.s
        return self._mended(rows, super().coordinates, y)

    def fitted(self, coordinates: Array) -> Array:
        rows = times(self.combine(coordinates / self.s), self.designs.matrices.mT)
        return self._mended(rows, super().fitted, coordinates)

    def combine(self, weights: Array, out: Array | None = None) -> Array:
        rows = np.empty(weights.shape) if out is None else out
        rows[:] = weights
        rotate(self._store, self._by_design(rows), False, self._work)
        return self._mended(rows, super().combine, weights)

    def _mended(self, rows: Array, by_svd: Callable[[Array], Array], given: Array) -> Array:
        if len(self.unsound):
            found = by_svd(self._by_design(given)[self.unsound].reshape(-1, given.shape[1]))
            self._by_design(rows)[self.unsound] = found.reshape(
                len(self.unsound), -1, rows.shape[1]
            )
        return rows

    def _by_design(self, rows: Array) -> Array:
        return rows.reshape(len(self.s), -1, rows.shape[1])


def _by_svd_where_unsound(designs: Designs, s: Array) -> tuple[Array, Array, Array]:
    """Mend s from Gram matrices. Returns the designs that needed it, and their u and v."""
    (which,), X = (~(s[:, -1] > designs.worst * s[:, 0])).nonzero(), designs.matrices
    u = v = s
    if len(which):
        rounding = rows_for(designs.rounding, which, len(X))
        u, s[which], v = svd.truncated_svd(X[which], rounding, LANES)
    return which, u, v


def _by_gram(designs: Designs, use: Use) -> Spectra:
    count = len(designs.matrices)
    each = [
        _one_by_gram(X, row_of(designs.rounding, d, count), use)
        for d, X in enumerate(designs.matrices)
    ]
    if count == 1:
        return Spectra(designs, *each[0])
    u, s, v = zip(*((multiplied(u).mT, s, multiplied(v)) for u, s, v in each), strict=True)
    return Spectra(designs, (np.concatenate(u).mT,), np.concatenate(s), (np.concatenate(v),))


def _one_by_gram(X: Array, rounding: Array, use: Use) -> tuple[Chain, Array, Chain]:
    (n, p), X = X.shape, X.astype(np.float64, copy=False)[None]
    if (found := gram.short_vectors(X[0], G := gram.gram_of(X[0]), rounding.max())) is None:
        if n < p or (factors := gram.square_factor(X[0], G)) is None:
            u, s, v = svd.truncated_svd(X, rounding, 1)
            return (u.mT,), s, (v,)
        W, M, T = factors
        u, s, v = svd.truncated_svd(T[None], rounding, 1)
        return _left_factors(W[None], u @ M.T, use), s, (v,)
    s, short = found[0][None], found[1][None]
    scaled = over(short, s[..., None])
    if n >= p:
        return _left_factors(X, scaled, use), s, (short,)
    return (short.mT,), s, cheapest((scaled, X), use.targets)


def _left_factors(X: Array, mixtures: Array, use: Use) -> Chain:
    """u, each of whose columns is a mixture of X's."""
    return ((mixtures @ X.mT).mT,) if use.factors else cheapest((X, mixtures.mT), use.targets)


def _by_svd(designs: Designs, use: Use) -> Spectra:
    u, s, v = svd.truncated_svd(designs.matrices, designs.rounding, len(designs.matrices))
    return Spectra(designs, (u.mT,), s, (v,))


def _in_lanes(designs: Designs, use: Use) -> Spectra:
    X, lazy = designs.matrices, use.targets == 1 and not use.factors
    if not (found := gram.in_lanes(X) if lazy else gram.right_factors(X)):
        return _by_svd(designs, use)
    if lazy:
        return _LaneSpectra(designs, *found)
    s, v = found
    u = (v / s[..., None]) @ X.mT
    unsound, *factors = _by_svd_where_unsound(designs, s)
    if len(unsound):
        u[unsound], v[unsound] = factors
    return Spectra(designs, (u.mT,), s, (v,))


SPECTRA = Routes[Spectra](
    lanes=Route(
        _in_lanes,
        able=lambda designs, use: designs.matrices.shape[1] >= designs.matrices.shape[2],
        pays=lambda designs, use: gram.suits_lanes(designs.matrices.shape, use.designs),
    ),
    gram=Route(_by_gram, pays=lambda designs, use: gram.suits_lapack(designs.matrices)),
    svd=Route(_by_svd),
)


def may_be_centred(c: Chunk) -> bool:
    """Whether `spectra_for_scoring` must look."""
    return not c.centre and (c.n - c.p <= FEW_ROWS or not c.plain)


def spectra_for_scoring(c: Chunk, use: Use) -> Spectra:
    """With an intercept for each design that is centred already and has few rows to spare.

    Centring fits one. Unless it is counted, each row follows from the others, and fitting them all
    exactly looks best.
    """
    spectra = SPECTRA(Designs.of(c), use)
    if not may_be_centred(c):
        return spectra
    s, roots = spectra.s, spectra.designs.targets(frozen(np.ones((1, c.n), c.dtype)))[0]
    sums = np.linalg.norm(s * spectra.coordinates(roots), axis=1)
    by_chance = np.linalg.norm(roots, axis=1) * s[np.arange(len(s)), (s > 0).sum(axis=1) // 2]
    centred = sums < _CENTRED * by_chance
    centred &= spectra.spare_rows <= np.minimum(spectra.rows / 3, FEW_ROWS)
    if not centred.any():
        return spectra
    return SPECTRA(Designs(c.X, c.weights, centred, c.standardize, c.precision), use)


def cost(c: Chunk) -> float:
    """Rough nanoseconds for an instance's share of the SVD, and for its products."""
    return svd.cost(c.n, c.p) / c.per_design + 5 + 0.3 * c.n + 0.03 * (c.n + c.p) * min(c.n, c.p)


def scratch(c: Chunk) -> float:
    """Rough bytes for an instance's share of the factors, and for its vectors."""
    r = min(c.n, c.p)
    copy_of_y = c.n * (c.dtype != np.float64 or not c.plain)
    return 8 * ((c.n * c.p + 2 * r * r) / c.per_design + copy_of_y + 2 * r + c.p + 10)


def lanes_cost(c: Chunk) -> float:
    """Rough nanoseconds to diagonalise a Gram matrix in a lane."""
    return 50 + c.n * c.p * (0.3 + 0.015 * min(c.n, c.p)) + 4 * min(c.n, c.p) ** 2


def has_own_lanes(c: Chunk) -> bool:
    """Whether each instance has its own design, and those suit `descent_lanes`."""
    return c.per_design == 1 and c.n >= c.p and gram.suits_lanes((c.n, c.p), c.batch_count)


def least_chunk(c: Chunk) -> int:
    return min(c.per_design, _TARGETS)
