"""The routes of OLS and ridge. QR finishes the instances that the normal equations leave."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._batch import Chunk, c_ordered, frozen, repeated
from ..._inputs.containers import Array, real_array
from ...kernels.design import staging
from ...kernels.least_squares import normal_equations, normal_lanes, orthogonal_chunks
from ...kernels.simd import LANES
from ...kernels.status import PENDING, Status
from ..designs import Designs, plain_rounding
from ..routes import Route, Routes
from . import spectra
from .operators import Operator, with_ones

# Lanes win while the order is small and a shared X is cheap to repeat. Whole matrices go in if
# they fit the first-level cache, or the second where one at a time would be awkward.
_LANES_ORDER, _REPEATED_SIZE = 56, 320
_TINY_SIZE, _TINY_COLUMN, _LANES_SIZE = 640, 48, 6144
# Multiplications with one design that repay the Python it takes to set up its operator.
_OPERATOR_WORK = 500_000
# With this many penalties for each design, one diagonalisation costs less than a factor for each.
_MANY_PENALTIES = 24

_OUTPUTS = "coef", "intercept", "status", "rank"

#: Takes (c, X, y, each design's worst rounding, coef), and returns whether any instance is left.
NormalSolver = Callable[[Chunk, Array, Array, Array, Array], bool]


def ensure_ranks(c: Chunk) -> Array:
    """Give the chunk a `rank`, as scratch if the result has none."""
    if not hasattr(c, "rank"):
        c.rank = np.empty(c.count, np.int64)
    return c.rank


@np.errstate(all="ignore")
def _by_operator(c: Chunk) -> None:
    for part in c.by_design("precision", "rank"):
        part.shared(partial(Operator, part)).apply(part)


def _solve_each(normal: NormalSolver, c: Chunk) -> None:
    ranks = ensure_ranks(c)
    ranks.fill(min(c.n, c.p))
    c.status.fill(PENDING)
    if c.plain:  # X is then used where it lies, and in its own dtype
        c.intercept.fill(0)
        rounding, worst = plain_rounding(c.precision, c.p)
        if not normal(c, c.X, c.y, worst, c.coef):
            return
        if c.dtype == np.float64:
            _by_qr(c, c.X, c.y, rounding, c.coef, ranks)
            return staging.flag_failures(c.coef, c.intercept, c.status)
    with np.errstate(all="ignore"):
        designs, solution = (
            Designs.of(c),
            c.coef.astype(float) if c.plain else np.empty(c.coef.shape),
        )
        X, (y, means) = designs.matrices.astype(np.float64, copy=False), designs.targets(c.y)
        if c.centre and c.n < c.p:
            ranks.fill(c.n - 1)
            wide = np.empty((c.count, c.p + 1))
            left = normal(c, with_ones(designs), y, designs.worst, wide)
            solution[:] = wide[:, :-1]
        else:
            left = normal(c, X, y, designs.worst, solution)
        if left:
            _by_qr(c, X, y, designs.rounding, solution, ranks)
        designs.restore(c, solution, means)


def _systems_in_lanes(c: Chunk, X: Array, y: Array, rounding: Array, coef: Array) -> bool:
    data, work = (
        (repeated(X, c.count), repeated(y, c.count)),
        normal_lanes.lanes_workspace(c.p, c.p),
    )
    left = normal_lanes.solve_systems(*map(frozen, data), c.l2, rounding, coef, c.status, work)
    return left and _one_by_one(c, X, y, rounding, coef)


def _matrices_in_lanes(c: Chunk) -> None:
    ensure_ranks(c).fill(c.n - c.centre if c.n < c.p else c.p)
    c.status.fill(PENDING)
    data = *c_ordered(repeated(c.X, c.count)), repeated(c.y, c.count)
    options = (c.weights, c.centre, c.standardize), c.l2, plain_rounding(c.precision, c.p)[1]
    work = normal_lanes.lanes_workspace(c.n, c.p)
    if normal_lanes.solve_matrices(*data, *options, c.coef, c.intercept, c.status, work):
        blocks = ["precision"] if isinstance(c.precision, np.ndarray) else []
        c.solve_pending(partial(_solve_each, _one_by_one), 16 * c.n * c.p, _OUTPUTS, blocks)


def _one_by_one(c: Chunk, X: Array, y: Array, rounding: Array, coef: Array) -> bool:
    targets = c.count // max(len(X), len(c.l2))
    y = repeated(y, c.count) if targets > 1 else y
    work = np.empty(normal_equations.normal_words(*X.shape[1:], targets, coef))
    return normal_equations.normal_chunk(*c_ordered(X), y, c.l2, rounding, coef, c.status, work)


def _by_qr(c: Chunk, X: Array, y: Array, rounding: Array, coef: Array, ranks: Array) -> None:
    targets = min(c.count // len(X), orthogonal_chunks.TARGETS_AT_ONCE)
    work = np.empty(orthogonal_chunks.orthogonal_words(c.n, c.p, targets))
    stack = c_ordered(X.astype(np.float64, copy=False))
    orthogonal_chunks.orthogonal_chunk(*stack, y, c.l2, rounding, coef, ranks, c.status, work)


def _repays_operator(c: Chunk) -> bool:
    many = min(c.count, c.per_design) > max(2 * min(c.n, c.p), _OPERATOR_WORK // (c.n * c.p + 400))
    return many or c.shares_design


def _is_tiny(c: Chunk) -> bool:
    return c.n * c.p <= (_TINY_SIZE if c.p > 1 else _TINY_COLUMN)


def _fits_lanes(c: Chunk) -> bool:
    return c.n * c.p <= _LANES_SIZE and min(c.n, c.p) <= _LANES_ORDER


def _fills_lanes(c: Chunk) -> bool:
    designs = max(len(c.X), len(c.weights))
    if designs < c.count and c.count * c.n * c.p > _REPEATED_SIZE * designs:
        return False
    enough = c.batch_count >= LANES // 2 or c.p == 1 or _is_tiny(c)
    return enough and min(c.n, c.p) <= _LANES_ORDER


def _suits_systems(c: Chunk) -> bool:
    if c.n * c.p > _LANES_SIZE:
        return (c.X.flags.c_contiguous or not c.plain) and _fills_lanes(c)
    polished = c.n * c.p <= normal_equations.POLISHED_SIZE and not c.l2.all()
    if _is_tiny(c) or polished or not (c.plain and c.X.flags.c_contiguous):
        return False
    return (c.p == 1 or c.p > LANES) and _fills_lanes(c)


ROUTES = Routes(
    operator=Route(_by_operator, pays=_repays_operator),
    systems=Route(
        partial(_solve_each, _systems_in_lanes), able=lambda c: c.n >= c.p, pays=_suits_systems
    ),
    matrices=Route(_matrices_in_lanes, pays=lambda c: _fits_lanes(c) and _fills_lanes(c)),
    one_by_one=Route(partial(_solve_each, _one_by_one)),
)


def solve(c: Chunk) -> None:
    ROUTES(c)


@np.errstate(all="ignore")
def by_spectra(c: Chunk) -> None:
    """For many penalties on each design."""
    svd = c.shared(lambda: spectra.SPECTRA(Designs.of(c), spectra.Use.of(c)))
    y, means = svd.designs.targets(c.y)
    c.status.fill(Status.CONVERGED)
    svd.designs.restore(c, svd.ridge(svd.coordinates(y), c.l2, c.count), means)


def _copies(c: Chunk) -> bool:
    """Whether staging may copy X, as it does but in lanes."""
    return not (c.plain or (c.per_design == 1 and _fits_lanes(c)))


def cost(c: Chunk) -> float:
    """Rough nanoseconds."""
    size, order = c.n * c.p, min(c.n, c.p)
    factor = size * (0.1 + 0.007 * order) + 0.007 * order**3
    # Counted high, which keeps the copy that centring or weighting makes within the cache.
    staging = 100 + 4 * (size / c.per_design + c.n) if _copies(c) else 0
    return factor / c.per_design + 5 + 0.02 * size + 0.2 * c.n + c.p + staging


def scratch(c: Chunk) -> float:
    return 8 if c.plain else 8 * (c.n * c.p / c.per_design + c.n + 3 * c.p)


def least_chunk(c: Chunk) -> int:
    """Up to a few targets for each unknown, it costs less to solve than to invert."""
    whole = c.per_design <= 2 * min(c.n, c.p)
    return c.per_design * c.penalties if whole else spectra.least_chunk(c)


def count_penalties(l2: Any, X: Any, y: Any, weights: Any) -> tuple[int, bool]:
    """How many each design meets, and whether that calls for diagonalising it."""
    if isinstance(l2, float | int):
        return 1, False
    shape = real_array("X", X).shape
    designs = [shape[:-2], () if weights is None else real_array("weights", weights).shape[:-1]]
    own = {k for batch in designs for k, size in enumerate(batch[::-1]) if size > 1}
    penalties, targets = (
        math.prod(size for k, size in enumerate(batch[::-1]) if k not in own)
        for batch in (real_array("l2", l2).shape, real_array("y", y).shape[:-1])
    )
    reused = penalties > 2 and targets > 4 * min(shape[-2:], default=0)
    return penalties, penalties >= _MANY_PENALTIES or reused
