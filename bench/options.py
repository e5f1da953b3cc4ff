"""What an intercept, scales and weights add to the time of tiny problems."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

import fastreg as fr

from .rows import OURS, Row, regression

SECTION = "The cost of options"
#: An option may take 1.5 times as long as the plain call.
TARGET = 1 / 1.5


def option_row(solve, option, count, n=32, p=8):
    def make():
        (X, y), rng = regression(count, n, p), np.random.default_rng(1)
        if solve.func is fr.glm:
            X, y = X * n**0.5, 1.0 * (y * n**0.5 > 2 * rng.logistic(size=y.shape))
        return X, y, rng.uniform(0.5, 2, y.shape)

    def options(weights):
        return {"weights": weights} if option == "weights" else {"intercept": True, option: True}

    def check(data, coef, contender):
        """As for one instance alone, on which the tests dwell."""
        X, y, weights = (array[-1] for array in data)
        alone = solve(X, y, **options(weights) if contender == OURS else {})
        assert_allclose(coef[-1], alone.coef, 1e-6, 1e-9)

    contenders = {
        OURS: lambda data: lambda: solve(*data[:2], **options(data[2]), threads=1).coef,
        "its plain call": lambda data: lambda: solve(*data[:2], threads=1).coef,
    }
    name = f"{solve.func.__name__}, {n}×{p}, {option}"
    return Row(SECTION, name, make, contenders, check, TARGET, count)


def ols_against_ridge(count, n, p):
    def check(data, coef, contender):
        expected = np.linalg.lstsq(data[0][-1], data[1][-1])[0]
        assert_allclose(coef[-1], expected, atol=1e-12 if contender == OURS else 1e-4)

    contenders = {
        OURS: lambda data: lambda: fr.ols(*data, threads=1).coef,
        "ridge": lambda data: lambda: fr.ridge(*data, 1e-6, threads=1).coef,
    }
    make = partial(regression, count, n, p)
    return Row(SECTION, f"ols, {n}×{p}, against ridge", make, contenders, check, TARGET, count)


_UNSCALED, _ALL = ("intercept", "weights"), ("intercept", "standardize", "weights")
_CALLS = [
    (partial(fr.ols), _UNSCALED, 50_000),
    (partial(fr.ridge, l2=0.1), _ALL, 50_000),
    (partial(fr.lasso, l1=0.05), _ALL, 50_000),
    (partial(fr.ridge_cv), _ALL, 5000),
    (partial(fr.glm, loss="logistic", l2=0.1), _ALL, 10_000),
    (partial(fr.omp, sizes=3), _UNSCALED, 20_000),
    (partial(fr.best_subset, sizes=3), _UNSCALED, 5000),
]
ROWS = [
    *(option_row(solve, option, count) for solve, options, count in _CALLS for option in options),
    option_row(partial(fr.ridge, l2=0.1), "standardize", 50_000, 19, 5),
    option_row(partial(fr.lasso, l1=0.05), "weights", 50_000, 19, 5),
    ols_against_ridge(20_000, 40, 17),
]
