"""`ridge` on a sparse X, against the same X held dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastreg as fr

from .problems import problem, some_weights


@pytest.mark.parametrize("shape", [(60, 12), (20, 50)])
@pytest.mark.parametrize("l2", [0, 1e-5, 0.5, 1e9])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_ridge(shape, l2, intercept, standardize):
    X, y = problem(*shape, targets=(11,))
    X[:, 5] = X[:, 4] - X[:, 6]
    support = np.random.default_rng(0).random((11, shape[1])) < 0.7
    extras = {}, {"weights": some_weights(shape[0])}, {"weights": some_weights(y.shape)}
    for extra in *extras, {"support": support}:
        options = {"intercept": intercept, "standardize": standardize, **extra}
        fit, dense = (fr.ridge(A, y, l2, **options) for A in (csr_array(X), X))
        assert_allclose(fit.coef, dense.coef, atol=1e-9 * abs(dense.coef).max())
        assert_allclose(fit.intercept, dense.intercept, atol=1e-7)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_ridge_at_any_scale(scale):
    X, y = problem()
    fit = fr.ridge(csr_array(scale * X), y / scale, scale**2, intercept=True)
    assert_allclose(fit.coef * scale**2, fr.ridge(X, y, 1, intercept=True).coef, atol=1e-11)


def test_ridge_on_raw_columns():
    X, y = problem(200, 30)
    X = X * np.geomspace(1e-4, 1e5, 30) + 1e9 * (np.arange(30) == 20)
    for l2 in 0, 1:
        fit, dense = (fr.ridge(A, y, l2, intercept=True) for A in (csr_array(X), X))
        assert_allclose(fit.coef, dense.coef, rtol=1e-7)


def test_a_bad_target_spoils_no_other():
    X, y = problem(targets=(5,))
    y[2, 7] = np.nan
    with pytest.warns(fr.SolverWarning, match="y holds NaN"):
        fit = fr.ridge(csr_array(X), y, 1)
    assert_array_equal(fit.converged, np.arange(5) != 2)
    assert_allclose(fit.coef[3], fr.ridge(X, y[3], 1).coef, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(300, 150), (100, 200)])
@pytest.mark.parametrize("intercept", [False, True])
def test_least_norm_whatever_the_units(seed, shape, intercept):
    X, y = problem(*shape, density=0.1, seed=seed)
    X *= 10 ** np.random.default_rng(seed).uniform(-3, 3, shape[1])
    X[:, 5] = 30 * X[:, 4]
    fit, dense = (fr.ridge(A, y, 0, intercept=intercept) for A in (csr_array(X), X))
    assert_allclose(fit.coef, dense.coef, atol=1e-5 * abs(dense.coef).max())


def test_steps_that_cannot_be_redone_say_so(monkeypatch):
    monkeypatch.setattr("fastreg._solvers.sparse._LARGEST_BASIS", 0)
    X, y = problem(300, 150, density=0.1)
    with pytest.warns(fr.SolverWarning, match="raise l2"):
        fr.ridge(csr_array(X * np.geomspace(1e-5, 1e5, 150)), y, 0)
