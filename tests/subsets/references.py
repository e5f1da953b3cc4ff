"""Plain versions of each method, and awkward problems to try them on."""

from itertools import combinations

import numpy as np
from hypothesis import strategies as st

KINDS = "plain", "correlated", "units", "duplicated", "constant", "nearly dependent", "low rank"


def problem(kind, n, p, rng, noise=0.5):
    X = rng.standard_normal((n, p))
    if kind == "correlated":
        X = 0.1 * X + rng.standard_normal((n, 1))
    elif kind == "duplicated":
        X[:, -1], X[:, p // 2] = -3 * X[:, 0], X[:, 0] + X[:, p // 3]
    elif kind == "constant":
        X[:, 0], X[:, -1] = 2.5, 0
    elif kind == "nearly dependent":
        X[:, -1] = X[:, 0] + 1e-7 * X[:, -1]
        X[:, p // 2] = X[:, p // 3] + 1e-8 * X[:, p // 2]
    elif kind == "low rank":
        X = X[:, : 1 + p // 3] @ rng.standard_normal((1 + p // 3, p))
    y = X[:, : 1 + p // 3].sum(axis=1) + noise * rng.standard_normal(n)
    return X * (10 ** rng.uniform(-6, 6, p) if kind == "units" else 1), y


@st.composite
def problems(draw, most_columns):
    """X, y, and the options `intercept` and `weights`."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, p = draw(st.sampled_from([3, 7, 25, 60])), draw(st.integers(1, most_columns))
    X, y = problem(draw(st.sampled_from(KINDS)), n, p, rng)
    weights = np.r_[1, 2, rng.integers(0, 4, n - 2)] if draw(st.booleans()) else None
    return X, y, {"intercept": draw(st.booleans()), "weights": weights}


def unit_form(X, y, intercept=False, weights=None):
    """The same problem with unit or zero columns, and with no intercept or weights."""
    weights = np.ones(len(y)) if weights is None else weights
    data = np.c_[X, y]
    if intercept:
        data = data - data[0]
        data = data - np.average(data, axis=0, weights=weights)
    data = data * np.sqrt(weights)[:, None]
    norms = np.linalg.norm(data[:, :-1], axis=0)
    return data[:, :-1] / np.where(norms > 0, norms, 1), data[:, -1]


def residual(A, b, columns):
    U, s, _ = np.linalg.svd(A[:, list(columns)], full_matrices=False)
    U = U[:, s > 1e-12]
    return b - U @ (b @ U)


def rss_of(A, b, columns):
    return np.sum(residual(A, b, columns) ** 2)


def least_rss(A, b):
    """For each size from 0, by trying every subset."""
    p = A.shape[1]
    return np.array([min(rss_of(A, b, s) for s in combinations(range(p), k)) for k in range(p + 1)])


def true_rss(fit, X, y, intercept=False, weights=None):
    return (y - fit.predict(X)) ** 2 @ (np.ones(len(y)) if weights is None else weights)
