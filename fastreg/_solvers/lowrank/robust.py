"""Robust principal component analysis."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, row_of, run
from ..._inputs.checks import POSITIVE, Array, mask_as_nan
from ..._results.base import Result
from ...kernels.lowrank import decompose, splitting, survey
from ...kernels.lowrank.decompose import Split
from ...kernels.lowrank.splitting import State
from ...kernels.status import Status
from .instances import REPORT, share_of, stopping
from .routes import is_small, svt_cost
from .solvers import Dense, Tick, blank_unlinked, unit_of

MAX_ITER = 10_000
# Cells this many times the median's size would cost the others their precision.
_HUGE = 1e4
# Under this relief, float32 arithmetic has too few digits for what stands on the offsets.
_FAINT = 1e-4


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
        Status.NOT_FINITE: "the input holds infinity, or a row or column is wholly missing, or "
        "the observed cells form blocks that share no row or column; what they cannot determine "
        "comes back as NaN, and the rest is solved",
    }


def split_of(c: Chunk, low_rank: Array, sparse: Array) -> Split:
    """Where a chunk keeps its results, with the two parts as stacks of matrices."""
    low_rank, sparse = (part.reshape(*part.shape[:2], -1) for part in (low_rank, sparse))
    return Split(low_rank, sparse, c.rank, c.gap, c.n_iter, c.status)


def instance_of(split: Split, i: int) -> Split:
    return Split(*(field[i : i + 1] for field in split))


def standard_weight(m: int, n: int) -> float:
    return 1 / math.sqrt(max(m, n))


def split_matrices(c: Chunk, M: Array, weight: Any, out: Split, settled: float = 0) -> None:
    """Robust PCA of a stack of matrices, with the chunk's options. No weight means the standard."""
    weight = frozen(np.array(weight if len(weight) else [standard_weight(*M.shape[1:])], float))
    state = splitting.new_state(M.shape[1:], c.tol, c.max_iter, np.finfo(float).eps)
    state.settled, state.data_eps = settled or state.settled, np.finfo(M.dtype).eps
    scales, count = _scales(M), len(out.status)
    if is_small(*M.shape[1:]) and (scales["peak"] / _HUGE <= scales["typical"]).all():
        _split(state, M, weight, scales, out, c.control, c.tick)
        return
    for i in range(count):
        matrix, bound, scale = (row_of(block, i, count) for block in (M, weight, scales))
        tick = share_of(c.tick, i / count, 1 / count)
        _split_clipped(state, matrix, bound, scale, instance_of(out, i), c.control, tick)


def _scales(M: Array) -> Array:
    scales = np.empty(len(M), survey.SCALES)
    survey.measure_scales(M, float(np.finfo(M.dtype).eps), scales)
    return scales


def _split_clipped(
    state: State, M: Array, weight: Array, scales: Array, out: Split, control: Array, tick: Tick
) -> None:
    """Only an outlier's sign matters to L, so huge cells are clipped if L stays clear of them."""
    peak, level = float(scales["peak"][0]), _HUGE * float(scales["typical"][0])
    while level < peak < math.inf:
        clipped = frozen(M.clip(-level, level))
        _split(state, clipped, weight, _scales(clipped), out, control, tick)
        huge = np.abs(M) > level
        if not (np.abs(out.low_rank[huge]) > level / 2).any():
            out.sparse[huge] = M[huge] - out.low_rank[huge]
            return
        level = _HUGE * float(np.quantile(np.abs(M[huge]), 0.5, method="lower"))
    _split(state, M, weight, scales, out, control, tick)


def _split(
    state: State, M: Array, weight: Array, scales: Array, out: Split, control: Array, tick: Tick
) -> None:
    (m, n), (peak, _, relief) = M.shape[1:], scales[0].item()
    if (scales["peak"] == math.inf).any():
        failure = math.nan, math.nan, 0, math.nan, 0, Status.NOT_FINITE
        for field, value in zip(out, failure, strict=True):
            field.fill(value)
    if is_small(m, n):
        work = decompose.decomposition_workspace(m, n)
        decompose.robust_pca_chunk(state, M, weight, scales, out, work, control)
    elif peak < math.inf:
        unit, dtype = unit_of(np.array(peak, M.dtype)), M.dtype if relief > _FAINT else float
        solver = Dense(np.divide(M[0], unit, dtype=dtype, order="C" if m >= n else "F"))
        settled, state = state.settled, solver.new_state(state.tol, state.max_iter)
        state.bound, state.settled, state.relief = weight[0], settled, relief
        state.data_eps = np.finfo(M.dtype).eps
        solver.solve(state, tick)
        solver.write(out.low_rank[0])
        solver.write_sparse(state, out.sparse[0])
        out.low_rank[0] *= unit
        out.sparse[0] *= unit
        out.rank[0], out.gap[0], out.n_iter[0] = state.rank, state.gap, state.n_iter
        out.status[0] = Status.NOT_FINITE if blank_unlinked(M[0], out.low_rank[0]) else state.status


_ROBUST_PCA = Job(
    inputs={"M": Spec("m n"), "sparse_weight": Spec("", float, POSITIVE, optional=True)},
    outputs={"low_rank": Spec("m n"), "sparse": Spec("m n"), **REPORT},
    result=RobustPCA,
    solve=lambda c: split_matrices(c, c.M, c.sparse_weight, split_of(c, c.low_rank, c.sparse)),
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
