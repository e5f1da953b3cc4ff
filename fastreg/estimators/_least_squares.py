"""Ordinary least squares."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model

from .. import lasso, ols, ridge
from .._inputs.containers import Array, is_sparse
from ._base import Regressor, convergence_warnings

# Eigenvalues of a Gram matrix above this share of the largest keep half of their digits.
_RESOLVED = 1e-8


class LinearRegression(Regressor, linear_model.LinearRegression):
    """Minimise ‖y − Xw‖², by `ols`, or by `lasso` if `positive`.

    The parameters and attributes are those of `sklearn.linear_model.LinearRegression`.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets)."""
        X, targets, weights = self._data(X, y, sample_weight)
        options: dict[str, Any] = {"intercept": self.fit_intercept, "weights": weights}
        if self.positive:
            self._keep(lasso(X, targets, 0.0, positive=True, **options), y)
        elif is_sparse(X):  # as in its namesake, there is no rank_ or singular_
            self._keep(ridge(X, targets, 0.0, **options), y)
        else:
            self._keep(fit := ols(X, targets, **options), y)
            self.rank_ = int(fit.rank.max())
            self.singular_ = self._singular_values(X, weights).astype(X.dtype)
        if np.asarray(y).ndim == 2:
            self.coef_: Array = np.atleast_2d(self.coef_)
        return self

    def _singular_values(self, X: Array, weights: Array | None) -> Array:
        """Of the centred and weighted X; 0 beyond the rank."""
        A = X.astype(float, copy=False)
        if self.fit_intercept:
            shares = np.ones(X.shape[0]) if weights is None else weights
            A = A - shares @ A / shares.sum()
        if weights is not None:
            A = A * np.sqrt(weights)[:, None]
        with np.errstate(all="ignore"):
            gram = np.nan_to_num(A.T @ A if len(A) >= A.shape[1] else A @ A.T, posinf=0, neginf=0)
        squares, s = np.linalg.eigvalsh(gram)[::-1][: self.rank_], np.zeros(len(gram))
        if (squares > _RESOLVED * squares[:1]).all():
            s[: self.rank_] = np.sqrt(squares)
        else:
            s[: self.rank_] = np.linalg.svdvals(A)[: self.rank_]
        return s
