"""MCP and SCAD in the lasso family."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from bench.soak_losses import Form
from fastreg import kernels
from fastreg.penalties import MCP, SCAD

from ..optimality import plain_form, violation


def slope_and_value(penalty, w, l1, squares):
    """Zhang (2010), and Fan and Li (2001), for columns of these squared lengths."""
    t, gamma = abs(w) * squares, penalty.gamma
    capped = np.minimum(t, gamma * l1)
    if isinstance(penalty, MCP):
        return (l1 - t / gamma).clip(0), (l1 * capped - capped**2 / (2 * gamma)) / squares
    bent = (2 * gamma * l1 * capped - capped**2 - l1**2) / (2 * (gamma - 1))
    slope = np.where(t <= l1, l1, (gamma * l1 - t).clip(0) / (gamma - 1))
    return slope, np.where(t <= l1, l1 * t, bent) / squares


def test_orthogonal_columns_of_any_length_get_the_textbook_thresholds(rng):
    lengths, z = rng.permutation(np.geomspace(0.1, 10, 41)), np.linspace(-5, 5, 41)
    X = np.linalg.qr(rng.standard_normal((50, 41))).Q * lengths
    y, soft = X @ (z / lengths**2), np.sign(z) * (abs(z) - 1).clip(0)
    scad = np.where(abs(z) <= 2, soft, (2.7 * z - 3.7 * np.sign(z)) / 1.7)
    for penalty, inner in (MCP(), 1.5 * soft), (SCAD(), scad):
        expected = np.where(abs(z) <= penalty.gamma, inner, z)
        found = fr.lasso(X, y, 1, penalty=penalty).coef * lengths**2
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("kind", [MCP, SCAD])
def test_a_large_gamma_gives_the_lasso(rng, kind):
    X, y = rng.standard_normal((30, 8)), rng.standard_normal(30)
    assert_allclose(fr.lasso(X, y, 2, penalty=kind(1e12)).coef, fr.lasso(X, y, 2).coef, atol=1e-9)


@given(
    st.integers(0, 2**32), st.sampled_from([MCP(), MCP(1.2), SCAD()]), st.sampled_from([6, 40, 120])
)
def test_a_fit_is_stationary_and_no_worse_than_its_start(seed, penalty, p):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((50, p)) + rng.standard_normal((50, 1))) * 10 ** rng.uniform(-1, 1, p)
    y, factors = X[:, :3].sum(1) + rng.standard_normal(50), rng.choice([0, 1, 1, 1, 1, 2], p)
    design = {
        "intercept": seed % 2,
        "standardize": seed % 3 == 0,
        "weights": rng.integers(1, 3, 50),
    }
    options = {**design, "positive": seed % 5 == 0, "l2": rng.choice([0, 1])}
    l1s = fr.l1_max(X, y, penalty_factor=factors, **options) * np.array([0.5, 0.2, 0.05])
    path = fr.lasso_path(X, y, l1s, penalty=penalty, penalty_factor=factors, **options).coef
    starts = fr.lasso(X, y, l1s[0], penalty_factor=factors, **options).coef, *path[:-1]
    A, b, scale = plain_form(X, y, **design)

    def slopes_and_objective(w, l1):
        slopes, values = slope_and_value(penalty, w, l1 * factors * scale, (A * A).sum(0))
        smooth = np.sum((b - A @ w) ** 2) + options["l2"] * np.sum((scale * w) ** 2)
        return slopes / scale, smooth / 2 + values.sum()

    for l1, w, start in zip(l1s, path, starts, strict=True):
        slopes, objective = slopes_and_objective(w, l1)
        assert violation(X, y, 1, w, penalty_factor=slopes, **options) < 1e-6
        assert objective <= slopes_and_objective(start, l1)[1] * (1 + 1e-9)


@pytest.mark.parametrize("p", [10, 90])
def test_with_the_logistic_loss(rng, p):
    X, options = rng.standard_normal((400, p)), {"loss": "logistic", "intercept": True}
    y = 1.0 * (X[:, :3].sum(1) > rng.logistic(size=400))
    fit = fr.lasso_cv(X, y, n_l1s=20, penalty=MCP(), **options)
    slopes, _ = slope_and_value(MCP(), fit.coef, fit.l1, 400 * X.var(0))
    form = Form(X, y, l1=1, penalty_factor=slopes, **options)
    assert form.violation(form.point(fit)) < 1e-6
    assert_allclose(fit.coef[:3], 1, atol=0.6)


def test_choices_are_sparser_and_less_shrunk_than_the_lassos(rng):
    X = rng.standard_normal((100, 80))
    y = X[:, :3].sum(1) + 0.5 * rng.standard_normal((20, 100))
    plain, concave = (fr.lasso_cv(X, y, penalty=penalty).coef for penalty in (None, MCP()))
    assert np.count_nonzero(concave) < np.count_nonzero(plain) / 1.5
    assert abs(concave[:, :3].mean() - 1) < 0.04 < 1 - plain[:, :3].mean()
    frequency = fr.stability_selection(X, y[0], [35], penalty=MCP()).frequency[0]
    assert frequency[:3].min() > 0.9 > 0.3 > frequency[3:].max()
    assert_array_equal(fr.l1_max(X, y, penalty=MCP()), fr.l1_max(X, y, threads=1))


def test_max_iter_bounds_all_the_solves(rng):
    X, y = rng.standard_normal((30, 8)), rng.standard_normal(30)
    budget = fr.lasso(X, y, 2).n_iter + 1
    with pytest.warns(fr.SolverWarning, match="MAX_ITER"):
        assert fr.lasso(X, y, 2, penalty=MCP(), max_iter=budget).n_iter == budget


def test_the_kernel(rng):
    X, y, coef = rng.standard_normal((30, 8)), rng.standard_normal(30), np.zeros(8)
    status, _, _ = kernels.lasso(X, y, 2.0, coef, kernels.lasso_workspace(30, 8), penalty=MCP())
    assert status == fr.Status.CONVERGED
    assert_allclose(coef, fr.lasso(X, y, 2, penalty=MCP()).coef)


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (fr.penalties.Custom(njit(lambda w, t: None)), "does not take penalties.Custom"),
        ("mcp", "penalty must be"),
    ],
)
def test_other_penalties_are_refused_by_name(penalty, message):
    with pytest.raises(ValueError, match=message):
        fr.lasso(np.eye(3), np.ones(3), 1, penalty=penalty)
