"""Ridge, whose alpha is the functions' l2."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.model_selection import GridSearchCV, check_cv

from .. import Fit, lasso, ridge, ridge_cv
from .._inputs.containers import Array, is_sparse
from ._base import Regressor, convergence_warnings, penalties, sample_size
from ._splits import SplitWeights, squared_errors, weighted_splits

#: Scores that follow from squared errors, which all alphas and targets get in one batch.
_SQUARED = None, "r2", "neg_mean_squared_error"


class Ridge(Regressor, linear_model.Ridge):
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


class RidgeCV(Regressor, linear_model.RidgeCV):
    """`Ridge` at the best of `alphas`: by exact leave-one-out (`ridge_cv`), or over `cv`.

    The parameters and attributes are those of `sklearn.linear_model.RidgeCV`. `alpha_per_target`
    also works with `cv`: each target gets the alpha that it would get alone.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets). `params` are routed to splitter and scorer."""
        if self.store_cv_results or (
            self.cv is None and (self.scoring is not None or is_sparse(X))
        ):
            # `ridge_cv` does not store each left-out prediction, and needs a dense X.
            return super().fit(X, y, sample_weight, **params)
        X, targets, weights = self._data(X, y, sample_weight)
        routed, grid, fit = (
            self._routed(sample_weight, params),
            penalties("alphas", self.alphas),
            None,
        )
        options: dict[str, Any] = {"intercept": self.fit_intercept, "weights": weights}
        if self.cv is None:
            fit = ridge_cv(X, targets, grid, **options)
            scores = fit.scores.astype(float) * (-sample_size(X, weights) / X.shape[0])
        elif self.scoring in _SQUARED:
            splits = check_cv(self.cv).split(X, targets.T, **routed.splitter.split)
            scores = self._split_scores(
                X, targets, grid, weighted_splits(splits, X.shape[0], weights)
            )
        else:
            columns = np.atleast_2d(targets) if self.alpha_per_target else [targets.T]
            found = np.array([self._search(X, column, weights, grid, params) for column in columns])
            scores = found if len(found) > 1 else found[0]

        if scores.ndim > 1 and not self.alpha_per_target:
            scores = scores.mean(axis=0)
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=-1)
        self.alpha_, self.best_score_ = grid[best], np.fmax.reduce(scores, axis=-1)
        if fit is not None and (fit.l2 == self.alpha_).all():
            self._keep(fit, y)
        else:
            self._keep(ridge(X, targets, self.alpha_, **options), y)
        return self

    def _split_scores(
        self, X: Array, y: Array, grid: Array, splits: Iterable[SplitWeights]
    ) -> Array:
        """The mean over the splits of each target's score at each alpha."""
        Y = np.atleast_2d(y)

        def fit(targets: slice, kept: Array) -> Fit:
            options: dict[str, Any] = {"intercept": self.fit_intercept, "weights": kept[:, None]}
            return ridge(X, Y[targets, None], grid, **options)

        scored = list(squared_errors(X, Y, splits, len(grid), fit))
        # R² has no meaning on one row, and scikit-learn then takes the first alpha.
        single = any(np.count_nonzero(split.held) < 2 for split, _ in scored)
        if single or self.scoring == "neg_mean_squared_error":
            scores = [-errors for _, errors in scored]
        else:
            scores = [_r2(errors, Y, split.held) for split, errors in scored]
        return np.mean(scores, axis=0).reshape(*y.shape[:-1], -1)

    def _search(
        self, X: Array, y: Array, weights: Array | None, grid: Array, params: dict[str, Any]
    ) -> Array:
        """Each alpha's mean score, by any scorer."""
        model = Ridge(fit_intercept=self.fit_intercept)
        if get_config()["enable_metadata_routing"]:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(model, {"alpha": grid}, cv=self.cv, scoring=self.scoring, refit=False)
        search.fit(X, y, **params, **({} if weights is None else {"sample_weight": weights}))
        return search.cv_results_["mean_test_score"]


def _r2(errors: Array, y: Array, weights: Array) -> Array:
    """From mean squared errors, (targets, A). As in scikit-learn, a constant y scores 0 or 1."""
    y, shares = y[:, weights > 0], weights[weights > 0] / weights.sum()
    variance = (np.square(y - (y @ shares)[:, None]) @ shares)[:, None]
    constant = (y == y[:, :1]).all(axis=1, keepdims=True)
    return np.where(constant, errors == 0, 1 - errors / np.where(constant, 1, variance))
