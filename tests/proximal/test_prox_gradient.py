import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import fastreg as fr
from bench.textbook import slope_of, textbook
from fastreg import Status
from fastreg.kernels import prox_gradient


@njit
def logistic_gradient(w, out, X, y):
    out[:] = X.T @ (1 / (1 + np.exp(-(X @ w))) - y)


@pytest.fixture(scope="module")
def data():
    X, y = load_breast_cancer(return_X_y=True)
    return (X - X.mean(0)) / X.std(0), y.astype(float)


def solve(data, l1, steps, share=1.0, **options):
    w, L = np.zeros(30), share * fr.lipschitz(data[0]) / 4
    return prox_gradient(logistic_gradient, data, w, l1, L, steps, **options), w


def test_l1_logistic_regression_matches_scikit_learn(data):
    peer = LogisticRegression(
        C=1 / 5, l1_ratio=1, solver="liblinear", fit_intercept=False, tol=1e-10, max_iter=10**4
    ).fit(*data)
    for options in {"steps": 30_000}, {"steps": 10**9, "tol": 1e-9}:
        status, w = solve(data, 5.0, accelerate=True, **options)
        assert status == Status.CONVERGED
        assert_allclose(w, peer.coef_[0], atol=1e-4)
        assert_array_equal(w == 0, peer.coef_[0] == 0)


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("positive", [False, True])
def test_a_penalty_for_each_coefficient(data, accelerate, positive):
    l1, (X, y) = np.arange(30.0), data
    status, w = solve((X, 1 - y), l1, 60, accelerate=accelerate, positive=positive)
    options = {"accelerate": accelerate, "bounds": (0 if positive else -np.inf, np.inf)}
    expected = textbook(
        X, 1 - y, l1, [60], 4 / fr.lipschitz(X), slope=slope_of("logistic"), **options
    )
    assert status == Status.CONVERGED
    assert_allclose(w, expected[0], atol=1e-12)


def test_statuses(data):
    assert solve(data, 5.0, accelerate=True, steps=10, tol=1e-9)[0] == Status.MAX_ITER
    assert solve(data, np.ones(29), 10, accelerate=True, positive=True)[0] == Status.BAD_SHAPE
    status, w = solve(data, -np.ones(30), 10, accelerate=True, positive=True)
    assert status == Status.NOT_FINITE and np.isnan(w).all()


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("share", [1e-3, 0.1])
def test_a_lipschitz_constant_that_the_gradients_disprove(data, accelerate, share):
    assert solve(data, 5.0, 500, share, accelerate=accelerate)[0] == Status.DIVERGED
