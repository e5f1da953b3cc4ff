import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error

import fastreg as fr

RNG = np.random.default_rng(0)
X, X_NEW = RNG.standard_normal((2, 3, 50, 8))
Y, Y_NEW = (A[..., :2].sum(-1) + RNG.standard_normal((3, 50)) for A in (X, X_NEW))
SIZES = np.arange(9)


@pytest.mark.parametrize("method", [fr.omp, fr.forward_stepwise, fr.best_subset])
def test_the_best_size_has_the_least_validation_error(method):
    path = method(X, Y, SIZES, intercept=True)
    errors = np.mean((path.predict(X_NEW) - Y_NEW[:, None]) ** 2, axis=-1)
    fit, chosen = path.best(X_NEW, Y_NEW), (np.arange(3), errors.argmin(axis=1))
    assert_array_equal(fit.index, chosen[1])
    assert_allclose(fit.score, errors[chosen])
    for name in "coef", "intercept", "rss", "n_nonzero", "status":
        assert_array_equal(getattr(fit, name), getattr(path, name)[chosen], strict=True)
    assert fit.l1 is None
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(X), path.predict(X)[chosen])


@pytest.mark.parametrize(
    ("loss", "recode", "deviance"),
    [
        ("squared", lambda y: y, mean_squared_error),
        ("logistic", lambda y: y > 0, lambda *pair, **weights: 2 * log_loss(*pair, **weights)),
        ("poisson", lambda y: np.exp(y / 2).round(), mean_poisson_deviance),
    ],
)
def test_a_lasso_path_is_scored_by_its_own_loss(loss, recode, deviance, rng):
    path = fr.lasso_path(X[0], recode(Y[0]), loss=loss, intercept=True, n_l1s=20)
    y, weights, offset = recode(Y_NEW[0]), rng.uniform(0, 2, 50), rng.normal(0, 0.3, 50)
    means = path.predict(X_NEW[0], offset=offset)
    scores = [deviance(y, mean, sample_weight=weights) for mean in means]
    fit = path.best(X_NEW[0], y, weights=weights, offset=offset)
    assert_allclose([fit.score, fit.l1], [min(scores), path.l1s[np.argmin(scores)]])
    assert_allclose(fit.predict(X_NEW[0], offset=offset), means[fit.index])


def test_paths_and_rows_broadcast_and_may_be_lazy():
    path = fr.omp(X, Y, SIZES)
    expected = path.best(X_NEW[:2, None], Y_NEW[:2, None])
    assert_array_equal(expected.coef[1], path.best(X_NEW[1], Y_NEW[1]).coef)
    lazy = fr.omp(da.from_array(X, (2, 50, 8)), Y, SIZES).best(X_NEW[:2, None], Y_NEW[:2, None])
    assert isinstance(lazy.coef, da.Array)
    assert_allclose(lazy.compute().coef, expected.coef)
    single = fr.omp(*map(np.float32, (X, Y)), SIZES).best(*map(np.float32, (X_NEW, Y_NEW)))
    assert single.coef.dtype == np.float32


def test_gaps_fail_their_instance_unless_they_are_left_out():
    path, holed = fr.omp(X, Y, SIZES), X_NEW.copy()
    holed[1, 0, 0] = np.nan
    with pytest.warns(fr.SolverWarning, match=r"NOT_FINITE \(1, first at index \(1,\)"):
        assert np.isnan(path.best(holed, Y_NEW).coef[1]).all()
    masked = path.best(np.ma.masked_invalid(holed), Y_NEW)
    assert_allclose(masked.score[1], path.best(X_NEW[:, 1:], Y_NEW[:, 1:]).score[1])


def test_a_failed_fit_is_passed_over():
    path = fr.omp(X[0], Y[0], SIZES)
    best = path.best(X_NEW[0], Y_NEW[0])
    spoilt = replace(path, intercept=np.where(best.index == SIZES, np.nan, 0))
    assert best.score < spoilt.best(X_NEW[0], Y_NEW[0]).score < np.inf


def test_targets_keep_their_labels_and_their_order():
    targets, new = (pd.DataFrame(y, index=[*"abc"]) for y in (Y, Y_NEW))
    path = fr.omp(X[0], targets, SIZES)
    assert [*path.best(X_NEW[0], Y_NEW).to_pandas().index] == [*"abc"]
    with pytest.raises(ValueError, match="another order"):
        path.best(X_NEW[0], new[::-1])


def test_wrong_rows_are_refused():
    table = pd.DataFrame(X[0], columns=[*"abcdefgh"])
    path = fr.lasso_path(table, Y[0] > 0, loss="logistic", n_l1s=5)
    with pytest.raises(ValueError, match="another order"):
        path.best(table.iloc[:, ::-1], Y[0] > 0)
    with pytest.raises(ValueError, match="another order"):
        path.best(X[0], Y[0] > 0).predict(table.iloc[:, ::-1])
    with pytest.raises(ValueError, match=r"X must have shape \(\.\.\., m, 8\)"):
        path.best(X[0, :, 1:], Y[0] > 0)
    with pytest.raises(ValueError, match="from 0 to 1"):
        path.best(table, Y[0])


def test_a_masked_offset_drops_its_row():
    rng = np.random.default_rng(0)
    X, y, offset = rng.random((30, 4)), rng.random(30), rng.random(30)
    path, kept = fr.lasso_path(X, y, n_l1s=5), offset < 0.8
    best = path.best(X, y, offset=np.ma.array(offset, mask=~kept))
    assert best.score == pytest.approx(path.best(X[kept], y[kept], offset=offset[kept]).score)
