import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV

from fastreg import SolverWarning, Status, early_stop, ridge, ridge_cv

from ..exact import exact_ridge


def brute_force(X, y, l2, weights, intercept):
    """Refit without each row in turn."""
    errors = np.zeros(len(y))
    for i in np.flatnonzero(weights):
        w = np.where(np.arange(len(y)) == i, 0, weights)
        means, mean = (intercept * (w @ a) / w.sum() for a in (X, y))
        A = np.vstack([(X - means) * np.sqrt(w)[:, None], np.sqrt(l2) * np.eye(X.shape[1])])
        b = np.r_[(y - mean) * np.sqrt(w), np.zeros(X.shape[1])]
        errors[i] = y[i] - mean - (X[i] - means) @ np.linalg.lstsq(A, b, rcond=1e-12)[0]
    return weights @ errors**2 / weights.sum()


@pytest.mark.parametrize("intercept", [False, True])
def test_leave_one_out_without_a_penalty(rng, intercept):
    X, y, l2s = rng.standard_normal((60, 20)), rng.standard_normal(60), [0, 1e-15, 3]
    expected = [brute_force(X, y, l2, np.ones(60), intercept) for l2 in l2s]
    assert_allclose(ridge_cv(X, y, l2s, intercept=intercept).scores, expected, rtol=1e-11)


@settings(max_examples=80)
@given(
    st.integers(2, 20), st.integers(1, 14), st.integers(0, 2**32), st.tuples(*[st.booleans()] * 4)
)
def test_leave_one_out_equals_brute_force(n, p, seed, flags):
    intercept, weighted, repeats, lone_row = flags
    rng = np.random.default_rng(seed)
    X, y, l2s = rng.standard_normal((n, p)), rng.standard_normal(n), [0.01, 0, 30]
    X = X[:, rng.integers(p, size=p)] if repeats else X
    X[1:, 0] *= not lone_row  # a row of leverage 1
    weights = np.r_[1, 2, rng.integers(0, 4, n - 2)] if weighted else np.ones(n)
    fit = ridge_cv(X, y, l2s, intercept=intercept, weights=weights)
    assert_allclose(
        fit.scores, [brute_force(X, y, l2, weights, intercept) for l2 in l2s], rtol=1e-7
    )
    assert fit.scores[l2s.index(fit.l2)] == fit.scores.min()
    refit = ridge(X, y, fit.l2, intercept=intercept, weights=weights)
    assert_allclose(fit.predict(X), refit.predict(X), atol=1e-9)


@pytest.mark.parametrize(("n", "p", "targets"), [(300, 7, 2000), (30, 70, 5), (600, 200, 3)])
def test_matches_scikit_learn_on_a_shared_design(rng, n, p, targets):
    X, l2s = rng.standard_normal((n, p)), np.geomspace(1e-2, 1e4, 13)
    y = rng.standard_normal((targets, p)) @ X.T + 3 * rng.standard_normal((targets, n))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*least penalty of the grid")
        fit = ridge_cv(X, y, l2s, intercept=True)
    peer = RidgeCV(l2s, alpha_per_target=True, store_cv_results=True).fit(X, y.T)
    assert_allclose(fit.scores, peer.cv_results_.mean(axis=0), rtol=1e-8)
    assert_allclose(fit.l2, peer.alpha_)
    assert_allclose(fit.coef, peer.coef_, atol=1e-9)


def test_default_grid_follows_the_units(rng):
    X = rng.standard_normal((20, 40, 6))
    y = X.sum(axis=-1) + rng.standard_normal((20, 40))
    fit, scaled = ridge_cv(X, y), ridge_cv(X * 1e-90, y * 1e60)
    assert fit.l2s.shape == (20, 50) and fit.at_edge.mean() < 0.5
    assert_allclose(scaled.l2, fit.l2 * 1e-180)
    assert_allclose(scaled.coef, fit.coef * 1e150)


def test_uneven_columns_keep_their_accuracy(rng):
    X, y = rng.standard_normal((9, 3)) * [1e15, 1, 1e-15], rng.standard_normal(9)
    for l2 in 0, 1e-30, 1:
        refits = [exact_ridge(X, y, l2, weights=1 - row)[0] for row in np.eye(9)]
        fit = ridge_cv(X, y, l2)
        assert_allclose(fit.scores, np.mean((y - (X * refits).sum(axis=1)) ** 2))
        assert_allclose(fit.coef, exact_ridge(X, y, l2)[0])


def test_edges_and_grids_for_each_instance(rng):
    X = rng.standard_normal((50, 3))
    y = X.sum(axis=1) + rng.standard_normal(50)
    with pytest.warns(SolverWarning, match="1 of 2.*extend l2s"):
        fit = ridge_cv(X, y, [[1e3, 1e4, 1e5], [1e-9, 1e9, ridge_cv(X, y).l2]])
    assert fit.at_edge.tolist() == fit.grid_too_short.tolist() == [True, False]
    assert fit.converged.all()


def test_a_default_grid_goes_on_while_the_score_falls(rng):
    X, noise = rng.standard_normal((200, 10)), np.array([[1], [1e-3], [1e-7]])
    y = X.sum(axis=1) + noise * rng.standard_normal(200)
    fit, wide = ridge_cv(X, y), ridge_cv(X, y, np.r_[0, np.geomspace(1e-20, 1e4, 200)])
    assert_allclose(fit.scores.min(axis=1), wide.scores.min(axis=1), rtol=2e-3)
    assert_allclose(fit.scores[2], ridge_cv(X, y[2], np.r_[fit.l2s[2], 0]).scores[:-1])


def test_very_many_penalties_need_little_memory(rng):
    X, y, l2s = rng.standard_normal((30, 5)), rng.standard_normal(30), np.linspace(0, 9, 100_000)
    some = ridge_cv(X, y, l2s[::999])
    tracemalloc.start()
    fit, peak = ridge_cv(X, y, l2s), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * l2s.nbytes
    assert_allclose(fit.scores[::999], some.scores)


def test_failures_and_mistakes(rng):
    X, y = rng.standard_normal((4, 10, 3)), rng.standard_normal((4, 10))
    X[0], X[1, 0, 0], y[2, 0] = 0, np.nan, np.inf
    with pytest.warns(SolverWarning, match="2 of 4"):
        fit = ridge_cv(X, y)
    assert fit.status.tolist() == [0, Status.NOT_FINITE, Status.NOT_FINITE, 0]
    assert np.isnan(fit.scores[1:3]).all() and not fit.coef[0].any()
    with pytest.raises(ValueError, match="n_l2s"):
        ridge_cv(X, y, [1, 2], n_l2s=5)


def test_a_category_of_one_among_many_rows(rng):
    """Its leverage is 1, and the fit without it knows only the others' mean."""
    n, y = 30_000, rng.standard_normal(30_000)
    errors = np.r_[y[0] - y[1:].mean(), (y[1:] - y[1:].mean()) * (n - 1) / (n - 2)]
    fit = ridge_cv(np.eye(n, 1), y, 0, intercept=True)
    assert_allclose(fit.scores, np.mean(errors**2), rtol=1e-9)


@pytest.mark.parametrize("shape", [(130, 50), (50, 130)])
@pytest.mark.parametrize("first_column", [1, 0, 1e-4, "lone row"])
def test_larger_designs_of_every_kind(rng, shape, first_column):
    """Well-conditioned ones go through their Gram matrix, and the others must not."""
    X, y = rng.standard_normal((2, *shape)), rng.standard_normal(shape[0])
    X[..., 0] *= 30 * np.eye(shape[0])[0] if first_column == "lone row" else first_column
    weights = np.r_[np.ones(shape[0] - 2), 0, 2]
    options = {"intercept": True, "weights": weights}
    one, both = ridge_cv(X[0], y, [0, 5], **options), ridge_cv(X, y, [0, 5], **options)
    expected = [brute_force(X[0], y, l2, weights, True) for l2 in (0, 5)]
    assert_allclose([one.scores, both.scores[0]], [expected] * 2, rtol=1e-9)
    assert_allclose(
        [one.coef, both.coef[0]], [ridge(X[0], y, one.l2, **options).coef] * 2, atol=1e-10
    )


@pytest.mark.parametrize("select", [ridge_cv, early_stop])
def test_any_scale_is_right_or_refused(select, rng):
    X, y = rng.standard_normal((30, 4)), rng.standard_normal(30)
    y, scales = y + X[:, 0], 2.0 ** np.array([-600, -400, 0, 400, 600])[:, None]
    with pytest.warns(SolverWarning, match="16 of 25.*rescale"):
        fit = select(X * scales[:, None, None], y * scales)
    assert fit.converged[1:4, 1:4].all()
    coef = fit.coef[1:4, 1:4] * scales[1:4, None] / scales[1:4]
    np.testing.assert_allclose(coef / select(X, y).coef, 1, 1e-9)


def over_folds(X, y, l2, labels, weights, **options):
    """The mean of the folds' errors and its standard error, in exact arithmetic."""
    errors, sizes = [], []
    for label in np.unique(labels[weights > 0]):
        held, kept = weights * (labels == label), weights * (labels != label)
        share = kept.sum() / weights.sum()
        coef, intercept, _ = exact_ridge(X, y, l2 * share, weights=kept, **options)
        errors.append(held @ (y - X @ coef - intercept) ** 2 / held.sum())
        sizes.append(held.sum())
    mean = np.average(errors, weights=sizes)
    return mean, np.sqrt(np.average((errors - mean) ** 2, weights=sizes) / (len(sizes) - 1))


@settings(max_examples=25)
@given(
    st.integers(6, 14), st.integers(1, 8), st.integers(0, 2**32), st.tuples(*[st.booleans()] * 4)
)
def test_folds_equal_refitting(n, p, seed, flags):
    intercept, standardize, own_folds, own_X = flags
    rng, l2s = np.random.default_rng(seed), [0.3, 0, 20]
    X, y = rng.standard_normal((1 + own_X, n, p)), rng.standard_normal((2, n))
    labels = np.c_[[[0, 1], [1, 0]], rng.integers(0, 4, (2, n - 2))][: 1 + own_folds]
    weights = np.r_[1, 2, rng.integers(0, 3, n - 2)]
    options = {"intercept": intercept, "standardize": standardize, "weights": weights}
    fit = ridge_cv(np.where(weights[:, None], X, np.nan), y, l2s, folds=labels, **options)
    expected = [over_folds(X[-1], y[-1], l2, labels[-1], **options) for l2 in l2s]
    assert_allclose(np.c_[fit.scores[-1], fit.score_errors[-1]], expected, rtol=1e-6)
    assert_allclose(fit.coef, ridge(X, y, fit.l2, **options).coef, atol=1e-8)


@pytest.mark.parametrize("shape", [(700, 30), (50, 120)])
def test_folds_for_many_targets_on_one_design(rng, shape):
    X, noise = rng.standard_normal(shape), np.geomspace(1e-6, 10, 600)[:, None]
    y = X.sum(axis=1) + noise * rng.standard_normal((600, len(X)))
    fit = ridge_cv(X, y, folds=4, seed=3, intercept=True)
    for i in 0, 300, 599:
        alone = ridge_cv(X, y[i], folds=4, seed=3, intercept=True)
        assert_allclose(np.r_[fit.l2[i], fit.scores[i]], np.r_[alone.l2, alone.scores], rtol=1e-6)
    assert not np.allclose(alone.scores, ridge_cv(X, y[-1], folds=4, intercept=True).scores)


def test_folds_rescore_an_instance_on_its_own_design(rng):
    X, noise = rng.standard_normal((6, 40, 4)), np.array([1, 1, 1, 1e-7, 1, 1e-6])[:, None]
    y = X.sum(axis=2) + noise * rng.standard_normal((6, 40))
    fit = ridge_cv(X, y, folds=5, progress=True)  # as a long call, which shares its work
    assert_allclose(
        fit.scores, [ridge_cv(*one, folds=5).scores for one in zip(X, y, strict=True)], 1e-5
    )


def test_blocked_folds_are_not_misled_by_a_time_series(rng):
    smooth = rng.standard_normal((240, 200)).cumsum(axis=1)
    X, y = smooth[:40].T, smooth[40:]  # unrelated
    blocked = ridge_cv(X, y, folds=np.arange(200) // 40, intercept=True)
    single = ridge_cv(X, y, intercept=True)
    assert np.median(blocked.scores.min(axis=1) / single.scores.min(axis=1)) > 4


@pytest.mark.parametrize("folds", [None, 5])
def test_one_standard_error(rng, folds):
    X = rng.standard_normal((20, 40, 6))
    fit = ridge_cv(X, X.sum(axis=2) + rng.standard_normal((20, 40)), folds=folds, rule="1se")
    for l2, l2s, scores, errors in zip(fit.l2, fit.l2s, fit.scores, fit.score_errors, strict=True):
        assert (
            l2 == l2s[scores <= scores.min() + errors[scores.argmin()]].max() > l2s[scores.argmin()]
        )


def test_standard_errors_of_leave_one_out(rng):
    X, y, weights = rng.standard_normal((300, 3)), rng.standard_normal(300), rng.integers(0, 4, 300)
    for scale in 1, 1e120:
        fit = ridge_cv(X, scale * y, 0, weights=weights, intercept=True)
        rows = ridge_cv(X, scale * y, 0, weights=weights, intercept=True, folds=np.arange(300))
        assert_allclose([fit.scores, fit.score_errors], [rows.scores, rows.score_errors])


@pytest.mark.parametrize("options", [{"seed": 1}, {"rule": "best"}, {"folds": 1}, {"folds": 4}])
def test_mistakes_with_folds(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ridge_cv(np.eye(3), np.ones(3), **options)
