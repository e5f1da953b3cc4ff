import warnings
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastreg import (
    SolverWarning,
    gd_filter,
    gd_risk,
    gradient_descent,
    ridge,
    ridge_filter,
    ridge_risk,
)
from fastreg._solvers.filters import RISKS


@pytest.mark.parametrize(("n", "p"), [(12, 5), (5, 12)])
@pytest.mark.parametrize("target", ["coef", "prediction"])
def test_against_monte_carlo(rng, n, p, target):
    X, w = rng.standard_normal((n, p)), rng.standard_normal(p)
    _, s, v = np.linalg.svd(X)
    model = np.pad(s, (0, p - len(s))), v @ w, 0.7
    y = X @ w + 0.7 * rng.standard_normal((40_000, n))
    steps, l2s, descent = [0, 3, 30, 3000], [0, 0.5, 20], {"step_size": 0.01, "l2": 0.2}
    for risk, fits in (
        (
            gd_risk(*model, steps, target=target, **descent),
            gradient_descent(X, y, steps, **descent),
        ),
        (ridge_risk(*model, l2s, target=target), ridge(X, y[:, None], l2s).coef),
    ):
        errors = fits - w if target == "coef" else (fits - w) @ X.T
        assert_allclose(risk.bias2, (errors.mean(axis=0) ** 2).sum(axis=-1), rtol=0.02, atol=1e-3)
        assert_allclose(risk.variance, errors.var(axis=0).sum(axis=-1), rtol=0.02, atol=1e-12)
        assert_allclose(risk.total, (errors**2).sum(axis=-1).mean(axis=0), rtol=0.02)


@pytest.mark.parametrize("target", ["coef", "prediction"])
@pytest.mark.parametrize("step_size", [1e-2, 1e-3])
def test_descent_is_never_much_worse_than_ridge(rng, target, step_size):
    """Ali, Kolter and Tibshirani (2019) prove 1.6862 as the step tends to 0.

    Pure variance comes closest, and a finite step then adds 0.6·step_size·s².
    """
    s = np.sort(10.0 ** rng.uniform(-3, 0, (500, 4)))
    signal = rng.standard_normal(s.shape) * 10.0 ** rng.uniform(-3, 3, (500, 1))
    steps = np.round(np.geomspace(1, 1e10, 200))
    descent = gd_risk(s, signal, 1, steps, step_size=step_size, target=target)
    ratio = descent.total / ridge_risk(s, signal, 1, 1 / (step_size * steps), target=target).total
    assert round(ratio.max(), 2) == 1.69
    assert ratio.max() <= 1.6862 + 0.6 * step_size


@given(st.integers(1, 40), st.integers(1, 40))
def test_risk_follows_from_the_filters(r, K):
    rng = np.random.default_rng(r * K)
    s, signal, path = rng.random((3, r)), rng.standard_normal(r), rng.integers(0, 50, K)
    for risk, z in (
        (
            gd_risk(s, signal, 2, path, step_size=1.5, l2=0.1),
            gd_filter(s, path, step_size=1.5, l2=0.1),
        ),
        (ridge_risk(s, signal, 2, path), ridge_filter(s[:, None], path)),
    ):
        assert_allclose(risk.bias2, (((1 - s[:, None] * z) * signal) ** 2).sum(axis=-1), atol=1e-14)
        assert_allclose(risk.variance, 4 * (z**2).sum(axis=-1))


def test_tiny_bias_is_not_lost_to_cancellation():
    assert_allclose(gd_risk([1], [1], 0, 100, step_size=0.5).bias2, 0.5**200)
    assert_allclose(ridge_risk([1], [1], 0, 1e-30).bias2, 1e-60)


def test_divergence_and_nan():
    with pytest.warns(SolverWarning, match=r"NOT_FINITE.*DIVERGED.*step_size is 0\.5"):
        risk = gd_risk([[2], [np.nan]], [1], 0, 3, step_size=1)
    assert_allclose(risk.total, [3**6, np.nan])


@given(st.integers(1, 20), st.integers(1, 9), st.integers(1, 9), st.booleans())
def test_instances_side_by_side_have_their_own_risks(count, r, K, prediction):
    """With zeros, a gap, and steps that diverge."""
    rng = np.random.default_rng(count * r * K)
    s, signal = rng.random((count, r)) * (rng.random((count, r)) < 0.8), rng.random((count, r))
    signal[rng.integers(count), rng.integers(r)] = rng.choice([1, np.inf, np.nan])
    model = s, signal, rng.random(count), rng.integers(0, 50, K)
    target = "prediction" if prediction else "coef"
    descent = {"step_size": rng.uniform(0.1, 3, count), "l2": rng.integers(0, 2, count) / 10}
    found = []
    for name in RISKS.routes:
        with RISKS.forcing(name), warnings.catch_warnings(action="ignore", category=SolverWarning):
            risks = gd_risk(*model, target=target, **descent), ridge_risk(*model, target=target)
        found.append([getattr(risk, field.name) for risk in risks for field in fields(risk)])
    for together, alone in zip(*found, strict=True):
        assert_allclose(together, alone, rtol=1e-12)
