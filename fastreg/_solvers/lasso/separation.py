"""A second opinion on separation, by a linear program, where Newton steps end in rounding."""

from typing import Any

import numpy as np

from ..._batch import Chunk, row_of
from ..._inputs.containers import Array
from ...kernels.lasso_solver.paths import Inputs, Outputs
from ...kernels.penalties import Group
from ...kernels.status import Status

# A converged fit with a gap above this has an objective that is lost in rounding.
_ALL_ROUNDING = 0.1


def find_separations(c: Chunk, inputs: Inputs, out: Outputs) -> None:
    """Judge the fits that rounding has stopped, or that converged only by the rounding floor."""
    doubtful = out.status == Status.PRECISION_LIMIT
    if out.coef.size:
        doubtful |= (out.gap > _ALL_ROUNDING) & (out.status == Status.CONVERGED)
    for i, a in zip(*doubtful.nonzero(), strict=True):
        c.heed_interrupt()
        blocks = c.y, inputs.weights, inputs.factors, inputs.l2s, inputs.l1s
        y, weights, factors, l2s, l1s = (row_of(block, i, c.count)[0] for block in blocks)
        l1, rows = (
            out.grid[i, a] if out.grid.size else l1s[a],
            weights > 0 if weights.size else slice(None),
        )
        factors = factors if factors.size else np.ones(c.p)
        unpenalised = factors == 0
        if isinstance(c.penalty, Group) and c.penalty.l1_share < 1:
            for members in np.split(c.penalty.members, c.penalty.starts[1:-1]):
                unpenalised[members] &= np.isin(factors[members], (0, np.inf)).all()
        free = ((l1 == 0) & (factors < np.inf) | unpenalised) & (l2s[a % len(l2s)] == 0)
        sides = (y[rows][:, None] == c.loss.domain()) @ [-1, 1] if free.any() else np.zeros(1)
        if not sides.any():
            continue
        from scipy.optimize import linprog  # slow to import, and seldom needed
        from scipy.sparse import vstack

        X = c.X.matrix if c.sparse_x else row_of(c.X, i, c.count)[0]
        A, units = _balanced(X[rows][:, free].astype(float), c.centre)
        # The sum of the moves towards a loss of 0, each from 0 to 1, is at least 1 if any can be.
        moves = A * sides[:, None]
        limits = vstack([-moves, moves]), np.repeat([0, 1], len(sides))
        fixed = vstack([A[sides == 0], np.r_[units.min() / units, 0][None] * (c.total.size > 0)])
        bounds = [*_open_sides(c, i)[free], (None, None)]
        best = linprog(-moves.sum(0), *limits, fixed, np.zeros(fixed.shape[0]), bounds)
        if best.success and best.fun < -0.5:
            out.status[i, a] = Status.NO_SOLUTION


def _open_sides(c: Chunk, i: int) -> Array:
    """For each column, the range of directions in which it meets no bound."""
    sides = np.tile([0 if c.positive else -np.inf, np.inf], (c.p, 1))
    for side, block in zip(sides.T, (c.low, c.high), strict=True):
        if block.size:
            side[np.isfinite(row_of(block, i, c.count)[0])] = 0
    return sides


def _balanced(X: Any, intercept: bool) -> tuple[Any, Array]:
    """Sparse, with the intercept's column, and scaled so that no outlier hides the other rows.

    Also returns what the columns were divided by.
    """
    from scipy.sparse import csc_array, hstack

    X = csc_array(X - intercept * np.median(X, axis=0) if isinstance(X, np.ndarray) else X)
    X.eliminate_zeros()
    columns = np.split(abs(X.data), X.indptr[1:-1])
    units = np.array([np.median(column) if len(column) else 1 for column in columns])
    A = hstack([X / units, np.full((X.shape[0], 1), float(intercept))], "csr")
    return (A / abs(A).max(1).toarray()[:, None].clip(np.finfo(float).tiny)).tocsr(), units
