"""The lasso family on scikit-learn's scale, where the loss is divided by the total weight."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED

from .._api.lasso import l1_max, lasso, lasso_path
from .._inputs.containers import Array
from .._results.lasso import LassoFit
from ._base import DenseRegressor, convergence_warnings, penalties, total_weight

# Splits and targets are solved in groups of about this many numbers, but enough to fill threads.
_GROUP, _LEAST_SPLITS = 2**20, 10


class _Sparse(DenseRegressor):
    """One iteration of scikit-learn's may move every coefficient, so p steps count as one."""

    def _options(self, X: Array) -> dict[str, Any]:
        return {
            "intercept": self.fit_intercept,
            "positive": self.positive,
            "tol": self.tol,
            "max_iter": min(int(self.max_iter or 2**62) * X.shape[1], 2**62),
        }

    def _solve(
        self, X: Array, y: Array, weights: Array | None, alpha: Any, ratio: float, **options: Any
    ) -> LassoFit:
        """The fit at `alpha`; sets `n_iter_` and `dual_gap_`."""
        total = total_weight(X, weights)
        l1, l2 = total * alpha * ratio, total * alpha * (1 - ratio)
        fit = lasso(X, y, l1, l2=l2, weights=weights, **self._options(X), **options)
        errors = fit.coef @ X.T
        errors += fit.intercept[..., None]
        errors -= y
        loss = np.vecdot(errors, errors if weights is None else errors * weights)
        penalty = 2 * l1 * abs(fit.coef).sum(-1) + l2 * np.vecdot(fit.coef, fit.coef)
        self.dual_gap_ = (fit.gap * (loss + penalty) / (2 * total)).astype(X.dtype)
        self.n_iter_ = np.maximum(-(-fit.n_iter // X.shape[1]), 1).tolist()
        return fit


class _FixedPenalty(_Sparse):
    __metadata_request__fit = {"check_input": UNUSED}

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets). Input is always checked."""
        X, targets, weights = self._data(X, y, sample_weight)
        start = getattr(self, "coef_", None) if self.warm_start else None
        if start is not None and np.shape(start) != (shape := (*targets.shape[:-1], X.shape[1])):
            raise ValueError(
                f"warm_start needs coef_ of shape {shape}, but it has shape {np.shape(start)}"
            )
        self._keep(self._solve(X, targets, weights, self.alpha, self.l1_ratio, w0=start), y)
        return self


class ElasticNet(_FixedPenalty, linear_model.ElasticNet):
    """Minimise ‖y − Xw‖²/(2n) + alpha·l1_ratio·‖w‖₁ + ½·alpha·(1 − l1_ratio)·‖w‖², by `lasso`.

    The parameters and attributes are those of `sklearn.linear_model.ElasticNet`.
    """


class Lasso(_FixedPenalty, linear_model.Lasso):
    """Minimise ‖y − Xw‖²/(2n) + alpha·‖w‖₁, by `lasso`.

    The parameters and attributes are those of `sklearn.linear_model.Lasso`.
    """


class LassoCV(_Sparse, linear_model.LassoCV):
    """`Lasso` at the alpha with the least error over the splits of `cv`, by `lasso_path`.

    The parameters and attributes are those of `sklearn.linear_model.LassoCV`. y may also be
    (n, targets): each target then gets its own alpha, and attributes gain a leading axis.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets). `params` are routed to the splitter."""
        X, targets, weights = self._data(X, y, sample_weight)
        splits = check_cv(self.cv).split(X, targets.T, **self._routed(sample_weight, params))
        threads = self.n_jobs and effective_n_jobs(self.n_jobs)
        self.alphas_ = grid = self._grid(X, targets, weights, threads)
        errors = list(self._errors(X, np.atleast_2d(targets), weights, splits, threads))
        if not errors:
            raise ValueError("cv must give a split whose training and test rows both have weight")
        self.mse_path_ = np.stack(errors, axis=-1).reshape(*grid.shape, -1)
        best = self.mse_path_.mean(axis=-1).argmin(axis=-1, keepdims=True)
        self.alpha_ = np.take_along_axis(grid, best, axis=-1)[..., 0][()]
        self._keep(self._solve(X, targets, weights, self.alpha_, 1.0, threads=threads), targets)
        return self

    def _grid(self, X: Array, y: Array, weights: Array | None, threads: int | None) -> Array:
        """Descending alphas for each target."""
        if np.ndim(self.alphas):
            return np.tile(np.sort(penalties("alphas", self.alphas))[::-1], (*y.shape[:-1], 1))
        options = {"intercept": self.fit_intercept, "positive": self.positive, "threads": threads}
        top = l1_max(X, y, weights=weights, **options).astype(float) / total_weight(X, weights)
        return np.multiply.outer(top, np.geomspace(1, self.eps, self.alphas))

    def _errors(
        self, X: Array, y: Array, weights: Array | None, splits: Iterable[Any], threads: int | None
    ) -> Iterator[Array]:
        """Each split's mean squared errors, (targets, A). Its training rows are weights on X."""
        (n, p), grid = X.shape, np.atleast_2d(self.alphas_)
        weights, rows = np.ones(n) if weights is None else weights, np.arange(n)
        paths = max(_GROUP // (grid.shape[1] * (n + p)), 1)
        usable = (split for split in splits if all(weights[side].any() for side in split))
        while group := list(islice(usable, max(paths // len(y), _LEAST_SPLITS))):
            kept = weights * np.array([np.bincount(rows[train], minlength=n) for train, _ in group])
            errors = np.empty((len(group), *grid.shape))
            for part in np.array_split(range(len(y)), math.ceil(len(y) / paths)):
                l1s = kept.sum(axis=1)[:, None, None] * grid[part]
                options = {"weights": kept[:, None], "threads": threads, **self._options(X)}
                path = lasso_path(X, y[part], l1s, **options)
                for k, (_, test) in enumerate(group):
                    residual = path.coef[k].reshape(-1, p) @ X[test].T
                    residual = residual.reshape(len(part), grid.shape[1], -1)
                    residual += path.intercept[k, ..., None]
                    residual -= y[part][:, None, test]
                    share = weights[test] / weights[test].sum()
                    errors[k, part] = np.square(residual, out=residual) @ share
            yield from errors
