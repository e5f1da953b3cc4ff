"""The estimators beside their namesakes in other libraries, all at their default accuracy."""

from importlib import import_module

import numpy as np
from sklearn import linear_model

from .rows import OURS, Row, regression, sample

SKLEARN = "sklearn.linear_model"
ALPHAS = np.geomspace(1e-3, 1e2, 20)


def strict_fit(name, parameters, X, y):
    """scikit-learn's answer in float64, at a tolerance that leaves no doubt."""
    model = getattr(linear_model, name)(**parameters)
    if "max_iter" in model.get_params():
        model.set_params(tol=1e-9, max_iter=10**5)
    return model.fit(X.astype(float), y.astype(float))


def estimator_row(name, n, p, targets=1, dtype=np.float64, **parameters):
    def make():
        X, y = regression(targets, n, p, shared=True, k=max(p // 50, 5), dtype=dtype)
        X, y = X * n**0.5, np.ascontiguousarray(y.T * n**0.5 + 1).squeeze()
        return X, y, strict_fit(name, parameters, X, y)

    def contender(library, **settings):
        def prepare(data):
            model = getattr(import_module(library), name)
            return lambda: model(**parameters, **settings).fit(*data[:2])

        return prepare

    def check(data, model, contender):
        """Peers may stop at their default tolerance; fastreg must match a strict solve."""
        X, y, reference = data
        rows = X[sample(n, 50)]
        error = abs(model.predict(rows) - reference.predict(rows)).max() / y.std()
        assert error < (2e-3 if contender == OURS else 0.05)

    options = "".join(f", {key}" for key in parameters if key not in ("alpha", "alphas"))
    label = f"{name} {n}×{p}" + f", {targets:,} targets" * (targets > 1) + options
    label += ", float32" * (dtype == np.float32)
    contenders = {OURS: contender("fastreg.estimators"), "scikit-learn": contender(SKLEARN)}
    if name in ("Lasso", "ElasticNet") and n > p:
        contenders["scikit-learn, Gram"] = contender(SKLEARN, precompute=True)
    if name in ("Lasso", "ElasticNet") and targets == 1 and dtype == np.float64:
        ratio = {"l1_ratio": 0.5} if name == "ElasticNet" else {}  # celer's default differs
        contenders |= {library: contender(library, **ratio) for library in ("celer", "skglm")}
    return Row("Estimators", label, make, contenders, check)


SHAPES = (32, 8), (442, 10), (20_000, 100), (500, 3000), (300, 40, 10_000)
ROWS = [
    *(estimator_row("Lasso", *shape, alpha=0.05) for shape in SHAPES),
    estimator_row("ElasticNet", 32, 8, alpha=0.05),
    estimator_row("ElasticNet", 500, 3000, alpha=0.05),
    estimator_row("ElasticNet", 300, 40, 10_000, alpha=0.05),
    *(estimator_row("LassoCV", *shape) for shape in [*SHAPES[:3], (100, 500)]),
    *(estimator_row("Ridge", *shape) for shape in SHAPES),
    *(estimator_row("RidgeCV", *shape, alphas=ALPHAS) for shape in SHAPES),
    estimator_row("RidgeCV", 442, 10, cv=5),
    estimator_row("RidgeCV", 300, 40, 1000, alphas=ALPHAS, cv=5),
    *(estimator_row("LinearRegression", *shape) for shape in SHAPES),
    *(estimator_row("ElasticNetCV", *shape) for shape in [*SHAPES[:3], (100, 500)]),
]
