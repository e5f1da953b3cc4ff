"""The estimators beside their namesakes in other libraries, all at their default accuracy."""

from importlib import import_module

import numpy as np
from sklearn import linear_model
from sklearn.base import is_classifier

from .rows import OURS, Row, regression, sample

SKLEARN = "sklearn.linear_model"
_SHOWN = {"cv": "cv", "l1_ratio": "L1", "l1_ratios": "L1"}
ALPHAS = np.geomspace(1e-3, 1e2, 20)


def strict_fit(name, parameters, X, y):
    """scikit-learn's answer in float64, at a tolerance that leaves no doubt."""
    model = getattr(linear_model, name)(**parameters)
    if "max_iter" in model.get_params():
        model.set_params(tol=1e-9, max_iter=10**5)
    return model.fit(X.astype(float), y.astype(float))


def _labels(name, eta):
    rng = np.random.default_rng(1)
    return rng.poisson(np.exp(eta)) if "Poisson" in name else 2 * eta > rng.logistic(size=len(eta))


def _response(model, X):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def estimator_row(name, n, p, targets=1, dtype=np.float64, **parameters):
    def make():
        X, y = regression(targets, n, p, shared=True, k=max(p // 50, 5), dtype=dtype)
        X, y = X * n**0.5, np.ascontiguousarray(y.T * n**0.5 + 1).squeeze()
        if name.startswith(("Logistic", "Poisson")):
            y = _labels(name, (y - 1) / y.std()).astype(dtype)
        return X, y, strict_fit(name, parameters, X, y)

    def contender(library, **settings):
        def prepare(data):
            model = getattr(import_module(library), name)
            return lambda: model(**parameters | settings).fit(*data[:2])

        return prepare

    def check(data, model, contender):
        """Peers may stop at their default tolerance; fastreg must match a strict solve."""
        X, y, reference = data
        rows = X[sample(n, 50)]
        error = abs(_response(model, rows) - _response(reference, rows)).max() / y.std()
        assert error < (2e-3 if contender == OURS else 0.05)

    options = "".join(f", {_SHOWN[key]}" for key in parameters if key in _SHOWN)
    label = f"{name} {n}×{p}" + f", {targets:,} targets" * (targets > 1) + options
    label += ", float32" * (dtype == np.float32)
    contenders = {OURS: contender("fastreg.estimators"), "scikit-learn": contender(SKLEARN)}
    if name in ("Lasso", "ElasticNet") and n > p:
        contenders["scikit-learn, Gram"] = contender(SKLEARN, precompute=True)
    if name in ("Lasso", "ElasticNet") and targets == 1 and dtype == np.float64:
        ratio = {"l1_ratio": 0.5} if name == "ElasticNet" else {}  # celer's default differs
        contenders |= {library: contender(library, **ratio) for library in ("celer", "skglm")}
    if name.startswith(("Logistic", "Poisson")) and "solver" not in parameters and n > p:
        contenders["scikit-learn, Newton"] = contender(SKLEARN, solver="newton-cholesky")
    return Row("Estimators", label, make, contenders, check)


SHAPES = (32, 8), (442, 10), (20_000, 100), (500, 3000), (300, 40, 10_000)
CV_SHAPES = *SHAPES[:3], (100, 500)
LIBLINEAR, LOG_LOSS = {"solver": "liblinear", "random_state": 0}, {"scoring": "neg_log_loss"}
ROWS = [
    *(estimator_row("Lasso", *shape, alpha=0.05) for shape in SHAPES),
    estimator_row("ElasticNet", 32, 8, alpha=0.05),
    estimator_row("ElasticNet", 500, 3000, alpha=0.05),
    estimator_row("ElasticNet", 300, 40, 10_000, alpha=0.05),
    *(estimator_row("LassoCV", *shape) for shape in CV_SHAPES),
    *(estimator_row("Ridge", *shape) for shape in SHAPES),
    *(estimator_row("RidgeCV", *shape, alphas=ALPHAS) for shape in SHAPES),
    estimator_row("RidgeCV", 442, 10, cv=5),
    estimator_row("RidgeCV", 300, 40, 1000, alphas=ALPHAS, cv=5),
    *(estimator_row("LinearRegression", *shape) for shape in SHAPES),
    *(estimator_row("OrthogonalMatchingPursuit", *shape) for shape in SHAPES),
    *(estimator_row("ElasticNetCV", *shape) for shape in CV_SHAPES),
    *(estimator_row("LogisticRegression", *shape) for shape in SHAPES[:4]),
    *(estimator_row("LogisticRegression", *shape, l1_ratio=1, **LIBLINEAR) for shape in SHAPES[:4]),
    *(estimator_row("LogisticRegressionCV", *shape, **LOG_LOSS) for shape in CV_SHAPES),
    *(
        estimator_row("LogisticRegressionCV", *shape, l1_ratios=[1], **LOG_LOSS | LIBLINEAR)
        for shape in CV_SHAPES
    ),
    *(estimator_row("PoissonRegressor", *shape) for shape in SHAPES[:4]),
]
