"""Matrix completion."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._batch import Chunk, repeated
from ..._inputs.containers import Array
from ...kernels.lowrank import holdout
from ...kernels.lowrank.completion import (
    Completed,
    CompletionOptions,
    complete_chunk,
    new_workspace,
)
from ...kernels.lowrank.effects import IN_FULL, NO_EFFECTS, SHRUNK, Standardising
from ...kernels.lowrank.splitting import new_state
from ...kernels.status import Status
from ..routes import Route, Routes
from .instances import instances, is_small, svt_cost
from .large_completion import complete_large
from .survey import blank_unlinked, peaks, units_of
from .tables import Gappy, full_table

_EFFECTS = {None: SHRUNK, True: IN_FULL, False: NO_EFFECTS}


def cost(c: Chunk) -> float:
    return (2000 if c.cv else 60) * svt_cost(c.m, c.n)


def _options(c: Chunk) -> CompletionOptions:
    default_tol = 1e-6 if c.dtype == np.float64 else 3e-4
    how = Standardising(_EFFECTS[c.center], float(np.finfo(c.dtype).eps))
    return CompletionOptions(how, c.cv, c.seed, c.tol or default_tol, default_tol, c.max_iter)


def _in_one_kernel(c: Chunk, M: Array, units: Array) -> None:
    folds = 1
    if c.cv:  # the table with the fewest cells has the most
        fewest = int((M == M).sum(axis=(1, 2)).min())
        folds = holdout.plan_folds(max(fewest, holdout.FOLDS))[0]
    scratch = new_workspace(c.m, c.n, new_state((c.m, c.n), 0.0, 0), folds)
    matrix, scales = c.matrix if c.dtype == float else np.empty(M.shape), units[:, None, None]
    np.divide(M, scales, out=matrix)
    with np.errstate(over="ignore"):
        out = Completed(matrix, c.penalty / units, c.rank, c.gap, c.n_iter, c.status)
    complete_chunk(full_table(matrix[0]), c.index, _options(c), out, scratch, c.control)
    np.multiply(matrix, scales, out=c.matrix)
    if c.cv:
        np.multiply(out.penalty, units, out=c.penalty)


def _factors(c: Chunk, M: Any, units: Array) -> Iterator[tuple[int, Array, Array]]:
    """Solve each instance of a stack, and report all but its factors."""
    for i, tick, (index,) in instances(c, c.index):
        fit = complete_large(M[i], float(units[i]), float(c.penalty[i]), index, _options(c), tick)
        c.rank[i], c.gap[i], c.n_iter[i] = fit.state.rank, fit.state.gap, fit.state.n_iter
        c.penalty[i], c.status[i] = fit.penalty, fit.state.status
        yield i, fit.left, fit.right


def _as_factors(c: Chunk, M: Array, units: Array) -> None:
    for i, left, right in _factors(c, M, units):
        np.matmul(left, right.T, out=c.matrix[i])


ROUTES = Routes[None](
    kernel=Route(_in_one_kernel, pays=lambda c, M, _: is_small(M.shape)),
    factors=Route(_as_factors),
)


def _given_penalties(c: Chunk) -> Array | float:
    return 0.0 if c.cv else repeated(c.given_penalty, c.count)


def _report_infinity(c: Chunk, which: Any) -> None:
    c.gap[which] = c.penalty[which] = math.nan
    c.rank[which], c.n_iter[which], c.status[which] = 0, 0, Status.NOT_FINITE


def solve(c: Chunk) -> None:
    M, c.penalty[:] = repeated(c.M, c.count), _given_penalties(c)
    sizes = peaks(M)
    if any_infinite := (infinite := sizes == math.inf).any():
        M, sizes[infinite] = np.where(infinite[:, None, None], math.nan, M), 0
    ROUTES(c, M, units_of(sizes, c.dtype))
    if not c.penalty.all():
        np.copyto(c.matrix, M, where=(M == M) & (c.penalty == 0)[:, None, None])
    c.status[blank_unlinked(M, c.matrix)] = Status.NOT_FINITE
    if any_infinite:
        _report_infinity(c, infinite)


def solve_sparse(c: Chunk) -> None:
    """For one matrix in CSR form. Each instance's factors are objects, since their ranks differ."""
    from scipy.sparse import csr_array

    M: Gappy = csr_array((c.values[0], c.columns[0], c.starts[0]), (c.m, c.n))
    sizes, c.penalty[:] = peaks(c.values[None]).repeat(c.count), _given_penalties(c)
    if sizes[0] == math.inf:
        c.left.fill(np.full((c.m, 1), math.nan, c.dtype))
        c.right.fill(np.full((c.n, 1), math.nan, c.dtype))
        return _report_infinity(c, slice(None))
    for i, left, right in _factors(c, [M] * c.count, units_of(sizes, c.dtype)):
        c.left[i], c.right[i] = left, right
    if not c.linked:
        c.status.fill(Status.NOT_FINITE)
