"""One X with each instance's own weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg._solvers.least_squares import reweighted

COUNT, N = 131, 45


def by_lstsq(X, y, weights, l2, intercept):
    """Coefficients, and last the intercept."""
    X, y, weights = X[weights > 0].astype(float), y[weights > 0], weights[weights > 0]
    means = [np.average(a, 0, weights.astype(float)) * intercept for a in (X, y)]
    A = np.r_[np.sqrt(weights, dtype=float)[:, None] * (X - means[0]), l2**0.5 * np.eye(X.shape[1])]
    b = np.r_[np.sqrt(weights, dtype=float) * (y - means[1]), np.zeros(X.shape[1])]
    coef = np.linalg.lstsq(A, b)[0]
    return np.r_[coef, means[1] - means[0] @ coef]


@pytest.fixture
def shared(monkeypatch):
    """For each chunk that shares a QR, the instances that it has solved so."""
    counts, solve = [], reweighted.solve_reweighted

    def counting(*arguments):
        left = solve(*arguments)
        counts.append(np.count_nonzero(arguments[-2] == 0))
        return left

    monkeypatch.setattr(reweighted, "solve_reweighted", counting)
    return counts


def weightings(kind, rng):
    if kind == "gaps":
        return rng.random((COUNT, N)) > 0.2
    return rng.poisson(1, (COUNT, N)) if kind == "bootstrap" else rng.lognormal(0, 2, (COUNT, N))


@pytest.mark.parametrize("kind", ["gaps", "bootstrap", "uneven"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("penalised", [False, True])
def test_it_agrees_with_a_fit_to_each_weighting(rng, kind, intercept, penalised, shared):
    time = np.linspace(20, 24, N)
    X, weights = np.c_[time, time**2, np.sin(6 * time), rng.random(N)], weightings(kind, rng)
    y = np.where(weights > 0, 50 + rng.standard_normal((COUNT, N)), np.nan)
    l2 = rng.uniform(0, 5, COUNT) * penalised
    fit = fr.ridge(X, y, l2, weights=weights, intercept=intercept)
    expected = [by_lstsq(X, *own, intercept) for own in zip(y, weights, l2, strict=True)]
    assert_allclose(np.c_[fit.coef, fit.intercept], expected, rtol=1e-8, atol=1e-9)
    assert sum(shared) > COUNT / 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gaps_that_empty_a_column_lower_the_rank(rng, dtype, shared):
    X = np.c_[rng.standard_normal((N, 2)), np.arange(N) < 2].astype(dtype)
    y, weights = rng.standard_normal(N).astype(dtype), rng.random((COUNT, N)) > 0.3
    fit = fr.ols(X, y, weights=weights, intercept=True)
    assert_array_equal(fit.rank, 2 + weights[:, :2].any(axis=1))
    assert 0 < sum(shared) < COUNT
    expected = [by_lstsq(X, y, own, 0, True) for own in weights]
    assert_allclose(np.c_[fit.coef, fit.intercept], expected, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("entry", [1.0, 1e30, np.nan])
def test_a_row_or_a_target_spoils_only_the_instances_that_have_it(rng, entry):
    X, y = rng.standard_normal((N, 3)), rng.standard_normal((COUNT, N))
    weights = np.ones((COUNT, N))
    X[0, 0], y[0, 1], weights[1], weights[2:, 0] = entry, np.inf, 0, 0
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        fit = fr.ols(X, y, weights=weights)
    assert np.flatnonzero(fit.status).tolist() == [0, 1] and np.isnan(fit.coef[:2]).all()
    assert_allclose(fit.coef[2:], np.linalg.lstsq(X[1:], y[2:, 1:].T)[0].T, atol=1e-13)
