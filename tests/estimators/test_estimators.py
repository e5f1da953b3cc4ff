import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, model_selection
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastreg as fr
from fastreg import estimators

ALL = [getattr(estimators, name) for name in estimators.__all__]
DIABETES = load_diabetes(return_X_y=True)
#: What makes scikit-learn's own answer accurate.
TIGHT = {"tol": 1e-13, "max_iter": 10**6}


def problem(n=40, p=6, targets=(), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, (n, p))
    y = X @ rng.normal(size=(p, *targets)) + rng.normal(2, 2, (n, *targets))
    return X, y, rng.uniform(0.2, 3, n)


def assert_matches(name, parameters, X, y, *attributes, rtol=1e-6, **fit):
    ours = getattr(estimators, name)(**parameters).fit(X, y, **fit)
    tight = TIGHT if "Lasso" in name or "Elastic" in name else {}
    theirs = getattr(linear_model, name)(**parameters | tight).fit(X, y, **fit)
    pairs = {
        a: (getattr(ours, a), getattr(theirs, a)) for a in ("coef_", "intercept_", *attributes)
    }
    for key, (found, expected) in {
        **pairs,
        "predict": (ours.predict(X), theirs.predict(X)),
    }.items():
        assert np.shape(found) == np.shape(expected), key
        assert_allclose(found, expected, rtol, rtol * np.abs(expected).max() + 1e-12, err_msg=key)
    assert set(vars(theirs)) <= set(vars(ours))


@estimator_checks.parametrize_with_checks([kind() for kind in ALL])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ALL)
def test_feature_names_are_kept(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@settings(max_examples=60)
@given(
    name=st.sampled_from(["Lasso", "ElasticNet", "Ridge"]),
    shape=st.sampled_from([(40, 6), (12, 25), (5, 1)]),
    targets=st.sampled_from([(), (1,), (3,)]),
    parameters=st.fixed_dictionaries(
        {"alpha": st.sampled_from([0.02, 0.5, 30]), "fit_intercept": st.booleans()}
    ),
    positive=st.booleans(),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_fixed_penalties_match(name, shape, targets, parameters, positive, weighted, seed):
    X, y, weights = problem(*shape, targets, seed)
    parameters = parameters | {"positive": positive and name != "Ridge"}
    assert_matches(name, parameters, X, y, sample_weight=weights if weighted else None)


@pytest.mark.parametrize(
    "parameters",
    [{"alpha": np.arange(1.0, 31)}, {"alpha": [2.0]}, {"positive": True, "tol": 1e-12}],
)
def test_ridge_options_match(parameters):
    X, y, weights = problem(targets=(30,))
    assert_matches("Ridge", parameters, X, y, rtol=1e-3, sample_weight=weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"cv": 3, "alphas": [0.1, 1.0, 0.01], "fit_intercept": False, "n_jobs": -1},
        {"cv": model_selection.LeaveOneOut(), "eps": 0.05},
        {"cv": model_selection.TimeSeriesSplit(3)},
        {"cv": model_selection.ShuffleSplit(4, test_size=0.3, train_size=0.5, random_state=0)},
        {"cv": [([0, 0, 1, 1, *range(20)], range(25, 40)), (np.arange(40) > 9, np.arange(10))]},
        {"positive": True, "alphas": [0.5, 0.05]},
    ],
)
def test_lasso_cv_matches_with_any_splitter(parameters, weighted):
    X, y, weights = problem()
    fit = {"sample_weight": weights if weighted else None}
    assert_matches("LassoCV", parameters, X, y, "alpha_", "alphas_", "mse_path_", **fit)


@pytest.mark.parametrize("shape", [(40, 6), (15, 25)])
@pytest.mark.parametrize(
    "parameters",
    [
        {"alphas": 20},
        {"l1_ratio": [0.1, 0.9, 1], "alphas": 10, "cv": 3, "eps": 0.01},
        {"l1_ratio": [0, 0.5], "alphas": [0.1, 1.0, 0.01], "fit_intercept": False},
    ],
)
@pytest.mark.filterwarnings("ignore:.*l1 regularization|.*Objective did not")
def test_elastic_net_cv_matches(parameters, shape):
    X, y, weights = problem(*shape)
    names = "alpha_", "l1_ratio_", "alphas_", "mse_path_"
    assert_matches("ElasticNetCV", parameters, X, y, *names, sample_weight=weights)


@pytest.mark.parametrize("shape", [(40, 6), (12, 25), (5, 1)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_linear_regression_matches(shape, targets, weighted, fit_intercept):
    X, y, weights = problem(*shape, targets)
    parameters, fit = (
        {"fit_intercept": fit_intercept},
        {"sample_weight": weights if weighted else None},
    )
    assert_matches("LinearRegression", parameters, X, y, "rank_", "singular_", **fit)
    if len(X) > X.shape[1]:
        assert_matches("LinearRegression", parameters | {"positive": True}, X, y, **fit)


def test_linear_regression_keeps_columns_in_small_units():
    X, y, _ = problem()
    units = np.geomspace(1e-6, 1e4, 6)
    model = estimators.LinearRegression().fit(X * units, y)
    assert_allclose(model.coef_ * units, linear_model.LinearRegression().fit(X, y).coef_)
    assert_allclose(model.singular_, np.linalg.svdvals((X - X.mean(axis=0)) * units), rtol=1e-4)


@pytest.mark.parametrize(
    "model", [estimators.LassoCV(), estimators.ElasticNetCV(l1_ratio=[0.5, 1])]
)
def test_each_target_gets_its_own_alpha(model):
    X, y, _ = problem(targets=(300,))
    together = sklearn.clone(model).fit(X, y)
    for k in 0, 299:
        alone = model.fit(X, y[:, k])
        for name in "alpha_", "alphas_", "mse_path_", "coef_", "intercept_":
            assert_allclose(getattr(together, name)[k], getattr(alone, name), atol=1e-12)


def test_lasso_cv_leaves_out_splits_without_weight():
    X, y, _ = problem()
    assert estimators.LassoCV().fit(X, y, np.arange(40) >= 8).mse_path_.shape == (100, 4)
    with pytest.raises(ValueError, match="both have weight"):
        estimators.LassoCV().fit(X, y, np.arange(40) < 8)


@pytest.mark.parametrize("targets", [(), (1,), (4,)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"alpha_per_target": True, "fit_intercept": False},
        {"cv": 3},
        {"cv": 3, "scoring": "neg_mean_absolute_error"},
        {"scoring": "r2", "store_cv_results": True},
    ],
)
def test_ridge_cv_matches(parameters, weighted, targets):
    X, y, weights = problem(targets=targets)
    parameters = parameters | {"alphas": np.geomspace(0.01, 100, 7)}
    fit = {"sample_weight": weights if weighted else None}
    # For one column, scikit-learn's alpha_ is a scalar but its best_score_ may not be.
    names = ("alpha_",) if targets == (1,) else ("alpha_", "best_score_")
    assert_matches("RidgeCV", parameters, X, y, *names, **fit)


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", "neg_mean_absolute_error"])
def test_each_target_gets_the_alpha_that_it_would_get_alone(scoring):
    X, y, weights = problem(targets=(5,))
    y += np.geomspace(0.1, 30, 5) * np.random.default_rng(1).normal(size=y.shape)
    parameters = {"alphas": np.geomspace(0.01, 1e3, 9), "scoring": scoring}
    parameters["cv"] = model_selection.TimeSeriesSplit(3)
    model = estimators.RidgeCV(**parameters, alpha_per_target=True).fit(X, y, weights)
    assert len(set(model.alpha_)) > 1
    for k in range(5):
        alone = linear_model.RidgeCV(**parameters).fit(X, y[:, k], weights)
        for name in "alpha_", "best_score_", "coef_", "intercept_":
            assert_allclose(getattr(model, name)[k], getattr(alone, name), err_msg=name)


def test_test_sets_of_one_row_are_scored_by_squared_error():
    X, y, _ = problem()
    alphas = np.geomspace(0.01, 100, 9)
    model = estimators.RidgeCV(alphas, cv=model_selection.LeaveOneOut()).fit(X, y)
    exact = linear_model.RidgeCV(alphas).fit(X, y)
    assert_allclose([model.alpha_, model.best_score_], [exact.alpha_, exact.best_score_])


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])
def test_groups_reach_the_splitter(name):
    X, y, weights = problem()
    parameters, groups = {"cv": model_selection.GroupKFold(3)}, np.arange(40) % 7
    with sklearn.config_context(enable_metadata_routing=True):
        assert_matches(name, parameters, X, y, "alpha_", groups=groups, sample_weight=weights)
        assert_matches(name, {}, X, y, "alpha_", sample_weight=weights)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        getattr(estimators, name)(**parameters).fit(X, y, groups=groups)


def test_pipelines_search_and_select_as_the_originals_do():
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    searches, selected = [], []
    for model in estimators.Lasso(), linear_model.Lasso(**TIGHT):
        pipeline = make_pipeline(StandardScaler(), model)
        grid = {"lasso__alpha": [0.01, 0.3, 10]}
        searches.append(model_selection.GridSearchCV(pipeline, grid).fit(X, y).cv_results_)
        selected.append(SelectFromModel(model.set_params(alpha=50)).fit(X, y))
    assert_allclose(*(results["mean_test_score"] for results in searches))
    assert_array_equal(*(selector.get_feature_names_out() for selector in selected))


def test_the_gap_is_on_scikit_learns_scale_and_a_warm_start_closes_it(rng):
    X, y, _ = problem(30, 30, (2,))
    X[:, 1:] = X[:, :1] + 0.1 * X[:, 1:]
    exact, model = estimators.Lasso(1e-5).fit(X, y), estimators.Lasso(1e-5, max_iter=1)
    with pytest.warns(ConvergenceWarning, match="raise max_iter") as caught:
        model.set_params(warm_start=True).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]

    def objective(m):
        return ((y - m.predict(X)) ** 2).mean(axis=0) / 2 + 1e-5 * abs(m.coef_).sum(axis=1)

    assert model.n_iter_ == [1, 1]
    assert np.all(objective(model) - objective(exact) <= model.dual_gap_ + 1e-12)
    assert np.all(model.dual_gap_ <= objective(model) + 1e-12)
    assert_allclose(model.set_params(max_iter=1000).fit(X, y).coef_, exact.coef_, rtol=1e-5)
    assert model.set_params(max_iter=1).fit(X, y).dual_gap_.max() < 1e-8


def test_a_warm_start_must_fit_the_new_data():
    X, y, _ = problem(targets=(2,))
    with pytest.raises(ValueError, match=r"coef_ of shape \(6,\)"):
        estimators.Lasso(warm_start=True).fit(X, y).fit(X, y[:, 0])


@pytest.mark.parametrize(
    ("parameters", "options"),
    [
        ({"standardize": True, "noise": 1.0}, {"standardize": True}),
        ({"rule": "discrepancy", "noise": [2.5, 3]}, {"rule": "discrepancy", "noise": [2.5, 3]}),
        (
            {"rule": "holdout", "validation_fraction": 0.3, "random_state": 4},
            {"rule": "holdout", "holdout": 0.3, "seed": 4},
        ),
    ],
)
def test_early_stopping_is_early_stop(parameters, options):
    X, y, _ = problem(targets=(2,))
    model = estimators.EarlyStoppingRegressor(**parameters).fit(X, y)
    fit = fr.early_stop(X, y.T, intercept=True, **options)
    assert_array_equal(model.n_iter_, fit.steps)
    assert_allclose(model.predict(X), fit.predict(X).T)


def test_early_stopping_equals_really_iterating():
    X, y = DIABETES
    model, w = estimators.EarlyStoppingRegressor().fit(X, y), np.zeros(10)
    for _ in range(model.n_iter_):
        w += model.step_size_ * X.T @ (y - y.mean() - X @ w)
    assert_allclose(model.coef_, w)


@pytest.mark.parametrize("kind", ALL)
def test_float32_is_kept_and_inputs_are_untouched(kind):
    X, y, _ = problem()
    X = pd.DataFrame(X, dtype=np.float32)
    before = X.copy()
    assert kind().fit(X, y > y.mean()).coef_.dtype == np.float32
    assert X.equals(before)


@pytest.mark.parametrize(
    ("model", "fit", "message"),
    [
        (estimators.Lasso(-1), {}, "'alpha' parameter of Lasso"),
        (estimators.Lasso(), {"sample_weight": -np.ones(442)}, "sample_weight must be"),
        (
            estimators.EarlyStoppingRegressor(),
            {"X": scipy.sparse.csr_array(DIABETES[0])},
            "dense data is required",
        ),
        (estimators.Ridge(), {"y": np.ma.masked_less(DIABETES[1], 50)}, "masked entries"),
        (estimators.Ridge([1, 2]), {}, "each of the 1 targets"),
        (estimators.LassoCV(alphas=[1, -1]), {}, "alphas must be"),
        (estimators.ElasticNetCV(l1_ratio=[0.5, 2]), {}, "l1_ratio must be from 0 to 1"),
        (estimators.ElasticNetCV(l1_ratio=0), {}, "pass alphas as a list"),
        (estimators.EarlyStoppingRegressor("best"), {}, "rule must be"),
        (estimators.EarlyStoppingRegressor(max_iter=-1), {}, "max_iter must be"),
        (estimators.EarlyStoppingRegressor(fit_intercept="no"), {}, "fit_intercept must be"),
        (estimators.EarlyStoppingRegressor("holdout", validation_fraction=1), {}, "validation_"),
        (estimators.EarlyStoppingRegressor("discrepancy"), {}, "needs noise"),
        (estimators.EarlyStoppingRegressor("discrepancy", noise=[1, 2]), {}, "for each target"),
    ],
)
def test_mistakes_are_named(model, fit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(**{"X": DIABETES[0], "y": DIABETES[1], **fit})
