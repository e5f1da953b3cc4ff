"""Ridge and least squares in rational arithmetic: no rounding, and no shared code."""

from fractions import Fraction

import numpy as np

rational = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def solve_exactly(A, b):
    """One solution of a consistent system, and the rank."""
    M, pivots = np.column_stack([A, b]), []
    for j in range(A.shape[1]):
        k = len(pivots)
        if found := [i for i in range(k, len(M)) if M[i, j]]:
            M[[k, found[0]]] = M[[found[0], k]]
            pivot_row = M[k] / M[k, j]
            M = M - np.outer(M[:, j], pivot_row)
            M[k] = pivot_row
            pivots.append(j)
    x = rational(np.zeros(A.shape[1]))
    x[pivots] = M[: len(pivots), -1]
    return x, len(pivots)


def exact_ridge(X, y, l2=0.0, *, intercept=False, standardize=False, weights=None):
    """(coef, intercept, rank); the shortest solution if there are several."""
    weights = np.ones(len(X)) if weights is None else weights
    X, y, weights = (rational(a[weights > 0]) for a in (X, y, weights))
    means, y_mean = (intercept * (weights @ a) / weights.sum() for a in (X, y))
    X, y = X - means, y - y_mean
    G, b = X.T * weights @ X, X.T * weights @ y
    penalty = np.diag(G) / weights.sum() if standardize else rational(np.ones(len(G)))
    if l2:
        coef, rank = solve_exactly(G + np.diag(Fraction(l2) * penalty), b)
    else:  # the shortest solution is G·z, in the metric of the penalty
        span = (G / np.where(penalty == 0, 1, penalty)).T
        z, rank = solve_exactly(G @ span, b)
        coef = span @ z
    return coef.astype(float), float(y_mean - means @ coef), rank
