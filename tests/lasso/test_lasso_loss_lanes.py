"""Batches of small L1 fits with other losses, which take Newton steps in vector lanes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from bench.soak_losses import Form, draw, faults_of
from fastreg._solvers.lasso.routes import PATHS

from .test_lasso_losses import HUBER, problem, quietly

COUNT, N, P = 21, 50, 7
each_loss = pytest.mark.parametrize("loss", ["logistic", "poisson", HUBER], ids=str)


def batch(rng, loss):
    return map(np.array, zip(*(problem(rng, loss, N, P) for _ in range(COUNT)), strict=True))


def alone(*arguments, **options):
    with PATHS.forcing("gram"):
        return fr.lasso(*arguments, **options)


@settings(max_examples=300)
@given(st.integers(0, 10**6))
def test_converged_means_optimal_and_the_gap_is_true(number):
    arguments = draw(2, number, dtypes=[float])
    with PATHS.forcing("newton"):
        assert not faults_of(arguments, quietly(fr.lasso, **arguments))


@each_loss
@pytest.mark.parametrize("option", ["intercept", "standardize", "positive", "all", "none"])
def test_they_match_fits_solved_alone(rng, loss, option):
    X, y = batch(rng, loss)
    options = {name: option in (name, "all") for name in ("intercept", "standardize", "positive")}
    options |= {"loss": loss, "l2": rng.choice([0, 3], COUNT)}
    if option == "all":
        X = np.asfortranarray(X[0] * np.geomspace(0.01, 100, P) + 5)
        options |= {"weights": rng.integers(0, 4, (COUNT, N)), "offset": rng.random(N)}
        options["penalty_factor"] = np.r_[np.inf, rng.uniform(0.5, 2, P - 1)]
    l1 = rng.choice([0.03, 0.3, 2], COUNT) * fr.l1_max(X, y, **options)
    fit, expected = fr.lasso(X, y, l1, **options), alone(X, y, l1, tol=1e-12, **options)
    assert (fit.gap != alone(X, y, l1, **options).gap).mean() > 0.3 and (fit.gap <= 1e-8).all()
    assert_array_equal(fit.coef == 0, expected.coef == 0)
    assert_allclose(fit.predict(X, link=True), expected.predict(X, link=True), atol=1e-6)


@each_loss
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_loose_gap_bounds_the_excess(rng, loss, dtype):
    X, y = (a.astype(dtype) for a in batch(rng, loss))
    options = {"loss": loss, "intercept": True}
    fit, best = fr.lasso(X, y, 2, tol=0.3, **options), alone(X, y, 2, **options)
    forms = [Form(*data, l1=2, **options) for data in zip(X, y, strict=True)]
    found, least = (
        np.array([form.objective(form.point(f[i])) for i, form in enumerate(forms)])
        for f in (fit, best)
    )
    assert (found - least <= fit.gap * found).all() and 1e-4 < fit.gap.max() <= 0.3


def test_one_bad_instance_changes_no_other(rng):
    X, y = batch(rng, HUBER)
    options = {"loss": HUBER, "intercept": True, "offset": np.zeros_like(y)}
    clean = fr.lasso(X, y, 2, **options)
    X[1, 3, 2], y[3, 0], options["offset"][5, 9] = np.nan, np.inf, -np.inf
    X[7] *= 1e-90
    fit, rest = quietly(fr.lasso, X, y, 2, **options), np.delete(range(COUNT), [1, 3, 5, 7])
    assert (fit.status[[1, 3, 5]] == fr.Status.NOT_FINITE).all() and not fit.coef[7].any()
    for field in "coef", "intercept", "gap", "n_iter":
        assert_array_equal(getattr(fit, field)[rest], getattr(clean, field)[rest])


def test_separable_classes_without_a_penalty_are_left_to_the_general_solver(rng):
    X = rng.standard_normal((COUNT, N, P))
    fit = quietly(fr.lasso, X, X[..., 0] > 0, np.arange(COUNT) % 2, loss="logistic")
    assert (fit.status[::2] == fr.Status.NO_SOLUTION).all() and fit.converged[1::2].all()
