import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import SolverWarning, Status, early_stop, gd_condition, gradient_descent, ols, ridge
from fastreg._selection.splits import hold_out


def iterate(X, y, steps, step_size, l2=0.0):
    """Every iterate from 0 to `steps`. y may have a target in each column."""
    path = [np.zeros((X.shape[1], *y.shape[1:]))]
    for _ in range(steps):
        path.append(path[-1] - step_size * (X.T @ (X @ path[-1] - y) + l2 * path[-1]))
    return np.array(path)


def problem(rng, n, p, noise=0.5):
    X = rng.standard_normal((n, p)) / np.arange(1, p + 1)
    return X, X @ rng.standard_normal(p) + noise * rng.standard_normal(n)


@settings(max_examples=60)
@given(st.integers(1, 25), st.integers(1, 25), st.sampled_from([0, 0.3]), st.floats(0.05, 1.99))
def test_equals_really_iterating(n, p, l2, share):
    X, y = problem(np.random.default_rng(n * p), n, p)
    X[:, -1] = X[:, 0]
    default, steps = 1 / (np.linalg.norm(X, 2) ** 2 + l2), [60, 0, 1, 7]
    for given_step, step in (None, default), (share * default, share * default):
        found = gradient_descent(X, y, steps, step_size=given_step, l2=l2)
        assert_allclose(found, iterate(X, y, 60, step, l2)[steps], atol=1e-11)


@pytest.mark.parametrize("shape", [(30, 6), (6, 30), (300, 170), (60, 200)])
def test_far_steps_reach_ridge_and_least_squares(rng, shape):
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    X[:, 0] = X[:, 1]
    far = gradient_descent(X, y, 1e30, l2=[0, 2])
    assert_allclose(far, ridge(X, y, [0, 2]).coef, atol=1e-9)
    assert_allclose(gradient_descent(X * 1e200, y, 1e30) * 1e200, far[0], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_descent_broadcasts(rng, dtype):
    X, y = rng.standard_normal((3, 1, 1, 9, 4), dtype), rng.standard_normal((5, 1, 9), dtype)
    found = gradient_descent(X, y, [2, 11], step_size=[0.01, 0.02])
    assert found.shape == (3, 5, 2, 2, 4) and found.dtype == dtype
    assert_allclose(found[2, 3, 1], iterate(X[2, 0, 0], y[3, 0], 11, 0.02)[[2, 11]], atol=1e-6)
    many = rng.standard_normal((100_000, 9), dtype)
    expected = iterate(X[0, 0, 0], many.T, 5, 0.01)[5].T
    assert_allclose(gradient_descent(X[0, 0, 0], many, 5, step_size=0.01), expected, atol=1e-6)


def test_unstable_steps_grow_and_warn(rng):
    X, y = problem(rng, 10, 3)
    stable = 2 / np.linalg.norm(X, 2) ** 2
    with pytest.warns(SolverWarning, match=f"{stable:.6g}"):
        found = gradient_descent(X, y, 9, step_size=2 * stable)
    assert_allclose(found, iterate(X, y, 9, 2 * stable)[9])
    for options in {}, *({"rule": "holdout", "seed": seed} for seed in range(9)):
        with pytest.warns(SolverWarning, match=f"{stable:.6g}"):
            fit = early_stop(X, y, step_size=1.01 * stable, **options)
        assert fit.status == Status.DIVERGED and np.isnan(fit.coef).all()


@pytest.mark.parametrize("shape", [(40, 8), (25, 12), (12, 20)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_rules_pick_the_step_that_walking_would(shape, intercept, seed):
    (n, p), last = shape, 3000
    X, y = problem(np.random.default_rng(seed), *shape)
    A, b = X - intercept * X.mean(axis=0), y - intercept * y.mean()
    step = 1 / np.linalg.norm(A, 2) ** 2
    path = iterate(A, b, last, step)
    squares = ((b - path @ A.T) ** 2).sum(axis=1)
    freedom = n - intercept - np.einsum("ij,kji->k", A, iterate(A, np.eye(n), last, step))
    options = {"intercept": intercept, "max_steps": last}

    fit = early_stop(X, y, rule="discrepancy", noise=0.6, **options)
    assert fit.steps == np.flatnonzero(squares <= n * 0.36)[0]
    assert_allclose(fit.coef, path[fit.steps], atol=1e-12)

    gcv = np.where(freedom >= 1, squares / freedom**2, np.inf)
    with warnings.catch_warnings(action="ignore", category=SolverWarning):
        fit = early_stop(X, y, **options)
    # With few degrees of freedom left, a later minimum may lie beyond the horizon.
    assert fit.steps == gcv[: last + 1 if n > p else fit.steps + 1].argmin()
    assert fit.converged == (fit.steps < last)
    assert_allclose(fit.predict(X), y - b + A @ path[fit.steps], atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_holdout_minimises_the_error_on_held_rows(rng, seed):
    X, y = problem(rng, 60, 15, noise=1.5)
    weights = rng.integers(0, 3, 60).astype(float)
    held = hold_out(weights[None], 0.3, seed)
    assert held.sum() == round(0.3 * np.count_nonzero(weights))
    train = weights * ~held[0]
    A, b = X - train @ X / train.sum(), y - train @ y / train.sum()
    X[weights == 0] = np.nan
    options = {"weights": weights, "intercept": True, "step_size": 1e-3}
    fit = early_stop(X, y, rule="holdout", holdout=0.3, seed=seed, **options)
    root = np.sqrt(train)
    path = iterate(
        A * root[:, None], b * root, 2 * fit.steps + 500, 1e-3 * weights.sum() / train.sum()
    )
    assert fit.steps == ((b - path @ A.T) ** 2 @ (weights * held[0])).argmin()


@pytest.mark.parametrize(
    "options", [{}, {"rule": "holdout"}, {"rule": "discrepancy", "noise": 0.7}]
)
def test_batches_agree_with_single_calls(rng, options):
    X = rng.standard_normal((3, 1, 40, 5))
    y = X.sum(axis=-1) + 0.5 * rng.standard_normal((3, 9000, 40))
    y[1, 5, 0], options = np.nan, {**options, "intercept": True, "standardize": True}
    with pytest.warns(SolverWarning, match="NOT_FINITE .1, first at index .1, 5"):
        fit = early_stop(X, y, **options)
    assert np.isnan(fit.coef[1, 5]).all()
    for i, j in (0, 0), (1, 6), (2, 8999):
        assert_allclose(fit.coef[i, j], early_stop(X[i, 0], y[i, j], **options).coef, atol=1e-6)


def test_reports_on_the_stopping_step(rng):
    X, y = problem(rng, 50, 10)
    s = np.linalg.svd(X, compute_uv=False)
    for kind in "max_min", "weak_strong":
        fit = early_stop(X, y, kind=kind)
        assert_allclose(
            fit.condition, gd_condition(s, fit.steps, step_size=fit.step_size, kind=kind)
        )
    assert_allclose([fit.step_size, fit.l2_equivalent], [s[0] ** -2, s[0] ** 2 / fit.steps])
    assert_array_equal(early_stop(X * 1e100, y * 1e-100).steps, fit.steps)


def test_far_stops_need_no_walking(rng):
    X = rng.standard_normal((30, 2)) * [1, 1e-7]
    y = X @ [1, 1e7]
    fit = early_stop(X, y, rule="discrepancy", noise=1e-9)
    assert fit.steps > 1e14
    assert np.mean((fit.predict(X) - y) ** 2) == pytest.approx(1e-18, rel=1e-4)


def test_a_rule_that_is_never_met(rng):
    X, y = problem(rng, 50, 4)
    with pytest.warns(SolverWarning, match="RULE_NOT_MET"):
        fit = early_stop(X, y, rule="discrepancy", noise=0.01)
    assert fit.status == Status.RULE_NOT_MET
    assert_allclose(fit.coef, ols(X, y).coef)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"rule": "discrepancy"}, "noise"),
        ({"noise": 1}, "noise"),
        ({"seed": 1}, "seed"),
        ({"rule": "aic"}, "rule"),
        ({"rule": "holdout", "holdout": 1}, "holdout"),
    ],
)
def test_mistakes_in_the_call(options, name):
    with pytest.raises(ValueError, match=name):
        early_stop(np.eye(3), np.ones(3), **options)


@pytest.mark.parametrize("rule", ["gcv", "holdout"])
def test_one_wide_design(rng, rule):
    X = rng.standard_normal((70, 160))
    y = X[:, :40].sum(axis=1) + 2 * rng.standard_normal(70)
    fit = early_stop(X, y, rule=rule)
    assert fit.steps > 0
    assert_allclose(fit.coef, iterate(X, y, fit.steps, fit.step_size)[-1], atol=1e-12)


@pytest.mark.parametrize("rule", ["gcv", "discrepancy"])
@given(p=st.integers(1, 40), count=st.integers(4, 20), intercept=st.booleans())
def test_a_batch_in_lanes_stops_as_its_instances_do(rule, p, count, intercept):
    rng = np.random.default_rng([p, count])
    X = rng.standard_normal((count, 2 * p + 5, p))
    X[1] *= np.geomspace(1, 1e-5, p)  # these two need an SVD
    X[2, :, 0] = X[2, :, -1]
    X[3] = np.linalg.qr(X[3]).Q  # all its eigenvalues are equal
    y = X.sum(2) + rng.standard_normal(X.shape[:2]) * (np.arange(count) > 0)[:, None]
    options = {"rule": rule, "intercept": intercept, "noise": None if rule == "gcv" else 2.5}
    fit = early_stop(X, y, **options)
    for i in range(count):
        alone = early_stop(X[i], y[i], **options)
        assert_allclose(fit.predict(X)[i], alone.predict(X[i]), atol=1e-6)
        assert i == 0 or fit.steps[i] == pytest.approx(alone.steps, rel=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_gcv_does_not_chase_noise_when_few_rows_are_spare(seed):
    rng = np.random.default_rng(seed)
    X, truth = rng.standard_normal((300, 30, 28)), rng.standard_normal((300, 28)) / 28**0.5
    y = np.vecdot(X, truth[:, None]) + rng.standard_normal((300, 30))
    assert np.mean(((early_stop(X, y).coef - truth) ** 2).sum(1)) < 1.2  # 1 for no fit at all
