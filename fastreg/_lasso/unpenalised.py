"""Without an L1 term the lasso is ridge, whose QR route reaches beyond any Gram matrix."""

import numpy as np
from numpy.linalg import norm

from .._batch import Chunk
from .._least_squares import ridge
from ..kernels.base.status import Status
from ..kernels.sparse.problem import FLOOR, tolerated


def rescue(c: Chunk, tol: float) -> None:
    """Solve again each instance that has no L1 term and was stopped by rounding."""
    for i in np.flatnonzero(c.status == Status.PRECISION_LIMIT):
        X, y, weights, l1, l2, factors = (
            block[i * len(block) // c.count]
            for block in (c.X, c.y, c.weights, c.l1, c.l2, c.penalty_factor)
        )
        if l1 and (factors.any() or not factors.size):
            continue
        weights = weights if weights.size else np.ones(c.n)
        X, y, weights = (a[weights > 0] for a in (X, y, weights))
        fit = ridge(
            X, y, l2, intercept=c.intercept_wanted, standardize=c.standardize, weights=weights
        )
        # QR is backward stable, so the fit is off by rounding errors in the sizes of its terms.
        root, coef = np.sqrt(weights), fit.coef.astype(float)
        error = 8 * np.finfo(c.dtype).eps * norm(root * (abs(X) @ abs(coef) + abs(fit.intercept)))
        objective = 0.5 * norm(root * (y - X @ coef - fit.intercept)) ** 2
        squares = norm(root * (y - c.intercept_wanted * np.average(y, weights=weights))) ** 2
        if error**2 < c.gap[i] * objective + FLOOR * squares:
            c.coef[i], c.intercept[i] = fit.coef, fit.intercept
            c.gap[i] = error**2 / max(objective, error**2) if error else 0
            if error**2 <= tolerated.py_func(objective, squares, tol):
                c.status[i] = Status.CONVERGED
