"""Robust principal component analysis."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, run
from ..._inputs.checks import POSITIVE, Array, mask_as_nan
from ..._results.base import Result
from ...kernels.lowrank import decompose, splitting
from ...kernels.status import Status
from .instances import REPORT, instances, stopping
from .routes import is_small, svt_cost
from .solvers import Dense, unit_of

MAX_ITER = 10_000


@dataclass(frozen=True, eq=False)
class RobustPCA(Result):
    """`low_rank` and `sparse` are (..., m, n); `rank`, `gap` and `n_iter` are (...)."""

    low_rank: Array
    sparse: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = {
        **Result.advice,
        Status.NOT_FINITE: "the input holds infinity, or a row or column is wholly missing; "
        "such a line comes back as NaN, and the rest is solved",
    }


def decompose_chunk(
    c: Chunk, M: Array, weight: Array | None, low_rank: Array, sparse: Array, settled: float = 0
) -> None:
    """Robust PCA of each matrix. The chunk gives the options, and takes the report."""
    m, n = M.shape[1:]
    if weight is None or not len(weight):
        weight = frozen(np.array([1 / math.sqrt(max(m, n))]))
    if is_small(m, n):
        state = splitting.new_state((m, n), c.tol, c.max_iter, np.finfo(float).eps)
        state.settled = settled or state.settled
        report, work = (c.rank, c.gap, c.n_iter, c.status), decompose.decomposition_workspace(m, n)
        decompose.robust_pca_chunk(state, M, weight, (low_rank, sparse), report, work, c.control)
        return
    for i, tick, (matrix, bound) in instances(c, M, weight):
        unit = unit_of(matrix)
        if unit == math.inf:
            low_rank[i] = sparse[i] = c.gap[i] = math.nan
            c.rank[i], c.n_iter[i], c.status[i] = 0, 0, Status.NOT_FINITE
            continue
        solver = Dense(np.divide(matrix, unit, order="C" if m >= n else "F"))
        state = solver.new_state(c.tol, c.max_iter)
        state.bound, state.settled = bound, settled or state.settled
        solver.solve(state, tick)
        solver.write(low_rank[i])
        solver.write_sparse(state, sparse[i])
        low_rank[i] *= unit
        sparse[i] *= unit
        c.rank[i], c.gap[i], c.n_iter[i] = state.rank, state.gap, state.n_iter
        blank = decompose.blank_empty_lines(matrix, low_rank[i])
        c.status[i] = Status.NOT_FINITE if blank else state.status


_ROBUST_PCA = Job(
    inputs={"M": Spec("m n"), "sparse_weight": Spec("", float, POSITIVE, optional=True)},
    outputs={"low_rank": Spec("m n"), "sparse": Spec("m n"), **REPORT},
    result=RobustPCA,
    solve=lambda c: decompose_chunk(c, c.M, c.sparse_weight, c.low_rank, c.sparse),
    cost=lambda c: (300 if c.tol else 30) * svt_cost(c.m, c.n),
)


def robust_pca(
    M: ArrayLike,
    *,
    sparse_weight: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> RobustPCA:
    """Split M into L + S by minimising ‖L‖_* + sparse_weight·‖S‖₁ (Candès, Li, Ma, Wright 2011).

    M is (..., m, n), with NaN or a mask for missing cells, where L fills in and S is 0. The weight
    is (...), and 1/√max(m, n) by default.

    `gap` bounds how far the objective at (L, M − L) is above the optimum, as a share of it. With a
    `tol`, the solver stops when gap ≤ tol. Without, it stops when the relative dual residual has
    come down to 1e-3 (1e-2 for millions of cells) and then ‖M − L − S‖ to 1e-6·‖L‖; the gap is
    then true but loose.
    """
    arguments = {"M": mask_as_nan(M), "sparse_weight": sparse_weight}
    return run(_ROBUST_PCA, arguments, threads, progress, **stopping(tol, max_iter))
