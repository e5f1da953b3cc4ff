"""Ridge, whose alpha is the functions' l2."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.model_selection import GridSearchCV

from .._api.lasso import lasso
from .._inputs.containers import Array
from .._results.base import Fit
from .._solvers.least_squares import ridge, ridge_cv
from ._base import DenseRegressor, convergence_warnings, penalties, total_weight


class Ridge(DenseRegressor, linear_model.Ridge):
    """Minimise ‖y − Xw‖² + alpha·‖w‖², by `ridge`, or by `lasso` if `positive`.

    The parameters and attributes are those of `sklearn.linear_model.Ridge`.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets)."""
        X, targets, weights = self._data(X, y, sample_weight)
        l2 = self.alpha if np.isscalar(self.alpha) else self._alpha_for_each(targets)
        options: dict[str, Any] = {"intercept": self.fit_intercept, "weights": weights}
        if self.positive:
            self._keep(lasso(X, targets, 0.0, l2=l2, positive=True, **options), y)
        else:
            self._keep(ridge(X, targets, l2, **options), y)
        self.n_iter_, self.solver_ = np.ones(len(np.atleast_2d(targets)), int), "fastreg"
        return self

    def _alpha_for_each(self, y: Array) -> Array:
        alpha, count = penalties("alpha", np.ravel(self.alpha)), len(np.atleast_2d(y))
        if len(alpha) not in (1, count):
            raise ValueError(
                f"alpha must have one value or one for each of the {count} targets, "
                f"but has {len(alpha)}"
            )
        return alpha.squeeze()


class RidgeCV(DenseRegressor, linear_model.RidgeCV):
    """`Ridge` at the best of `alphas`: by exact leave-one-out (`ridge_cv`), or over `cv`.

    The parameters and attributes are those of `sklearn.linear_model.RidgeCV`.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets). `params` are routed to splitter and scorer."""
        if self.store_cv_results or (self.scoring is not None and self.cv is None):
            # These need each left-out prediction, which `ridge_cv` does not store.
            return super().fit(X, y, sample_weight, **params)
        X, targets, weights = self._data(X, y, sample_weight)
        self._routed(sample_weight, params)
        grid = penalties("alphas", self.alphas)
        if self.cv is None:
            self._keep(self._leave_one_out(X, targets, weights, grid), y)
        else:
            best = self._search(X, y, weights, grid, params)
            self.coef_, self.intercept_ = best.coef_, best.intercept_
        return self

    def _leave_one_out(self, X: Array, y: Array, weights: Array | None, grid: Array) -> Fit:
        options: dict[str, Any] = {"intercept": self.fit_intercept, "weights": weights}
        with warnings.catch_warnings():  # as its namesake, it takes `alphas` as they are
            warnings.filterwarnings("ignore", "In .* the least penalty of the grid")
            fit = ridge_cv(X, y, grid, **options)
        scores = fit.scores.astype(float) * (-total_weight(X, weights) / len(X))
        if self.alpha_per_target or y.ndim == 1:
            self.alpha_, self.best_score_ = fit.l2, scores.max(axis=-1)
            return fit
        scores = scores.mean(axis=0)
        self.alpha_, self.best_score_ = grid[scores.argmax()], scores.max()
        return fit if (fit.l2 == self.alpha_).all() else ridge(X, y, self.alpha_, **options)

    def _search(
        self, X: Array, y: Any, weights: Array | None, grid: Array, params: dict[str, Any]
    ) -> Ridge:
        if self.alpha_per_target:
            raise ValueError(f"alpha_per_target=True needs cv=None, but cv is {self.cv!r}")
        model = Ridge(fit_intercept=self.fit_intercept)
        if get_config()["enable_metadata_routing"]:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(model, {"alpha": grid}, cv=self.cv, scoring=self.scoring)
        search.fit(X, y, **params, **({} if weights is None else {"sample_weight": weights}))
        self.alpha_, self.best_score_ = search.best_params_["alpha"], search.best_score_
        return search.best_estimator_
