"""The logistic and Poisson estimators against their namesakes, solved strictly."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, model_selection
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

import fastreg as fr
from fastreg import estimators
from fastreg.estimators._quasi_newton import quasi_newton

STRICT = {"tol": 1e-11, "max_iter": 10**5}
NEWTON = {"solver": "newton-cholesky"}
CLASSIFIERS = pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])

# Its notices of changing defaults.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def problem(n=60, p=5):
    rng = np.random.default_rng(0)
    X = rng.normal(0.3, 1, (n, p))
    return (
        X,
        np.where(X[:, 0] - X[:, 1] > rng.logistic(0.5, size=n), "yes", "no"),
        rng.uniform(0.2, 3, n),
    )


def assert_close(found, expected, name, atol):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [*found.values()], [*expected.values()]
    assert np.shape(found) == np.shape(expected), name
    assert_allclose(found, expected, atol, atol, err_msg=name)


def assert_matches(name, parameters, X, y, *attributes, atol=1e-4, **fit):
    if parameters.get("solver") == "saga":  # which does not converge with uneven weights
        fit = {key: value * 0 + 0.5 for key, value in fit.items() if value is not None}
    ours = getattr(estimators, name)(**parameters).fit(X, y, **fit)
    theirs = getattr(linear_model, name)(**parameters | STRICT).fit(X, y, **fit)
    for attribute in "coef_", "intercept_", *attributes:
        assert_close(getattr(ours, attribute), getattr(theirs, attribute), attribute, atol)
    assert_close(ours.score(X, y), theirs.score(X, y), "score", atol)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert {key for key in vars(theirs) if key[0] != "_"} <= set(vars(ours))
    return ours, theirs


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        NEWTON,
        NEWTON | {"C": np.inf},
        NEWTON | {"penalty": None, "fit_intercept": False},
        NEWTON | {"C": 0.05, "class_weight": "balanced"},
        {"solver": "saga", "l1_ratio": 1, "C": 0.3},
        {"solver": "saga", "l1_ratio": 0.4},
        {"solver": "liblinear", "l1_ratio": 1, "intercept_scaling": 3, "random_state": 0},
        {"solver": "liblinear", "C": 0.1, "class_weight": {"no": 3}},
    ],
    ids=str,
)
def test_logistic_regression_matches(parameters, weighted):
    X, y, weights = problem()
    fit = {"sample_weight": weights if weighted else None}
    ours, theirs = assert_matches("LogisticRegression", parameters, X, y, **fit)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_wide_and_raw_tables_match():
    assert_matches("LogisticRegression", NEWTON, *problem(20, 50)[:2])
    wide = NEWTON | {"Cs": [0.1, 10], "cv": 3, "scoring": "neg_log_loss"}
    assert_matches("LogisticRegressionCV", wide, *problem(20, 50)[:2], "scores_", "coefs_paths_")
    X, y = load_breast_cancer(return_X_y=True)
    assert_matches("LogisticRegression", NEWTON, X, y)
    sparse = estimators.LogisticRegression(l1_ratio=1, fit_intercept=False).fit(scale(X), y)
    assert np.count_nonzero(sparse.coef_) == 16  # as liblinear finds


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        NEWTON,
        NEWTON | {"scoring": "neg_log_loss", "class_weight": "balanced", "l1_ratios": [0]},
        NEWTON | {"scoring": "f1", "cv": 3, "refit": False, "fit_intercept": False},
        NEWTON | {"scoring": "roc_auc", "cv": model_selection.TimeSeriesSplit(2), "Cs": [9, 0.1]},
        NEWTON
        | {
            "scoring": lambda model, X, y, sample_weight=None: np.mean(model.predict(X) == y),
            "Cs": 3,
        },
        {"solver": "saga", "l1_ratios": [0.3, 1], "Cs": [1, 3, 9], "scoring": "neg_log_loss"},
    ],
    ids=lambda parameters: str(parameters.get("scoring"))[:12],
)
def test_logistic_regression_cv_matches(parameters, legacy):
    X, y, weights = problem()
    if parameters.get("scoring") == "f1":  # scikit-learn's `score` needs 1 for the positive class
        y = 1 * (y == "yes")
    names = "C_", "Cs_", "scores_", "coefs_paths_", *["l1_ratio_"] * ("l1_ratios" in parameters)
    parameters = parameters | {"use_legacy_attributes": legacy}
    assert_matches("LogisticRegressionCV", parameters, X, y, *names, sample_weight=weights)


@pytest.mark.parametrize("shape", [(2000, 120), (150, 400)])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("loss", [fr.losses.Logistic(), fr.losses.Poisson()], ids=str)
def test_quasi_newton_meets_its_tolerance_or_gives_way(shape, fit_intercept, dtype, loss, rng):
    X, weights = rng.normal(0.1, 1, shape).astype(dtype), rng.integers(0, 3, shape[0]) * 1.0
    y = (X[:, 0] > rng.logistic(size=len(X))).astype(dtype)

    def objective(fit, X):
        eta, w = X.astype(float) @ fit.coef + fit.intercept, fit.coef.astype(float)
        cumulant = np.logaddexp(0, eta) if loss == fr.losses.Logistic() else np.exp(eta) - y
        return weights @ (cumulant - y * eta) + 50 * w @ w / 2

    for units in 1, 1e-3, np.geomspace(1e-3, 1e4, shape[1]):
        A = (X * units).astype(dtype)
        quick = quasi_newton(A, y, loss, 50.0, fit_intercept, weights, 1e-4)
        assert quick or np.ndim(units)
        if quick:
            exact = fr.glm(
                A.astype(float), y, loss, l2=50, intercept=fit_intercept, weights=weights
            )
            assert objective(quick, A) <= (1 + 1e-4) * objective(exact, A)
            assert quick.coef.dtype == quick.intercept.dtype == dtype


def test_groups_reach_the_splitter():
    X, y, _ = problem()
    parameters = NEWTON | {"cv": model_selection.GroupKFold(3), "Cs": 4}
    with sklearn.config_context(enable_metadata_routing=True):
        assert_matches(
            "LogisticRegressionCV", parameters, X, y, "scores_", groups=np.arange(60) % 7
        )


@CLASSIFIERS
def test_more_classes_are_sent_to_one_vs_rest(name):
    (X, y), model = load_iris(return_X_y=True), getattr(estimators, name)()
    with pytest.raises(ValueError, match="3 classes: for one-vs-rest"):
        model.fit(X, y)
    assert OneVsRestClassifier(model).fit(X, y).score(X, y) > 0.9


@CLASSIFIERS
def test_one_class_is_refused(name):
    X, y, _ = problem()
    with pytest.raises(ValueError, match="only one class"):
        getattr(estimators, name)().fit(X, y, sample_weight=y == "no")


def test_a_split_that_trains_on_one_class_is_left_out():
    X, _, _ = problem()
    y = np.arange(60) < 10
    model = estimators.LogisticRegressionCV(
        cv=model_selection.KFold(6), use_legacy_attributes=False
    )
    assert len(model.fit(X, y).scores_) == 5


def test_separable_classes_without_a_penalty_warn():
    X, _, _ = problem()
    with pytest.warns(ConvergenceWarning, match="NO_SOLUTION"):
        model = estimators.LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0)
    assert model.score(X, X[:, 0] > 0) == 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("parameters", [{}, {"alpha": 0}, {"alpha": 0.01, "fit_intercept": False}])
def test_poisson_regressor_matches(parameters, weighted, rng):
    X, _, weights = problem()
    y, fit = rng.poisson(np.exp(X[:, 0] + 1)), {"sample_weight": weights if weighted else None}
    ours, theirs = assert_matches("PoissonRegressor", parameters | NEWTON, X, y, atol=1e-6, **fit)
    assert_allclose(ours.predict(X), theirs.predict(X), 1e-6)
    with pytest.raises(ValueError, match=r"y holds -1, but must be at least 0"):
        ours.fit(X, y - 1)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(120, 2000), (200, 900), (400, 200)])
def test_a_large_fit_is_within_tol_of_the_optimum(rng, shape, intercept):
    X, weights = rng.standard_normal(shape) + 0.3, rng.integers(0, 3, shape[0])
    y = X[:, 0] > rng.logistic(size=shape[0])

    def objective(coef, offset):
        eta = X @ coef + offset
        return weights @ (np.logaddexp(0, eta) - y * eta) + 5 * coef @ coef

    model = estimators.LogisticRegression(C=0.1, fit_intercept=intercept).fit(X, y, weights)
    best = fr.glm(X, y, "logistic", l2=10, intercept=intercept, weights=weights)
    excess = objective(model.coef_[0], model.intercept_[0]) / objective(best.coef, best.intercept)
    assert excess == pytest.approx(1, abs=model.tol)
