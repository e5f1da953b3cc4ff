"""Ridge on a chunk: each solver takes the instances that the faster ones before it left."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..._batch import Chunk, c_ordered, repeated
from ..._inputs.checks import Array
from ...kernels.design import staging
from ...kernels.least_squares import normal_equations, normal_lanes, orthogonal_chunks
from ...kernels.simd import LANES
from ...kernels.status import PENDING, Status
from ..designs import Designs, orthogonal_factors, plain_blur, times

# Lanes win while the order is small and a shared X is cheap to repeat. Whole matrices go in if
# they fit the first-level cache, or the second where one at a time would be awkward.
_LANES_ORDER, _REPEATED_SIZE, _FEW_TARGETS = 56, 320, 8
_TINY_SIZE, _TINY_COLUMN, _LANES_SIZE = 640, 48, 6144
# Multiplications with one design that repay the Python it takes to set up its operator.
_OPERATOR_WORK = 500_000


def solve_ridge(c: Chunk) -> None:
    many = c.count > max(2 * min(c.n, c.p), _OPERATOR_WORK // (c.n * c.p + 400))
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
        blur, worst = plain_blur(c.precision, c.p)
        if not _by_normal_equations(c, c.X, c.y, worst, c.coef):
            return
        if c.dtype == np.float64:
            by_qr(c, c.X, c.y, blur, c.coef, ranks)
            staging.flag_failures(c.coef, c.intercept, c.status)
            return
    _solve_in_float64(c, ranks)


@np.errstate(all="ignore")
def _solve_in_float64(c: Chunk, ranks: Array) -> None:
    designs, solution = Designs.of(c), c.coef.astype(float) if c.plain else np.empty(c.coef.shape)
    X, (y, means) = designs.matrices.astype(np.float64, copy=False), designs.targets(c.y)
    if _by_normal_equations(c, X, y, designs.worst, solution):
        by_qr(c, X, y, designs.blur, solution, ranks)
    designs.restore(c, solution, means)


def _ranks(c: Chunk) -> Array:
    return c.rank if hasattr(c, "rank") else np.empty(c.count, np.int64)


def _by_normal_equations(c: Chunk, X: Array, y: Array, blur: Array, coef: Array) -> bool:
    """Returns whether any instance is left."""
    n, p, targets = c.n, c.p, c.count // max(len(X), len(c.l2))
    y = repeated(y, c.count) if targets > 1 else y
    if len(X) == c.count or c.count * n * p <= _REPEATED_SIZE * len(X):
        if not _in_lanes(c, repeated(X, c.count), repeated(y, c.count), blur, coef):
            return False
    elif targets > max(min(n, p), _FEW_TARGETS) and len(X) >= len(c.l2):
        # With many targets, float64 inverses cost little, and are sound far more often.
        A = X.astype(np.float64, copy=False) if targets > 4 * min(n, p) else X
        inverses, sound = _inverses(c, A, blur)
        with np.errstate(all="ignore"):
            *first, last = _narrowed(_factors(A, inverses, targets), X.dtype)
            times(reduce(times, first, y), last, coef)
        if not normal_equations.accept_products(coef, y, sound, c.status):
            return False
    work = np.empty(normal_equations.normal_words(n, p, targets, coef))
    return normal_equations.normal_chunk(*c_ordered(X), y, c.l2, blur, coef, c.status, work)


def _in_lanes(c: Chunk, X: Array, y: Array, blur: Array, coef: Array) -> bool:
    """Returns whether any instance is left."""
    (X, transposed), n, p = c_ordered(X), c.n, c.p
    tiny = n * p <= (_TINY_SIZE if p > 1 else _TINY_COLUMN)
    if min(n, p) > _LANES_ORDER or not (tiny or p == 1 or c.batch_count >= LANES // 2):
        return True
    rest = y, c.l2, blur, coef, c.status
    if n >= p and not (tiny or transposed) and (p == 1 or p > LANES or n * p > _LANES_SIZE):
        return normal_lanes.systems_chunk(X, *rest, normal_lanes.lanes_workspace(p, p))
    if n * p > _LANES_SIZE:
        return True
    return normal_lanes.lanes_chunk(X, transposed, *rest, normal_lanes.lanes_workspace(n, p))


def _inverses(c: Chunk, X: Array, blur: Array) -> tuple[Array, Array]:
    order = min(c.n, c.p)
    inverses, sound = np.empty((len(X), order, order), X.dtype), np.empty(len(X), bool)
    work = np.empty(normal_equations.normal_words(order, order, order + 1, inverses[0]))
    normal_equations.invert_systems(*c_ordered(X), c.l2, blur, inverses, sound, work)
    return inverses, sound


def _factors(X: Array, inverses: Array, targets: int) -> tuple[Array, ...]:
    """Stacks whose product takes y to w."""
    return _cheapest((X, inverses) if X.shape[1] >= X.shape[2] else (inverses, X), targets)


def _cheapest(factors: tuple[Array, Array], targets: int) -> tuple[Array, ...]:
    first, second = factors
    return (first @ second,) if targets > max(first.shape[1], second.shape[2]) else factors


def _narrowed(factors: tuple[Array, ...], dtype: np.dtype[Any]) -> tuple[Array, ...]:
    """In `dtype`, unless they are near the ends of its range. NaN and 0 come from bad designs."""
    if factors[-1].dtype == dtype:
        return factors
    sizes = np.array([abs(factor).max(axis=(1, 2)) for factor in factors])
    extreme = (sizes > 1e25) | ((sizes > 0) & (sizes < 1e-25))
    return factors if extreme.any() else tuple(factor.astype(dtype) for factor in factors)


def by_qr(c: Chunk, X: Array, y: Array, blur: Array, coef: Array, ranks: Array) -> None:
    targets = min(c.count // len(X), orthogonal_chunks.TARGETS_AT_ONCE)
    work = np.empty(orthogonal_chunks.orthogonal_words(c.n, c.p, targets))
    stack = c_ordered(X.astype(np.float64, copy=False))
    orthogonal_chunks.orthogonal_chunk(*stack, y, c.l2, blur, coef, ranks, c.status, work)


@dataclass(frozen=True)
class _Operator:
    """The linear map from y to w for one design and penalty, as one factor or two."""

    designs: Designs
    factors: tuple[Array, ...]
    rank: int

    @classmethod
    def of(cls, c: Chunk) -> "_Operator":
        designs = Designs.of(c)
        X, l2, rank = designs.matrices, c.l2[0], min(c.n, c.p)
        lacks_ones = c.centre and l2 > 0 and c.n < c.p and not c.weights.size
        inverses, sound = _inverses(c, _with_ones(X) if lacks_ones else X, designs.worst)
        if X.dtype == np.float32 and not sound[0]:
            X = X.astype(np.float64)
            inverses, sound = _inverses(c, X, designs.worst)
        if sound[0]:
            factors = _factors(X, inverses, c.per_design)
        else:
            basis, _, back, rank = orthogonal_factors(X[0], l2, designs.blur[0])
            if not _is_benign(back, X[0]):
                return cls(designs, (basis.T[None], back[None]), rank)
            factors = _cheapest((basis.T[None], back[None]), c.per_design)
        return cls(designs, _narrowed(factors, c.dtype), rank)

    def apply(self, c: Chunk) -> None:
        *first, last = self.factors
        y, means = self.designs.targets(c.y, last.dtype.type)
        y = reduce(times, first, repeated(y, c.count))
        c.status.fill(Status.CONVERGED)
        in_place = self.designs.plain or last.dtype == c.dtype
        self.designs.restore(c, times(y, last, c.coef if in_place else None), means)
        if hasattr(c, "rank"):
            np.multiply(c.status == Status.CONVERGED, self.rank, out=c.rank)


def _with_ones(X: Array) -> Array:
    """A wide, centred X with a constant column, which fills the null direction of XXᵀ.

    That conditions the system, and changes no solution: X's own columns are orthogonal to it.
    """
    size = np.linalg.norm(X) / X.shape[1]
    return np.concatenate([X, np.full((1, X.shape[1], 1), size)], axis=2)


def _is_benign(back: Array, X: Array) -> bool:
    """Whether the map is well enough conditioned to be multiplied out, or rounded to float32."""
    return bool(abs(back * np.linalg.norm(X, axis=0)).max() < 30)
