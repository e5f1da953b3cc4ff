"""A second opinion on separation, by a linear program, where Newton steps end in rounding."""

import numpy as np

from ..._batch import Chunk, row_of
from ...kernels.lasso_solver.paths import Inputs, Outputs
from ...kernels.status import Status


def find_separations(c: Chunk, inputs: Inputs, out: Outputs) -> None:
    """Turn PRECISION_LIMIT into NO_SOLUTION where the free columns separate y."""
    for i, a in np.argwhere(out.status == Status.PRECISION_LIMIT).tolist():
        c.heed_interrupt()
        blocks = c.X, c.y, inputs.weights, inputs.factors, inputs.l2s, inputs.l1s
        X, y, weights, factors, l2s, l1s = (row_of(block, i, c.count)[0] for block in blocks)
        l1, rows = out.grid[i, a] if out.grid.size else l1s[a], weights > 0 if weights.size else ...
        factors = factors if factors.size else np.ones(c.p)
        free = ((l1 == 0) & (factors < np.inf) | (factors == 0)) & (l2s[a % len(l2s)] == 0)
        sides = (y[rows][:, None] == c.loss.domain()) @ [-1, 1] if free.any() else np.zeros(1)
        if not sides.any():
            continue
        from scipy.optimize import linprog  # slow to import, and seldom needed

        A = X[rows][:, free].astype(float)
        A = np.c_[A - A[0] * c.centre, np.full(len(A), c.centre)]
        A /= abs(A).max(0).clip(np.finfo(float).tiny)
        # The sum of the moves towards a loss of 0, each from 0 to 1, is at least 1 if any can be.
        moves, bounds = sides[:, None] * A, [(0 if c.positive else None, None)] * free.sum()
        limits = np.r_[-moves, moves], np.repeat([0, 1], len(A))
        fixed = A[sides == 0], np.zeros(np.count_nonzero(sides == 0))
        best = linprog(-moves.sum(0), *limits, *fixed, [*bounds, (None, None)])
        if best.success and best.fun < -0.5:
            out.status[i, a] = Status.NO_SOLUTION
