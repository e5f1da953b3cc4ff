"""The lasso at the edge of what rounding allows."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg as fr

from ..exact import exact_ridge, rational, solve_exactly
from ..optimality import objective


@pytest.mark.filterwarnings("ignore::fastreg.SolverWarning")
@pytest.mark.parametrize("digits", range(1, 14))
@pytest.mark.parametrize(("l1", "reach"), [(0, 9), (1e-30, 6)])
def test_ill_conditioning_is_solved_or_reported(rng, digits, l1, reach):
    U, _, Vt = np.linalg.svd(rng.standard_normal((50, 4)), full_matrices=False)
    X, y = U * np.geomspace(1, 10.0**-digits, 4) @ Vt, rng.standard_normal(50)
    fit = fr.lasso(X, y, l1)
    reached, best = objective(X, y, 0, fit.coef), 0.5 * np.sum((y - U @ (U.T @ y)) ** 2)
    assert fit.converged or (digits > reach and fit.status == fr.Status.PRECISION_LIMIT)
    assert reached - best <= (fit.gap + 1e-15 * 10**digits) * reached


def test_large_offsets_without_an_intercept_converge(rng):
    X, y = rng.standard_normal((200, 12, 3)) + 3e5, rng.standard_normal((200, 12))
    assert_allclose(fr.lasso(X, y, 1e-30).coef, fr.ols(X, y).coef, atol=1e-6)


def test_float32_data_of_low_rank_converges(rng):
    X = (0.3 * rng.standard_normal((50, 30, 3)) @ rng.standard_normal((3, 8))).astype(np.float32)
    y = rng.standard_normal((50, 30)).astype(np.float32)
    fit = fr.lasso(X, y, 1, penalty_factor=[0] * 6 + [1] * 2)
    assert_allclose(fit.predict(X), fr.ols(X, y).predict(X), atol=1e-3)


def test_float32_dummy_columns_at_a_tiny_penalty(rng):
    dummies = np.eye(7)[rng.integers(0, 7, (200, 24))]
    X, y = (dummies * 2.0 ** np.arange(7) + 200).astype(np.float32), rng.standard_normal((200, 24))
    l1 = 1e-8 * fr.l1_max(X, y, intercept=True)
    fit = fr.lasso(X, y.astype(np.float32), l1, intercept=True)
    assert_allclose(fit.predict(X), fr.ols(X, y, intercept=True).predict(X), atol=1e-3)


@pytest.mark.parametrize("digits", [5, 8, 10])
def test_ill_conditioned_free_columns_beside_penalised_ones(rng, digits):
    """The penalised columns are priced out, so rational least squares is the reference."""
    free = rng.standard_normal((30, 4)) * np.logspace(0, -digits, 4) @ rng.standard_normal((4, 4))
    X, y = np.c_[free, rng.standard_normal((30, 3))], rng.standard_normal(30)
    options = {"penalty_factor": [0] * 4 + [1] * 3, "intercept": True}
    coef, intercept, _ = exact_ridge(free, y, intercept=True)
    residual = y - free @ coef - intercept
    top = fr.l1_max(X, y, **options)
    assert top == pytest.approx(abs(residual @ X[:, 4:]).max(), rel=1e-3)
    path = fr.lasso_path(X, y, [1.01 * top, 0.5 * top], **options)
    assert path.converged.all() and not path.coef[0, 4:].any() and path.coef[1, 4:].any()
    assert_allclose(y - path.predict(X)[0], residual, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("degree", [2, 3, 4, 5, 6])
def test_powers_of_raw_years_get_a_true_gap(rng, dtype, degree):
    years = np.linspace(1990, 2020, 60)
    X = np.vander(years, degree + 1)[:, :-1].astype(dtype)
    y = (np.sin(years / 3) + 0.1 * rng.standard_normal(60)).astype(dtype)
    with warnings.catch_warnings(action="ignore", category=fr.SolverWarning):
        fit = fr.lasso(X, y, 0, intercept=True)
    A, b = rational(np.c_[X, np.ones(60)]), rational(y)
    ours = ((b - A @ rational(np.r_[fit.coef, fit.intercept])) ** 2).sum()
    least = ((b - A @ solve_exactly(A.T @ A, A.T @ b)[0]) ** 2).sum()
    assert float(1 - least / ours) <= fit.gap
    assert fit.gap < 1e-3 or not fit.converged


def test_the_gap_allows_for_a_rounded_intercept(rng):
    X = rng.standard_normal((200, 3), np.float32)
    y = 1e5 + X[:, 0] + 0.1 * rng.standard_normal(200, np.float32)
    fits = [fr.lasso(X.astype(kind), y, 0.1, intercept=True) for kind in (np.float32, float)]
    ours, least = (
        np.sum((y - X @ f.coef.astype(float) - f.intercept) ** 2) / 2 + 0.1 * abs(f.coef).sum()
        for f in fits
    )
    assert fits[0].converged and 1e-6 < 1 - least / ours <= fits[0].gap


def test_a_default_grid_starts_at_a_rescued_l1_max(rng):
    X = rng.standard_normal((40, 6))
    X[:, 1] = X[:, 0] + 1e-8 * (X[:, 2] + 0.3 * X[:, 1])
    y, free = X[:, 2] + rng.standard_normal(40), {"penalty_factor": [0, 0, 1, 1, 1, 1]}
    path = fr.lasso_path(X, y, n_l1s=5, **free)
    assert path.l1s[0] == pytest.approx(fr.l1_max(X, y, **free))
    assert path.coef[1, 2:].any()
