"""Optimality conditions of the lasso, written independently of the package."""

import numpy as np


def plain_form(X, y, weights=None, intercept=False, standardize=False):
    """The design, target and column scales of the equivalent problem without options."""
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    X, y, weights = (np.asarray(a, float)[weights > 0] for a in (X, y, weights))
    if intercept:
        X, y = (a - a[0] - np.average(a - a[0], 0, weights) for a in (X, y))
    X, y = np.sqrt(weights)[:, None] * X, np.sqrt(weights) * y
    return X, y, np.sqrt((X * X).sum(0) / weights.sum()) if standardize else np.ones(X.shape[1])


def objective(X, y, l1, w, l2=0.0, penalty_factor=1.0, positive=False, **design):
    X, y, scale = plain_form(X, y, **design)
    w = np.asarray(w, float)
    penalty = l1 * np.sum(penalty_factor * scale * abs(w)) + 0.5 * l2 * np.sum((scale * w) ** 2)
    return 0.5 * np.sum((y - X @ w) ** 2) + penalty


def violation(X, y, l1, w, l2=0.0, penalty_factor=1.0, positive=False, **design):
    """The worst breach of the KKT conditions, relative to its column's and the target's length."""
    X, y, scale = plain_form(X, y, **design)
    w = np.asarray(w, float)
    assert not (positive and (w < 0).any())
    pull, limit = X.T @ (y - X @ w) - l2 * scale * (scale * w), l1 * penalty_factor * scale
    breach = np.where(w, abs(pull - limit * np.sign(w)), (pull if positive else abs(pull)) - limit)
    lengths = np.linalg.norm(X, axis=0) * np.linalg.norm(y)
    return np.max(breach / np.where(lengths, lengths, 1), initial=0)
