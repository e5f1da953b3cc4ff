"""Inputs on which a rank, a penalty or a stop is easily chosen wrong."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench.soak_choices import blur_matrix, soak
from fastreg import early_stop, gradient_descent, ols, ridge, ridge_cv

by_holdout = partial(early_stop, rule="holdout")


def with_a_sum(rng, shape, offset, dtype):
    """The last column is the sum of the first two, but for rounding."""
    X = rng.standard_normal(shape).astype(dtype)
    X[..., 0] += offset
    X[..., -1] = X[..., 0] + X[..., 1]
    return X


@pytest.mark.parametrize(
    "fit",
    [
        ridge_cv,
        early_stop,
        by_holdout,
        partial(ridge_cv, standardize=True),
        partial(ridge, l2=1e-11),
        partial(ridge, l2=np.geomspace(1e-12, 1, 25)[:, None]),
    ],
)
@pytest.mark.parametrize(("dtype", "offset"), [("f", 0), ("f", 300), ("d", 1e5), ("d", 1e9)])
@pytest.mark.parametrize("shape", [(100, 4), (40, 100, 4), (200, 60)])
def test_rounding_is_no_direction(rng, fit, dtype, offset, shape):
    X = with_a_sum(rng, shape, offset, dtype)
    y = X[..., 1] + X[..., 2] + rng.standard_normal((40, shape[-2]))
    for targets in y, y.astype(dtype):
        assert abs(fit(X, targets, intercept=True).coef).max() < 2


def test_rounding_is_no_direction_among_columns_in_any_units(rng):
    X, y = with_a_sum(rng, (100, 5), 0, np.float32), rng.standard_normal(100)
    X[:, 2] *= 1e-7
    expected = ols(X, y)
    assert expected.rank == 4
    assert_allclose(ridge_cv(X, y, 0).coef, expected.coef, rtol=1e-4)
    assert_allclose(gradient_descent(X, y, 1e30), expected.coef, rtol=1e-4)


@pytest.mark.parametrize(
    "container",
    [
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f4"),
        lambda X: X.astype(np.float16),
        lambda X: list(X.astype(np.float32)),
        lambda X: pd.DataFrame(X).astype({0: "float32", 1: "Float32"}),
    ],
)
@pytest.mark.parametrize("targets", [1, 20_000])
def test_rank_follows_the_dtype_of_X(rng, container, targets):
    celsius, wind = 15 + 8 * rng.standard_normal(200), rng.uniform(0, 10, 200)
    y = 1.2 * celsius - 0.5 * wind + 0.1 * rng.standard_normal((targets, 200))
    fit = ols(container(np.c_[celsius, celsius + 273.15, wind]), y, intercept=True)
    assert (fit.rank == 2).all()
    assert_allclose(fit.coef[-1], [0.6, 0.6, -0.5], atol=0.02)


def test_a_float64_column_keeps_its_precision_in_a_mixed_table(rng):
    seconds, wind = rng.standard_normal((2, 50))
    table = pd.DataFrame({"time": 1.7e9 + seconds, "wind": wind.astype(np.float32)})
    assert_allclose(ols(table, seconds + wind, intercept=True).coef, 1, rtol=1e-5)


@pytest.mark.parametrize("select", [ridge_cv, early_stop])
@pytest.mark.parametrize("shape", [(60, 80), (60, 56), (6, 1, 30, 200)])
@pytest.mark.parametrize("kind", ["float64", "float32", "weighted", "three decimals", "only X"])
def test_centred_data_gets_the_choice_of_an_intercept(rng, select, shape, kind):
    X = rng.standard_normal(shape)
    y = X[..., :5].sum(axis=-1) + 2 * rng.standard_normal((30, shape[-2]))
    weights = rng.uniform(0.5, 2, shape[-2]) if kind == "weighted" else None
    X -= np.average(X, -2, weights, keepdims=True)
    y -= np.average(y, -1, weights, keepdims=True) * (kind != "only X")
    if kind == "float32":
        X, y = X.astype(kind), y.astype(kind)
    elif kind == "three decimals":
        X, y = X.round(3), y.round(3)
    fit, expected = select(X, y, weights=weights), select(X, y, weights=weights, intercept=True)
    assert_allclose(fit.coef, expected.coef, atol=1e-3)
    assert_array_equal(fit.intercept, 0)


@pytest.mark.parametrize("select", [ridge_cv, early_stop])
@pytest.mark.parametrize("intercept", [False, True])
def test_wide_data_that_was_centred_in_groups_is_not_fitted_exactly(rng, select, intercept):
    X = rng.standard_normal((4, 15, 80))
    y = X[..., :5].sum(axis=-1) + 3 * rng.standard_normal((200, 4, 15))
    X = (X - X.mean(axis=1, keepdims=True)).reshape(60, 80)
    y = (y - y.mean(axis=2, keepdims=True)).reshape(200, 60)
    errors = (select(X, y, intercept=intercept).coef - (np.arange(80) < 5)) ** 2
    assert errors.sum(axis=1).mean() < 6  # 5 for no fit, and over 20 for an exact one


@pytest.mark.parametrize("select", [early_stop, by_holdout, ridge_cv])
def test_noise_is_not_deconvolved(rng, select):
    X, box = blur_matrix(128, 3), 1.0 * (abs(np.arange(128) - 64) < 12)
    y = X @ box + 0.01 * rng.standard_normal((4000, 128))
    errors = np.linalg.norm(select(X, y).coef - box, axis=1) / np.linalg.norm(box)
    assert np.count_nonzero(errors > 1) <= 4
    assert np.median(errors) < 0.21


def test_a_slice_of_the_soak_has_no_fault():
    assert not soak(100, seed=0, names=["ridge_cv", "early_stop", "early_stop, holdout"])
