"""Poisson regression with a log link."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.metrics import d2_tweedie_score
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import glm
from .._inputs.containers import Array
from ..losses import Poisson
from ._base import (
    Estimator,
    checked_weights,
    convergence_warnings,
    is_clean,
    sample_size,
)
from ._quasi_newton import quasi_newton


class PoissonRegressor(Estimator, linear_model.PoissonRegressor):
    """Minimise the mean of e^η − yη, plus ½·alpha·‖w‖², by `glm`.

    The parameters and attributes are those of `sklearn.linear_model.PoissonRegressor`.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X, (n, p), to counts or rates y, (n,)."""
        self._check(X, y)
        clean = is_clean(X, y) and y.ndim == 1
        X, y = self._validated(X, y, clean, y_numeric=True)
        weights = checked_weights(sample_weight, X.shape[0])
        y, l2 = y.astype(X.dtype, copy=False), self.alpha * sample_size(X, weights)
        quick = quasi_newton(X, y, Poisson(), l2, self.fit_intercept, weights, self.tol)
        fit = quick or glm(X, y, "poisson", l2=l2, intercept=self.fit_intercept, weights=weights)
        self.coef_, self.n_iter_ = fit.coef, max(int(fit.n_iter), 1)
        self.intercept_ = fit.intercept if self.fit_intercept else 0.0
        return self

    def predict(self, X: Any) -> Array:
        """The expected counts, (m,), for X of shape (m, p)."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=True, reset=False)
        return np.exp(X @ self.coef_ + self.intercept_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the deviance that is explained. NaN if every count is 0."""
        if not np.any(y):
            return np.nan
        return d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1)
