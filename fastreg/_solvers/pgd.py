"""Which kernel takes a chunk through its proximal gradient steps."""

import math
from functools import partial

import numpy as np

from .._batch import Chunk, frozen, rows_for
from .._inputs.containers import Array
from .._inputs.sparse import lines_of
from .._inputs.terms import check_targets
from ..kernels.linalg.lipschitz import add_penalties, lipschitz_chunk, lipschitz_words
from ..kernels.linalg.sparse_matrix import Lines
from ..kernels.penalties import L1
from ..kernels.proximal.block import Plan
from ..kernels.proximal.instances import Inputs, Outputs
from ..kernels.proximal.lane_steps import INTERLEAVED
from ..kernels.proximal.lanes import lanes_words, pgd_in_lanes
from ..kernels.proximal.rows import pgd_in_rows, rows_words
from ..kernels.proximal.sparse import SquaredByRows, pgd_on_sparse, sparse_pgd_words
from . import sparse
from .routes import Route, Routes

# Up to these, a block's Gram matrices fit the first-level cache, and its X the second.
_LANES_COLUMNS, _LANES_ELEMENTS = 32, 2048
# Instances that make lanes of wide or long problems faster than rows.
_HALF_FULL = 4
# Lanes form the Gram matrix again in each chunk, so a shared X may have so many rows per instance.
_ROWS_PER_INSTANCE = 100
# Columns this long make faster products, which repays copying an X that so many instances share.
_LONG_COLUMNS, _MANY_TARGETS = 64, 16


@np.errstate(over="ignore")
def bound_each(c: Chunk) -> None:
    def of_each_x() -> Array:
        if c.sparse_x:
            return np.array([sparse.squared_norm_bound(c.X.matrix, c.dtype, False)], c.dtype)
        bounds = np.empty(len(c.X), c.dtype)
        lipschitz_chunk(c.X, bounds, np.empty(lipschitz_words(c.n, c.p, bounds)))
        return bounds

    c.flag_nan(add_penalties(c.shared(of_each_x), c.l2, c.values))


def bound_cost(c: Chunk) -> float:
    if c.sparse_x:
        return 2 + sparse.iterations_cost(c) / c.per_design
    side = min(c.n, c.p)
    return 2 + (200 + c.n * c.p + 0.02 * side * side * (max(c.n, c.p) + 4 * side)) / c.per_design


def cost(c: Chunk) -> float:
    if c.sparse_x:
        return bound_cost(c) + c.p * c.K + sparse.iterations_cost(c)
    step = c.p * (8 + min(c.p, c.n)) if c.loss.is_squared() else 3 * c.n * (c.p + 6)
    return bound_cost(c) + c.p * c.K + 0.02 * (c.n * c.p + c.longest * step)


def iterate(c: Chunk) -> None:
    bounded = c.positive or c.low.size + c.high.size + c.penalty_factor.size > 0
    backtrack = c.loss.max_curvature() == math.inf and not c.step_size.size
    choices = c.loss.is_squared(), c.accelerate, backtrack, c.weights.size > 0, c.positive
    plan = Plan(c.n, c.p, c.per_design, float(c.longest * c.per_design), *choices, bounded)
    data, columns = (c.y, c.weights, c.offset), (c.penalty_factor, c.low, c.high)
    inputs = Inputs(*data, c.l1, c.l2, *columns, c.step_size, c.w0, c.steps, c.steps.argsort())
    ROUTES(c, plan, inputs, Outputs(c.values, c.status, c.stable_step))
    if np.count_nonzero(c.status):
        check_targets(c.loss, c.y, c.weights)


def _lanes_pay(c: Chunk, plan: Plan, *_: object) -> bool:
    own, filled = c.per_design == 1, c.batch_count >= _HALF_FULL
    if not plan.quadratic:
        return own and filled and c.p <= INTERLEAVED and c.n * c.p <= _LANES_ELEMENTS
    too_tall = c.shares_design and c.n > _ROWS_PER_INSTANCE * c.count
    if c.batch_count == 1 or c.p > _LANES_COLUMNS or too_tall:
        return False
    # Rows skip zeros and may leap, but take a joint step one coefficient at a time.
    leaps = isinstance(c.penalty, L1) and not (plan.accelerate or plan.bounded)
    return c.p <= INTERLEAVED or (filled and (not c.penalty.is_separable() or (own and not leaps)))


def _in_lanes(c: Chunk, plan: Plan, inputs: Inputs, out: Outputs) -> None:
    worth_copying = c.per_design >= _MANY_TARGETS and c.n >= _LONG_COLUMNS
    by_columns = worth_copying or not c.X.flags.c_contiguous
    X, work = frozen(c.X.mT if by_columns else c.X), np.empty(lanes_words(plan, c.values))
    pgd_in_lanes(c.loss, c.penalty, X, by_columns, inputs, plan, out, work, c.control)


def _in_rows(c: Chunk, plan: Plan, inputs: Inputs, out: Outputs) -> None:
    for_x, for_rest = rows_words(plan, c.values)
    work = np.empty(for_rest)

    def solve(out: Outputs, forms: Array, loaded: bool) -> None:
        pgd_in_rows(c.loss, c.penalty, c.X, inputs, plan, out, forms, loaded, work, c.control)

    c.with_design(solve, out, for_x)


@np.errstate(all="ignore")
def _weighted_sparse(c: Chunk, weights: Array) -> tuple[Lines, Array, float]:
    X = c.X.matrix
    if weights.size:
        X, roots = X.copy(), np.sqrt(weights)[X.indices]
        X.data = np.where(roots > 0, roots * X.data, 0)
    bound = sparse.squared_norm_bound(X, c.dtype, tight=c.step_size.size > 0)
    return lines_of(X), X.power(2).sum(axis=0), float(bound)


def _on_sparse(c: Chunk, plan: Plan, inputs: Inputs, out: Outputs) -> None:
    loss, plan = SquaredByRows() if plan.quadratic else c.loss, plan._replace(quadratic=False)
    run = c.count // len(c.weights)
    lanes = sparse.lanes_for(run, c.dtype)
    work = np.empty(sparse_pgd_words(plan, lanes, c.values))
    for d, weights in enumerate(c.weights):
        X = c.shared(partial(_weighted_sparse, c, weights), d)
        own = np.arange(d * run, (d + 1) * run)
        given = Inputs(*(frozen(rows_for(block, own, c.count)) for block in inputs))
        part = Outputs(*(field[d * run : (d + 1) * run] for field in out))
        pgd_on_sparse(loss, c.penalty, X, lanes, given, plan, part, work, c.control)


ROUTES = Routes(
    sparse=Route(_on_sparse, lambda c, *_: c.sparse_x),
    lanes=Route(_in_lanes, pays=_lanes_pay),
    rows=Route(_in_rows),
)
