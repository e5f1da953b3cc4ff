"""The estimators fit a sparse X as they do the dense one."""

import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from .problems import problem, some_weights, targets_for

estimators = pytest.importorskip("fastreg.estimators")

CASES = [
    ("squared", estimators.Lasso(0.05)),
    ("squared", estimators.ElasticNet(0.05, positive=True)),
    ("squared", estimators.LassoCV(alphas=10)),
    ("squared", estimators.ElasticNetCV(alphas=10, l1_ratio=[0.5, 1])),
    ("squared", estimators.LinearRegression()),
    ("squared", estimators.Ridge()),
    ("squared", estimators.RidgeCV()),
    ("squared", estimators.RidgeCV(cv=3)),
    ("logistic", estimators.LogisticRegression()),
    ("logistic", estimators.LogisticRegression(l1_ratio=1, solver="liblinear")),
    ("logistic", estimators.LogisticRegressionCV(Cs=3)),
    ("poisson", estimators.PoissonRegressor()),
]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize(("loss", "model"), CASES, ids=[repr(model) for _, model in CASES])
def test_the_fit_is_the_dense_one(kind, loss, model):
    X, y = problem()
    y, weights = targets_for(loss, y), some_weights(60) + 1
    dense = model.fit(X, y, weights).coef_, model.predict(X)
    assert_allclose(model.fit(kind(X), y, weights).coef_, dense[0], atol=1e-6)
    assert_allclose(model.predict(kind(X)), dense[1], atol=1e-5)
