"""The lasso family with other losses."""

import math
import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, kl_div, logit
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression

import fastreg as fr
from bench.soak_losses import Form, draw, faults_of
from fastreg import kernels
from fastreg._solvers.lasso.routes import PATHS

from ..terms import SOFT_HUBER

HUBER = fr.losses.Huber(1.0)
OWN_LOGISTIC = fr.losses.Custom(
    njit(lambda eta, y: math.log(1 + math.exp(eta)) - y * eta),
    njit(lambda eta, y: 1 / (1 + math.exp(-eta)) - y),
    njit(lambda eta, y: 0.25 / math.cosh(eta / 2) ** 2),
)


def problem(rng, loss, n, p, *batch):
    X = rng.standard_normal((n, p))
    eta = np.broadcast_to(X[:, :3].sum(1) - 0.5, (*batch, n))
    if loss == "logistic":
        return X, 1.0 * (rng.random(eta.shape) < expit(eta))
    return X, 1.0 * rng.poisson(np.exp(eta)) if loss == "poisson" else eta + rng.standard_t(
        2, eta.shape
    )


def violation(X, y, l1, fit, loss, **options):
    form = Form(X, y, loss, l1, **options)
    return form.violation(form.point(fit))


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=fr.SolverWarning):
        return function(*arguments, **options)


@settings(max_examples=600)
@given(st.integers(0, 10**6))
def test_converged_means_optimal_and_the_gap_is_true(number):
    arguments = draw(1, number, dtypes=[float])
    assert not faults_of(arguments, quietly(fr.lasso, **arguments))


@pytest.mark.parametrize("route", ["gram", "working_set"])
@pytest.mark.parametrize("loss", ["logistic", "poisson", HUBER], ids=str)
def test_a_path_starts_at_l1_max_and_is_optimal_throughout(rng, loss, route):
    X, y = problem(rng, loss, 90, 60)
    options = {"intercept": True, "standardize": True, "offset": rng.standard_normal(90) / 2}
    options |= {"weights": rng.integers(0, 3, 90), "penalty_factor": np.r_[0, rng.random(59) + 1]}
    with PATHS.forcing(route):
        path = fr.lasso_path(X, y, n_l1s=12, loss=loss, **options)
    top = fr.l1_max(X, y, loss=loss, **options)
    assert path.l1s[0] == pytest.approx(top, rel=1e-6) and not path.coef[0, 1:].any()
    assert fr.lasso(X, y, 0.999 * top, loss=loss, **options).coef[1:].any()
    for l1, coef, intercept in zip(path.l1s, path.coef, path.intercept, strict=True):
        assert violation(X, y, l1, fr.Fit(0, True, coef, intercept), loss, **options) < 1e-6


@pytest.mark.parametrize("loss", ["logistic", "poisson", HUBER], ids=str)
@pytest.mark.parametrize(("n", "p", "l2"), [(600, 400, 0), (40, 1500, 50)])
def test_large_supports(rng, loss, n, p, l2):
    X, y = problem(rng, loss, n, p)
    l1 = 0.01 * fr.l1_max(X, y, loss=loss, intercept=True)
    fit = fr.lasso(X, y, l1, l2=l2, loss=loss, intercept=True, tol=1e-12 if l2 else 1e-10)
    assert np.count_nonzero(fit.coef) > 100 and fit.gap <= 1e-10
    assert violation(X, y, l1, fit, loss, l2=l2, intercept=True) < 1e-6


@pytest.mark.parametrize(
    ("table", "loss", "family"),
    [("spector", "logistic", sm.families.Binomial), ("randhie", "poisson", sm.families.Poisson)],
)
def test_without_a_penalty_it_matches_statsmodels(table, loss, family):
    data = getattr(sm.datasets, table).load()
    X, y = np.array(data.exog, order="C"), np.array(data.endog)
    fit, peer = (
        fr.lasso(X, y, 0, loss=loss, intercept=True),
        sm.GLM(y, sm.add_constant(X), family()),
    )
    assert_allclose(np.r_[fit.intercept, fit.coef], peer.fit(tol=1e-13).params, rtol=1e-6)


def test_huber_on_the_stack_loss_table():
    data = sm.datasets.stackloss.load()
    X, y, loss = np.array(data.exog, order="C"), np.array(data.endog), fr.losses.Huber(2)
    fit, form = fr.lasso(X, y, 0, loss=loss, intercept=True), Form(X, y, loss, 0, intercept=True)
    rival = form.polished(form.polished(np.ones(4)))
    assert_allclose(form.point(fit), rival, rtol=1e-6)


def test_breast_cancer_has_liblinears_columns():
    X, y = load_breast_cancer(return_X_y=True)
    X = (X - X.mean(0)) / X.std(0)
    fit = fr.lasso(X, y == 1, 1, loss="logistic")
    peer = LogisticRegression(l1_ratio=1, solver="liblinear", fit_intercept=False, tol=1e-10)
    assert np.count_nonzero(fit.coef) == 16
    assert_allclose(fit.coef, peer.set_params(max_iter=10**4).fit(X, y).coef_[0], atol=1e-5)


def test_raw_columns_in_mixed_units():
    X, y = load_breast_cancer(return_X_y=True)
    for l1 in 1e-3, 1, 100:
        fit = fr.lasso(X, y, l1, loss="logistic", intercept=True)
        assert violation(X, y, l1, fit, "logistic", intercept=True) < 1e-6


@pytest.mark.parametrize("p", [5, 100])
def test_from_l1_max_on_it_predicts_the_base_rate(rng, p):
    X, y, options = rng.standard_normal((200, p)), np.arange(200) < 20, {"intercept": True}
    top = fr.l1_max(X, y, loss="logistic", **options)
    fit = fr.lasso(X, y, [top, 9 * top], loss="logistic", **options)
    assert top == pytest.approx(abs((y - 0.1) @ X).max()) and not fit.coef.any()
    assert_allclose(fit.predict(X), 0.1)
    assert_allclose(fit.predict(X, link=True), logit(0.1))


@pytest.mark.parametrize(
    "loss", ["logistic", "poisson", OWN_LOGISTIC], ids=["logistic", "poisson", "own"]
)
@pytest.mark.parametrize("kind", ["wholly", "by a dummy", "by the other rows' dummy", "all 0"])
def test_separation(rng, loss, kind):
    X, y = problem(rng, "logistic", 200, 5)
    if "dummy" in kind:
        X[:, 4], y[:9] = (np.arange(200) < 9) ^ ("other" in kind), 0
    elif kind == "wholly":
        X[:, 0] = X[:, 0].clip(None, 0) if loss == "poisson" else X[:, 0]
        y = 1.0 * (X[:, 0] >= 0)
    else:
        y = 0 * y
    with pytest.warns(fr.SolverWarning, match="NO_SOLUTION.*separate"):
        fit = fr.lasso(X, y, [0, 1e-3, 0], l2=[0, 0, 1e-3], loss=loss, intercept=True)
    assert fit.status[0] == fr.Status.NO_SOLUTION and fit.n_iter[0] < 200
    assert_array_equal(fit.converged[1:], kind != "all 0")
    assert np.isfinite(fit.coef).all()


@pytest.mark.parametrize("spread", [800, 1e5])
def test_wide_margins_are_no_separation(rng, spread):
    X, y = problem(rng, "logistic", 300, 3)
    far = rng.standard_normal((50, 3)) / 100 + rng.choice([-1, 1], (50, 1))
    near = fr.lasso(X, y, 0, loss="logistic", intercept=True)
    X, y = np.r_[X, spread / 3 * far], np.r_[y, far[:, 0] > 0]
    assert_allclose(fr.lasso(X, y, 0, loss="logistic", intercept=True).coef, near.coef, rtol=1e-6)


@pytest.mark.parametrize("intercept", [False, True])
def test_offsets_near_800(rng, intercept):
    X, y = problem(rng, "logistic", 200, 5)
    options = {"offset": np.r_[800, -800, 800, -800, np.zeros(196)], "intercept": intercept}
    y[:4] = 0, 0, 1, 1
    assert (
        violation(X, y, 1, fr.lasso(X, y, 1, loss="logistic", **options), "logistic", **options)
        < 1e-6
    )


@pytest.mark.parametrize("intercept", [False, True])
def test_counts_near_a_billion(rng, intercept):
    X, w = np.c_[rng.standard_normal((100, 3)), np.ones(100)], [0.5, -0.2, 0, np.log(1e9)]
    fit = fr.lasso(X, 1.0 * rng.poisson(np.exp(X @ w)), 1, loss="poisson", intercept=intercept)
    assert_allclose(fit.coef + np.r_[0, 0, 0, fit.intercept], w, atol=2e-5)
    assert fit.gap < 1e-8


@pytest.mark.parametrize("outlier", [1e3, 1e9, 1e30])
def test_huber_ignores_how_far_an_outlier_is(rng, outlier):
    X, y = problem(rng, HUBER, 100, 8)
    near, far = (
        fr.lasso(X, np.r_[top, y[1:]], 3, loss=HUBER, intercept=True) for top in (99, outlier)
    )
    assert_allclose(far.coef, near.coef, atol=1e-6)


@pytest.mark.parametrize(
    ("loss", "y"), [("logistic", 0.3), ("poisson", 1), ("poisson", 7), (HUBER, 0.1)]
)
def test_a_constant_target(rng, loss, y):
    X = rng.standard_normal((30, 4))
    assert_allclose(fr.lasso(X, np.full(30, y), [0, 1], loss=loss, intercept=True).predict(X), y)


def test_exposure_and_shares_equal_the_rows_written_out(rng):
    X, repeats, rows = rng.standard_normal((40, 6)), rng.integers(1, 6, 40), np.arange(40)
    rows = rows.repeat(repeats)
    y = 1.0 * (rng.random(len(rows)) < expit(X[rows, 0]))
    sums = np.bincount(rows, y)
    for loss, target, option in (
        ("logistic", sums / repeats, {"weights": repeats}),
        ("poisson", sums, {"offset": np.log(repeats)}),
    ):
        fit = fr.lasso(X, target, 2, loss=loss, intercept=True, **option)
        assert_allclose(
            fit.coef, fr.lasso(X[rows], y, 2, loss=loss, intercept=True).coef, atol=1e-6
        )
    assert fit.predict(X, offset=np.log(repeats)).sum() == pytest.approx(y.sum())


def test_an_offset_is_taken_off_a_squared_target(rng):
    (X, y), offset = problem(rng, HUBER, 50, 6, 9), rng.standard_normal((9, 50))
    options = {"intercept": True, "weights": rng.integers(0, 3, 50)}
    fit, expected = (
        fr.lasso_cv(X, y, offset=offset, **options),
        fr.lasso_cv(X, y - offset, **options),
    )
    assert_allclose(fit.scores, expected.scores)
    assert_allclose(fit.predict(X, offset=offset), expected.predict(X) + offset)
    assert_allclose(fr.l1_max(X, y, offset=offset), fr.l1_max(X, y - offset))


@pytest.mark.parametrize("loss", ["logistic", "poisson", HUBER], ids=str)
def test_a_wide_path_to_a_perfect_fit_is_certified(rng, loss):
    X, y = problem(rng, loss, 40, 200)
    path = fr.lasso_path(X, y, min_ratio=1e-8, loss=loss, intercept=True)
    assert_allclose(path.predict(X)[-1], y, atol=1e-4)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("logistic", [-1, 1], "holds -1.*y == the positive label"),
        ("logistic", [1, 2], "holds 2.*y == the positive label"),
        ("poisson", [3, -1], "holds -1.*at least 0"),
    ],
)
def test_a_bad_y_is_told_how_to_recode(rng, loss, y, message):
    X, y = rng.standard_normal((20, 3)), np.tile(y, 10)
    for function in fr.lasso, fr.lasso_path, fr.lasso_cv, fr.stability_selection:
        with pytest.raises(ValueError, match=message):
            function(X, y, [1.0], loss=loss)
    with pytest.raises(ValueError, match=message):
        fr.l1_max(X, y, loss=loss)


@pytest.mark.parametrize("p", [6, 80])
def test_one_bad_instance_changes_no_other(rng, p):
    X, y = problem(rng, "logistic", 60, p, 7)
    offset, options = np.zeros_like(y), {"loss": "logistic", "intercept": True}
    clean = fr.lasso(X, y, 2, offset=offset, **options)
    y[1, 3], y[3], offset[5, 0] = np.nan, 1, np.inf
    fit = quietly(fr.lasso, X, y, 2, offset=offset, **options)
    assert fit.status[1::2].tolist() == [
        fr.Status.NOT_FINITE,
        fr.Status.NO_SOLUTION,
        fr.Status.NOT_FINITE,
    ]
    assert_array_equal(fit.coef[::2], clean.coef[::2])


@pytest.mark.parametrize("p", [10, 80])
def test_a_warm_start_saves_steps(rng, p):
    X, y = problem(rng, "poisson", 100, p)
    cold = fr.lasso(X, y, 3, loss="poisson", intercept=True)
    warm = fr.lasso(X, y, 3, loss="poisson", intercept=True, w0=[cold.coef, 1e6 + cold.coef])
    assert warm.n_iter[0] <= 3 < cold.n_iter
    assert_allclose(warm.coef - cold.coef, 0, atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("p", [10, 150])
def test_a_path_with_an_l2_for_each_l1(rng, loss, p):
    (X, y), l1s, l2s = problem(rng, "logistic", 60, p), [1, 0, 5, 0], [0, 4, 1, 9]
    separate = fr.lasso(X, y, l1s, l2=l2s, loss=loss, tol=1e-12)
    assert_allclose(
        fr.lasso_path(X, y, l1s, l2s=l2s, loss=loss, tol=1e-12).coef, separate.coef, atol=1e-5
    )
    with pytest.raises(ValueError, match="l2s pairs with l1s"):
        fr.lasso_path(X, y, l1s, l2s=l2s, l2=1)


def test_a_custom_loss(rng):
    X, y = problem(rng, "logistic", 150, 70)
    own, named = (
        fr.lasso_cv(X, y, folds=np.arange(150) % 3, loss=loss, intercept=True)
        for loss in (OWN_LOGISTIC, "logistic")
    )
    assert_allclose(own.scores, named.scores, rtol=1e-5)
    assert_allclose(own.coef, named.coef, atol=1e-6)
    X, y = problem(rng, HUBER, 80, 5)
    fit = fr.lasso(X, 1e3 * y, 0.1, loss=SOFT_HUBER, intercept=True)
    errors = 1e3 * y - fit.predict(X)
    assert_allclose(errors / np.hypot(1, errors) @ X, 0.1 * np.sign(fit.coef), atol=1e-6)


def test_float32(rng):
    X, y = problem(rng, "logistic", 100, 20, 3)
    X, options = X.astype(np.float32), {"loss": "logistic", "intercept": True}
    fit = fr.lasso(X, y > 0, 2, **options)
    assert fit.coef.dtype == fit.predict(X).dtype == np.float32 and (fit.gap < 1e-6).all()
    assert_allclose(fit.coef, fr.lasso(X, y, 2, **options).coef, atol=1e-4)


def test_cv_scores_the_deviance(rng):
    (X, y), labels, l1s = problem(rng, "poisson", 90, 8, 2), np.arange(90) % 3, np.array([0, 3, 30])
    options, deviance = {"loss": "poisson", "intercept": True, "offset": rng.random(90)}, 0
    for held in labels == np.arange(3)[:, None]:
        path = fr.lasso_path(X, y, l1s * 2 / 3, weights=~held, **options)
        deviance += 2 * kl_div(y[:, None], path.predict(X, offset=options["offset"])) @ held
    assert_allclose(fr.lasso_cv(X, y, l1s, folds=labels, **options).scores, deviance / 90, 1e-6)


@pytest.mark.parametrize("positives", [2, 3])
def test_folds_and_subsamples_keep_a_rare_class(rng, positives):
    X, y = rng.standard_normal((200, 10)), rng.random((20, 200)).argsort() < positives
    options = {"loss": "logistic", "intercept": True}
    fit = fr.lasso_cv(X, y, n_l1s=20, **options)
    assert np.isfinite(fit.l1).all() and np.isfinite(fit.scores).all()
    assert_allclose(fit.scores[7], fr.lasso_cv(X, y[7], n_l1s=20, **options).scores)
    assert fr.stability_selection(X, y, [1.0], n_resamples=20, **options).converged.all()


def test_stability_selection_finds_the_signal(rng):
    X, y = problem(rng, "logistic", 400, 60, 3)
    found = fr.stability_selection(X, y, [25, 1e9], n_resamples=30, loss="logistic").frequency
    assert found[:, 0, :3].min() > 0.9 > 0.2 > found[:, 0, 3:].mean() and not found[:, 1].any()
    alone = fr.stability_selection(X, y[2], [25, 1e9], n_resamples=30, loss="logistic")
    assert_array_equal(alone.frequency, found[2])


@njit
def in_own_code(X, y, offset, coef, work):
    top = kernels.l1_max(X, y, work, intercept=True, loss="poisson", offset=offset)
    return top, kernels.lasso(
        X, y, top / 9, coef, work, intercept=True, loss="poisson", offset=offset
    )[0]


@pytest.mark.parametrize("shape", [(7, 1), (100, 48), (30, 49), (20, 130)])
def test_the_kernels(rng, shape):
    (X, y), offset, coef = (
        problem(rng, "poisson", *shape),
        rng.random(shape[0]),
        np.zeros(shape[1] + 1),
    )
    work = np.full_like(kernels.lasso_workspace(*shape), np.nan)
    top, status = in_own_code(X, y, offset, coef, work)
    options = {"loss": "poisson", "intercept": True, "offset": offset}
    fit = fr.lasso(X, y, top / 9, **options)
    assert status == fr.Status.CONVERGED and top == pytest.approx(fr.l1_max(X, y, **options))
    assert_allclose(coef, np.r_[fit.coef, fit.intercept], atol=1e-9)
    assert in_own_code(X, -1 - y, offset, coef, work)[1] == fr.Status.NOT_FINITE
    assert in_own_code(X, y, offset[1:], coef, work)[1] == fr.Status.BAD_SHAPE


def test_the_grid_stops_once_classes_are_separated():
    X, y = load_iris(return_X_y=True)
    fit = fr.lasso_cv(X, y == 0, n_l1s=25, loss="logistic", intercept=True, standardize=True)
    assert fit.l1 > 1e-7 * fit.l1s[0] and fit.scores.min() < 1e-3 * fit.scores[0]


def test_a_training_fold_of_one_class_is_named(rng):
    with pytest.warns(fr.SolverWarning, match="NO_SOLUTION.*training fold"):
        fr.lasso_cv(rng.random((50, 3)), np.arange(50) < 1, loss="logistic", intercept=True)


@pytest.mark.parametrize("origin", [0, 273.15])
def test_float32_columns_that_depend_to_rounding(rng, origin):
    X, y = problem(rng, "logistic", 200, 3, 50)
    A, options = np.float32(np.c_[8 * X, 8 * X[:, 0] + X[:, 1] + origin]), {"intercept": True}
    fit, without = (fr.lasso(M, y > 0, 0, loss="logistic", **options) for M in (A, X))
    assert_allclose(fit.predict(A), without.predict(X), atol=1e-4)


@pytest.mark.parametrize(("row", "sentinel"), [(0, 1e6), (0, 1e9), (4, 1e9), (4, 1e11)])
def test_one_far_outlier_in_x_is_no_separation(row, sentinel):
    data = sm.datasets.spector.load()
    X, y = np.array(data.exog, order="C"), np.array(data.endog)
    X[row, 0] = sentinel
    fit = quietly(fr.lasso, X, y, 0, loss="logistic", intercept=True)
    assert fit.status in (fr.Status.CONVERGED, fr.Status.PRECISION_LIMIT)
    # The outlier is fitted at almost no cost, or else it forbids its column a positive effect.
    others = np.delete(np.c_[X, np.ones(32)], row, 0)[:, 1 - int(y[row]) :]
    expected = sm.GLM(np.delete(y, row), others, sm.families.Binomial()).fit().params
    assert_allclose(fit.coef[1:], expected[-3:-1], rtol=1e-3)


@pytest.mark.parametrize("number", [145, 200, 937, 1363, 1417, 1558, 1995, 2363, 3350])
def test_problems_at_the_edge_of_precision(number):
    arguments = draw(1, number, dtypes=[float])
    assert not faults_of(arguments, quietly(fr.lasso, **arguments))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("p", [6, 70])
def test_an_infinite_factor_leaves_a_column_out(rng, loss, p):
    """Each column's fit on all the others."""
    X, options = 1.0 * (rng.random((900, p)) < 0.5), {"loss": loss, "intercept": True}
    factors, others = np.where(np.eye(p), np.inf, 1), np.ascontiguousarray(X[:, 1:])
    for l1 in 0, 3:
        fit = fr.lasso(X, X.T, l1, penalty_factor=factors, w0=np.ones(p), **options)
        assert not fit.coef.diagonal().any()
        assert_allclose(fit.coef[0, 1:], fr.lasso(others, X[:, 0], l1, **options).coef, atol=1e-6)
    path = fr.lasso_path(X, X[:, 0], n_l1s=3, penalty_factor=factors[0], **options)
    assert_allclose(path.l1s, fr.lasso_path(others, X[:, 0], n_l1s=3, **options).l1s)
