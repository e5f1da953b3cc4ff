"""The estimators beside scikit-learn's own, both at their default accuracy."""

import numpy as np
from sklearn import linear_model
from sklearn.base import clone

from fastreg import estimators

from .rows import OURS, Row, regression, sample

ALPHAS = np.geomspace(1e-3, 1e2, 20)


def estimator_row(name, n, p, targets=1, dtype=np.float64, **parameters):
    def make():
        X, y = regression(targets, n, p, shared=True, k=max(p // 50, 5), dtype=dtype)
        X, y = X * n**0.5, np.ascontiguousarray(y.T * n**0.5 + 1).squeeze()
        return X, y, getattr(linear_model, name)(**parameters).fit(X, y)

    def contender(module):
        return lambda data: lambda: getattr(module, name)(**parameters).fit(*data[:2])

    def check(data, model, contender):
        X, y, reference = data
        rows = X[sample(n, 50)]

        def agrees(other):
            return abs(model.predict(rows) - other.predict(rows)).max() < 0.05 * y.std()

        # At its default tolerance, scikit-learn can be the one that is off.
        strict = {"tol": 1e-9, "max_iter": 10**5} if "tol" in reference.get_params() else {}
        assert agrees(reference) or agrees(
            clone(reference).set_params(**strict).fit(X.astype(float), y.astype(float))
        )

    options = "".join(f", {key}" for key in parameters if key not in ("alpha", "alphas"))
    label = f"{name} {n}×{p}" + f", {targets:,} targets" * (targets > 1) + options
    label += ", float32" * (dtype == np.float32)
    contenders = {OURS: contender(estimators), "scikit-learn": contender(linear_model)}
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
]
