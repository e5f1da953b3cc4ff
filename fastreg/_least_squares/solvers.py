"""Ridge on a chunk: each solver takes the instances that the faster ones before it left."""

from dataclasses import dataclass

import numpy as np

from .._batch import Chunk
from .._checks import Array
from ..kernels import normal_equations, normal_lanes, orthogonal_chunks, staging
from ..kernels.normal_equations import PENDING
from ..kernels.simd import LANES
from ..kernels.status import Status
from .designs import Designs, c_ordered, frozen, orthogonal_factors, plain_blur, repeated, times
from .spectrum import Spectra

# Lanes win while the order is small and few targets share each X. Whole matrices go into them if
# they fit the first-level cache, or the second where one at a time would be awkward.
_LANES_ORDER, _LANES_TARGETS = 56, 4
_TINY_SIZE, _TINY_COLUMN, _LANES_SIZE = 640, 48, 6144
# Multiplications with one design that repay the Python it takes to set up its operator.
_OPERATOR_WORK = 500_000
_NO_BLUR = np.empty((1, 0))


def solve_ridge(c: Chunk) -> None:
    many = c.count > max(2 * min(c.n, c.p), _OPERATOR_WORK // (c.n * c.p))
    if c.shares_design or (many and c.per_design == c.count):
        with np.errstate(all="ignore"):
            c.shared(lambda: _Operator.of(c)).apply(c)
    else:
        _solve_each(c)


def _solve_each(c: Chunk) -> None:
    ranks = _ranks(c)
    ranks.fill(min(c.n, c.p))
    c.status.fill(PENDING)
    if c.plain:  # X is then used where it lies, and in its own dtype
        c.intercept.fill(0)
        if not _by_normal_equations(c, c.X, c.y, plain_blur(c), c.coef):
            return
        if c.dtype == np.float64:
            _by_qr(c, c.X, c.y, _NO_BLUR, c.coef, ranks)
            staging.flag_failures(c.coef, c.intercept, c.status)
            return
    designs, wanted, solution = Designs(c), c.status == PENDING, np.empty(c.coef.shape)
    X, (y, means) = designs.matrices.astype(np.float64, copy=False), designs.targets(c)
    if _by_normal_equations(c, X, y, designs.worst, solution):
        _by_qr(c, X, y, designs.blur, solution, ranks)
    designs.restore(c, solution, means, wanted)


def _ranks(c: Chunk) -> Array:
    return c.rank if hasattr(c, "rank") else np.empty(c.count, np.int64)


def _by_normal_equations(c: Chunk, X: Array, y: Array, blur: Array, coef: Array) -> bool:
    """Returns whether any instance is left."""
    (X, transposed), n, p = c_ordered(X), c.n, c.p
    targets, rest = c.count // max(len(X), len(c.l2)), (c.l2, blur, coef, c.status)
    tiny = n * p <= (_TINY_SIZE if p > 1 else _TINY_COLUMN)
    if (
        (tiny or p == 1 or c.total >= LANES // 2)
        and min(n, p) <= _LANES_ORDER
        and targets <= _LANES_TARGETS
    ):
        by_rows = not (tiny or transposed) and n >= p and len(X) == c.count
        if by_rows and (p == 1 or p > LANES or n * p > _LANES_SIZE):
            work = normal_lanes.lanes_workspace(p, p)
            if not normal_lanes.systems_chunk(X, repeated(y, c.count), *rest, work):
                return False
        elif n * p <= _LANES_SIZE:
            own = repeated(X, c.count), transposed, repeated(y, c.count)
            return normal_lanes.lanes_chunk(*own, *rest, normal_lanes.lanes_workspace(n, p))
    work = np.empty(normal_equations.normal_words(n, p, targets, coef))
    y = repeated(y, c.count) if targets > 1 else y
    return normal_equations.normal_chunk(X, transposed, y, *rest, work)


def _by_qr(c: Chunk, X: Array, y: Array, blur: Array, coef: Array, ranks: Array) -> None:
    targets = min(c.count // len(X), orthogonal_chunks.TARGETS_AT_ONCE)
    work = np.empty(orthogonal_chunks.orthogonal_words(c.n, c.p, targets))
    stack = c_ordered(X.astype(np.float64, copy=False))
    orthogonal_chunks.orthogonal_chunk(*stack, y, c.l2, blur, coef, ranks, c.status, work)


@dataclass(frozen=True)
class _Operator:
    """The linear map from y to w for one design and penalty, as one factor or two."""

    designs: Designs | None
    factors: tuple[Array, ...]
    rank: int

    @classmethod
    def of(cls, c: Chunk) -> "_Operator":
        designs = None if c.plain else Designs(c)
        factors, rank = None, min(c.n, c.p)
        if designs is None and c.dtype == np.float32:
            factors = _normal_factors(c, c.X, plain_blur(c))
        X = c.X.astype(np.float64, copy=False) if designs is None else designs.matrices
        worst = plain_blur(c) if designs is None else designs.worst
        factors = factors or _normal_factors(c, X, worst)
        if factors is None:
            blur = np.repeat(worst, c.p) if designs is None else designs.blur[0]
            basis, _, back, rank = orthogonal_factors(X[0], c.l2[0], blur[: 0 if c.l2[0] else c.p])
            factors = basis.T, back
            if not _is_benign(back, X[0]):
                return cls(designs, factors, rank)
        if c.per_design > max(c.n, c.p):
            factors = (factors[0] @ factors[1],)
        narrow = tuple(factor.astype(c.dtype, copy=False) for factor in factors)
        in_range = c.dtype == np.float64 or all(1e-25 < abs(f).max() < 1e25 for f in factors)
        return cls(designs, narrow if in_range else factors, rank)

    def apply(self, c: Chunk) -> None:
        y, *factors, last = c.y, *self.factors
        if self.designs:
            y, means = self.designs.targets(c, last.dtype.type)
        y = repeated(y, c.count)
        for factor in factors:
            y = times(y, factor[None])
        c.status.fill(Status.CONVERGED)
        if self.designs:
            self.designs.restore(c, times(y, last[None]), means)
        else:
            times(y, last[None], c.coef)
            staging.flag_failures(c.coef, c.intercept, c.status)
        if hasattr(c, "rank"):
            np.multiply(c.status == Status.CONVERGED, self.rank, out=c.rank)


def _normal_factors(c: Chunk, X: Array, blur: Array) -> tuple[Array, ...] | None:
    order = min(c.n, c.p)
    inverse = np.empty((order, order), X.dtype)
    work = np.empty(normal_equations.normal_words(c.n, c.p, order + 1, inverse))
    if not normal_equations.normal_inverse(*c_ordered(X), c.l2[0], blur[0], inverse, work):
        return None
    return (X[0], inverse) if c.n >= c.p else (inverse, X[0])


def _is_benign(back: Array, X: Array) -> bool:
    """Whether the map is well enough conditioned to be multiplied out, or rounded to float32."""
    return bool(abs(back * np.linalg.norm(X, axis=0)).max() < 30)


def solve_ridge_by_svd(c: Chunk) -> None:
    """For many penalties on each design."""
    with np.errstate(all="ignore"):
        spectra = c.shared(lambda: Spectra(c))
        designs, s = spectra.designs, spectra.s
        y, means = designs.targets(c)
        solution = spectra.ridge(spectra.coordinates(y), c.l2, c.count)
        c.status.fill(Status.CONVERGED)
        # Without a penalty, a rank that is in doubt must be that of `ols`.
        doubtful = s[:, -1] <= 1e4 * designs.worst * s[:, 0]
        if doubtful.any() and not c.l2.all():
            c.status[repeated(doubtful, c.count) & (repeated(c.l2, c.count) == 0)] = PENDING
            _by_qr(c, designs.matrices, frozen(y), designs.blur, solution, _ranks(c))
        designs.restore(c, solution, means)
