import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

import fastreg as fr


@pytest.fixture
def data(rng):
    X = rng.standard_normal((100, 25))
    return X, 3 + X[:, :3].sum(1) + rng.standard_normal((4, 100))


def test_cv_matches_scikit_learn(data):
    (X, y), labels = data, np.arange(100) % 5
    fit = fr.lasso_cv(X, y, folds=labels, intercept=True)
    for i, target in enumerate(y):
        peer = LassoCV(cv=PredefinedSplit(labels), tol=1e-12).fit(X, target)
        assert_allclose(fit.l1s[i] / 100, peer.alphas_)
        assert_allclose(fit.scores[i], peer.mse_path_.mean(1), rtol=1e-6)
        assert_allclose(fit.score_errors[i], peer.mse_path_.std(1, ddof=1) / 5**0.5, rtol=1e-5)
        assert_allclose(fit.coef[i], peer.coef_, atol=1e-7)
    assert not fit.at_edge.any()


def test_cv_with_options_equals_separate_fits(rng):
    X, y = rng.standard_normal((2, 300, 90)) + 5, rng.standard_normal((2, 300))
    weights, labels = rng.integers(0, 3, (2, 300)), rng.choice(["a", "b", "c"], (2, 300))
    y[weights == 0], l1s, squares = np.nan, np.array([3.0, 30, 10]), 0
    options = {"intercept": True, "standardize": True, "positive": True}
    for label in "abc":
        kept = weights * (labels != label)
        share = kept.sum(1) / weights.sum(1)
        path = fr.lasso_path(X, y, share[:, None] * l1s, l2=4 * share, weights=kept, **options)
        squares += np.nansum((weights - kept)[:, None] * (path.predict(X) - y[:, None]) ** 2, -1)
    fit = fr.lasso_cv(X, y, l1s, folds=labels, l2=4, weights=weights, **options)
    assert_allclose(fit.scores, squares / weights.sum(1, keepdims=True))
    assert_allclose(fit.coef, fr.lasso(X, y, fit.l1, l2=4, weights=weights, **options).coef)


def test_the_one_standard_error_rule(data):
    best, simple = (fr.lasso_cv(*data, rule=rule, intercept=True) for rule in ("min", "1se"))
    limit = np.take_along_axis(best.scores + best.score_errors, best.scores.argmin(1)[:, None], 1)
    assert_array_equal(simple.l1, np.where(best.scores <= limit, best.l1s, 0).max(1))
    assert (simple.l1 > best.l1).all()


def test_an_optimum_at_the_edge_is_flagged(data):
    with pytest.warns(fr.SolverWarning, match="4 of 4 instances.*least penalty") as caught:
        fit = fr.lasso_cv(*data, n_l1s=5, min_ratio=0.5, intercept=True)
    assert len(caught) == 1 and (fit.at_edge & fit.grid_too_short & fit.converged).all()


def test_a_short_grid_shares_the_one_warning(data):
    X, y = data
    y[0, 0] = np.nan
    with pytest.warns(fr.SolverWarning, match=r"NOT_FINITE.*3 of 4.*index \(1,\)") as caught:
        fr.lasso_cv(X, y, [60, 90, 70], intercept=True)
    assert len(caught) == 1


@pytest.mark.parametrize("l1s", [[90], [0, 90], [1e3, 1e4]])
def test_no_warning_where_no_smaller_penalty_could_be_meant(data, l1s):
    assert not fr.lasso_cv(*data, l1s, intercept=True).grid_too_short.any()


@pytest.mark.parametrize("own_x", [False, True])
@pytest.mark.parametrize("shape", [(200, 10), (60, 150)])
def test_a_default_grid_goes_on_while_its_low_end_is_best(rng, shape, own_x):
    X = rng.standard_normal((5, 4, *shape) if own_x else shape)
    truth = np.c_[[1, 1e3, 1e6, 1e9], np.ones((4, 2))]
    y = (X[..., :3] @ truth[..., None])[..., 0] + 0.1 * rng.standard_normal((5, 4, shape[0]))
    fit = fr.lasso_cv(X, y)
    assert_allclose(fit.coef[..., :3] - truth, 0, atol=0.15)
    assert fit.scores.min(-1).max() < 0.04
    assert_allclose(fit.l1s[..., 0], fr.l1_max(X, y))
    alone = fr.lasso_cv(X[3, 2] if own_x else X, y[3, 2])
    assert_allclose(alone.l1s, fit.l1s[3, 2])
    assert_allclose(alone.scores, fit.scores[3, 2], rtol=1e-5)


def test_uneven_factors_act_as_rescaled_columns(data):
    (X, y), factor = data, np.r_[1e-5, np.geomspace(1, 30, 24)]
    for function in fr.lasso_path, fr.lasso_cv:
        fit = function(X, y, penalty_factor=factor, intercept=True)
        rescaled = function(X / factor, y, intercept=True)
        assert_allclose(fit.l1s, rescaled.l1s)
        assert_allclose(fit.coef, rescaled.coef / factor, atol=1e-7)
    assert_allclose(fit.coef[:, :3], 1, atol=0.5)


@pytest.mark.parametrize("ones", [0, 1])
def test_a_target_of_nearly_all_zeros(data, ones):
    fit = fr.lasso_cv(data[0][:20], np.r_[np.zeros(19), ones], intercept=True)
    assert np.isfinite(np.r_[fit.l1s, fit.scores, fit.coef, fit.l1]).all()


def test_absent_rows_do_not_change_the_folds(data):
    (X, y), present = data, np.arange(100) % 7 > 0
    fit = fr.lasso_cv(X, y, weights=present, seed=3)
    assert_allclose(fit.scores, fr.lasso_cv(X[present], y[:, present], seed=3).scores)
    assert not np.allclose(fit.scores, fr.lasso_cv(X, y, weights=present, seed=4).scores)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"folds": 101}, "at most the 100 rows"),
        ({"folds": np.zeros(100)}, "two labels"),
        ({"l1s": [1, 2], "n_l1s": 5}, "not both"),
        ({"rule": "best"}, "rule must be one of"),
    ],
)
def test_mistakes_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        fr.lasso_cv(*data, **options)


def test_stability_selection_finds_the_signal_and_depends_on_the_seed_alone(rng):
    X = rng.standard_normal((80, 400))
    y = X[:, :3].sum(1) + 0.5 * rng.standard_normal((3, 80))

    def frequency(y, **options):
        return fr.stability_selection(X, y, [1e9, 30], n_resamples=60, **options).frequency

    found = frequency(y, threads=1)
    assert not found[:, 0].any()
    assert found[:, 1, :3].min() > 0.8 > found[:, 1, 3:].max()
    assert_array_equal(found, frequency(y, threads=3))
    assert_array_equal(found[2], frequency(y[2]))
    assert (found != frequency(y, seed=1)).any()


def test_subsamples_are_uniform_and_scale_the_penalty():
    """With X = I, a column is selected just when its row is drawn and y beats the scaled l1."""
    found = fr.stability_selection(
        np.eye(10), np.ones(10), [3.3, 3.4], n_resamples=4000, fraction=0.3
    )
    assert_allclose(found.frequency, np.outer([0.3, 0], np.ones(10)), atol=0.025)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scales_beyond_the_range_of_squares_are_reported(data, scale):
    X, y = data
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert not fr.lasso_cv(X, scale * y).converged.any()
    with pytest.warns(fr.SolverWarning, match="NOT_FINITE"):
        assert not fr.lasso_path(scale * X, scale * y).converged.any()
