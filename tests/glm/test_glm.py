import cvxpy as cp
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastreg as fr
from bench.textbook import slope_of
from fastreg import Status, kernels, losses
from fastreg._solvers.glm.routes import ROUTES

from ..terms import SOFT_HUBER


@pytest.fixture(params=ROUTES.routes)
def route(request):
    with ROUTES.forcing(request.param):
        yield


def draw(rng, loss, eta):
    if loss == "logistic":
        return rng.binomial(4, expit(eta)) / 4
    return (
        rng.poisson(np.exp(eta)) * 1.0 if loss == "poisson" else eta + rng.standard_t(3, eta.shape)
    )


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", losses.Huber(1.0)], ids=str)
@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), p=st.integers(1, 12), shared=st.booleans())
def test_the_gradient_vanishes_with_any_options(loss, seed, p, shared):
    rng, n, batch = np.random.default_rng(seed), 60 + seed % 9, 11
    units, intercept, standardize = 10 ** rng.uniform(-3, 3, p), *(rng.random(2) < 0.5)
    X = rng.standard_normal((1 if shared else batch, n, p))
    y, X = draw(rng, loss, 0.5 * X[..., 0] + np.zeros((batch, 1))), (X + intercept) * units
    every = {
        "l2": rng.choice([0, 2], batch),
        "weights": rng.choice([0, 0.5, 1, 3], (batch, n)),
        "offset": rng.normal(0, 0.3, (batch, n)),
        "support": rng.random((batch, p)) < 0.7,
    }
    options = {name: value for name, value in every.items() if rng.random() < 0.5}
    weights = options.get("weights", np.ones((batch, n)))
    mean = np.vecmat(weights, X) / weights.sum(1, keepdims=True) * intercept
    squares = np.vecmat(weights, (X - mean[:, None]) ** 2)
    ridge = np.c_[options.get("l2", 0)] * (squares / np.c_[weights.sum(1)] if standardize else 1)
    for name in ROUTES.routes:
        with ROUTES.forcing(name):
            order = np.asfortranarray if seed % 2 else np.asarray
            fit = fr.glm(order(X), y, loss, intercept=intercept, standardize=standardize, **options)
        scores = weights * slope_of(loss)(
            fit.predict(X, offset=options.get("offset"), link=True), y
        )
        gradient, used = np.vecmat(scores, X) + ridge * fit.coef, options.get("support", True)
        assert_allclose(gradient * used / np.sqrt(squares), 0, atol=1e-6)
        assert_allclose(scores.sum(1) * intercept, 0, atol=1e-6)
        assert not (fit.coef * np.logical_not(used)).any()
        assert intercept or not fit.intercept.any()


def test_huber_on_the_stack_loss_data_matches_a_convex_solver():
    data = sm.datasets.stackloss.load_pandas()
    X, y, w, b = data.exog.to_numpy(), data.endog.to_numpy(), cp.Variable(3), cp.Variable()
    best = cp.Problem(cp.Minimize(cp.sum(cp.huber(X @ w + b - y, 2.0)))).solve(cp.CLARABEL)
    fit = fr.glm(X, y, losses.Huber(2.0), intercept=True)
    assert_allclose(np.r_[fit.coef, fit.intercept], np.r_[w.value, b.value], rtol=1e-4)
    assert fit.deviance == pytest.approx(best, rel=1e-7)


def test_a_custom_loss(rng):
    X = rng.standard_normal((80, 3))
    y = draw(rng, None, X[:, 0])
    misfit = fr.glm(X, y, SOFT_HUBER, intercept=True).predict(X) - y
    assert_allclose(misfit / np.hypot(1, misfit) @ np.c_[X, np.ones(80)], 0, atol=1e-6)


def test_data_without_a_finite_optimum(rng, route):
    X = np.c_[rng.standard_normal((60, 2)), np.arange(60) < 5]
    mixed = 1.0 * (rng.random(60) < 0.5)
    y = np.array([X[:, 0] > 0, mixed * (1 - X[:, 2]), 0 * mixed, np.r_[0, 1, mixed[2:]]])
    for loss, failed in ("logistic", [0, 1, 2]), ("poisson", [1, 2]):
        with pytest.warns(fr.SolverWarning, match="NO_SOLUTION.*l2 > 0"):
            fit = fr.glm(X, y, loss, intercept=True, errors="classical")
        assert_array_equal(np.flatnonzero(fit.status == Status.NO_SOLUTION), failed)
        assert np.isnan(fit.p_value[failed]).all() and np.isfinite(fit.p_value[3]).all()
        assert fr.glm(X, y[:2], loss, l2=0.1, intercept=True).converged.all()


def test_huge_counts_far_predictors_and_mixed_units(rng, route):
    X = rng.standard_normal((200, 2))
    raw = X * [1e-6, 1e5] + [0, 1e7]
    fit = fr.glm(raw, rng.poisson(1e9 * np.exp(X @ [0.5, -1])), "poisson", intercept=True)
    assert_allclose(fit.coef * [1e-6, 1e5], [0.5, -1], atol=1e-4)
    assert 120 < fit.deviance < 280
    y = 1.0 * (X[:, 0] > rng.logistic(size=200))
    far = fr.glm(np.r_[X, [[900, 0], [-900, 0]]], np.r_[y, 1, 0], "logistic")
    assert_allclose(far.coef, fr.glm(X, y, "logistic").coef, atol=1e-7)


def test_exposures_and_shares_equal_the_rows_written_out(rng, route):
    X, times = rng.standard_normal((30, 3)), rng.integers(1, 5, 30)
    rows = np.arange(30).repeat(times)
    for loss in "logistic", "poisson":
        each = 1.0 * (rng.random(len(rows)) < 0.4)
        sums, expected = np.bincount(rows, each), fr.glm(X[rows], each, loss, intercept=True)
        pooled = {"y": sums / times, "weights": times}
        pooled = {"y": sums, "offset": np.log(times)} if loss == "poisson" else pooled
        assert_allclose(
            fr.glm(X, loss=loss, intercept=True, **pooled).coef, expected.coef, atol=1e-7
        )


def test_dependent_columns_get_the_shortest_fit(rng, route):
    X = rng.standard_normal((80, 2))
    y = draw(rng, "logistic", X[:, 0])
    a, b = fr.glm(X, y, "logistic").coef
    assert_allclose(fr.glm(X[:, [0, 1, 0]], y, "logistic").coef, [a / 2, b, a / 2], atol=1e-7)


def test_one_bad_instance_changes_no_other(rng, route):
    X = rng.standard_normal((12, 40, 3))
    y = draw(rng, "logistic", X[..., 0])
    expected = fr.glm(X, y, "logistic", errors="robust")
    X[1, 3, 0], y[2, 0], y[3] = np.nan, np.nan, X[3, :, 1] > 0
    with pytest.warns(fr.SolverWarning, match=r"NOT_FINITE \(2,.*NO_SOLUTION \(1,"):
        fit = fr.glm(X, y, "logistic", errors="robust")
    assert_array_equal(fit.stderr[fit.converged], expected.stderr[fit.converged])
    assert np.isnan(fit.stderr[1:4]).all() and np.isnan(fit.coef[1:3]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [-1, 1, 1]}, "holds -1.*y == the positive label"),
        ({"y": [-9, 1, 1], "loss": "poisson"}, "at least 0"),
        ({"l2": 1, "errors": "robust"}, "errors needs l2 = 0"),
        ({"contrasts": [[1]]}, "contrasts needs errors"),
        ({"errors": "HC1"}, "errors must be one of"),
        ({"contrasts": [1, 0], "errors": "robust"}, r"contrasts must have shape \(\.\.\., C, p\)"),
    ],
)
def test_mistakes_are_named(route, options, message):
    with pytest.raises(ValueError, match=message):
        fr.glm(**{"X": [[1], [2], [3]], "y": [0, 1, 0], "loss": "logistic"} | options)


@njit
def in_compiled_code(X, y, coef, weights, offset, support):
    work = kernels.glm_workspace(70, 6)
    return kernels.glm(X, y, "poisson", coef, work, 0.5, True, True, weights, offset, support)


def test_the_kernel_takes_every_option(rng):
    X, coef = rng.standard_normal((50, 4)), np.zeros(5)
    y, weights, offset = draw(rng, "poisson", X[:, 0]), *rng.random((2, 50))
    options = {"weights": weights, "offset": offset, "support": np.arange(4) != 2}
    fit = fr.glm(X, y, "poisson", l2=0.5, intercept=True, standardize=True, **options)
    status, _, deviance = in_compiled_code(X, y, coef, *options.values())
    assert status == Status.CONVERGED
    assert_allclose(np.r_[coef, deviance], np.r_[fit.coef, fit.intercept, fit.deviance], atol=1e-7)
    assert in_compiled_code(X, y, coef[:4], *options.values())[0] == Status.BAD_SHAPE


def test_each_instance_keeps_its_l2_when_lanes_hand_it_on(rng):
    X = np.c_[rng.standard_normal((1000, 19)), np.full(1000, 7.0)]
    y, l2 = rng.standard_normal((100, 1000)), np.geomspace(1, 1e4, 100)
    fit = fr.glm(X, y, "squared", l2=l2, intercept=True)
    centred = X - X.mean(0)
    systems = centred.T @ centred + l2[:, None, None] * np.eye(20)
    assert_allclose(fit.coef, np.linalg.solve(systems, (y @ centred)[..., None])[..., 0], atol=1e-9)
