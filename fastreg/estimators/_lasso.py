"""The lasso family on scikit-learn's scale, where the loss is divided by the total weight."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED

from .. import Fit, LassoFit, l1_max, lasso, lasso_path
from .._inputs.containers import Array
from ..kernels.lasso_solver.problem import default_tol
from ._base import Regressor, convergence_warnings, l1_ratios, penalties, sample_size
from ._splits import SplitWeights, squared_errors, weighted_splits

# An L2 term makes the gap of second order in the error. This share of `tol` makes up for that.
_WITH_L2 = 0.01


class _WithL1(Regressor):
    """One iteration of scikit-learn's may move every coefficient, so p steps count as one."""

    def _options(self, X: Array) -> dict[str, Any]:
        return {
            "intercept": self.fit_intercept,
            "positive": self.positive,
            "tol": self.tol,
            "max_iter": min(int(self.max_iter or 2**62) * X.shape[1], 2**62),
        }

    def _solve(
        self, X: Array, y: Array, weights: Array | None, alpha: Any, ratio: Any, **options: Any
    ) -> LassoFit:
        """The fit at `alpha`; sets `n_iter_` and `dual_gap_`."""
        total = sample_size(X, weights)
        l1, l2 = total * alpha * ratio, total * alpha * (1 - ratio)
        options |= self._options(X) | {"tol": self.tol * (_WITH_L2 if np.any(l2) else 1)}
        fit = lasso(X, y, l1, l2=l2, weights=weights, **options)
        errors = fit.coef @ X.T
        errors += fit.intercept[..., None]
        errors -= y
        loss = np.vecdot(errors, errors if weights is None else errors * weights)
        penalty = 2 * l1 * abs(fit.coef).sum(-1) + l2 * np.vecdot(fit.coef, fit.coef)
        self.dual_gap_ = (fit.gap * (loss + penalty) / (2 * total)).astype(X.dtype)
        self.n_iter_ = np.maximum(-(-fit.n_iter // X.shape[1]), 1).tolist()
        return fit


class _FixedPenalty(_WithL1):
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


class _ChosenPenalty(_WithL1):
    def _choose(self, X: Any, y: Any, weights: Any, ratios: Array, params: dict[str, Any]) -> Any:
        """Fit each target at its best alpha and ratio, and return that ratio."""
        X, targets, checked = self._data(X, y, weights)
        splits = check_cv(self.cv).split(
            X, targets.T, **self._routed(weights, params).splitter.split
        )
        batch, threads = targets.shape[:-1], self.n_jobs and effective_n_jobs(self.n_jobs)
        grids = self._grids(X, np.atleast_2d(targets), checked, ratios, threads)
        usable = weighted_splits(splits, X.shape[0], checked)
        errors = self._errors(X, np.atleast_2d(targets), grids, ratios, usable, threads)

        best = errors.mean(axis=-1).reshape(len(grids), -1).argmin(axis=1)
        row, column = np.unravel_index(best, grids.shape[1:])
        self.alpha_ = grids[np.arange(len(grids)), row, column].reshape(batch)[()]
        ratio, several = ratios[row].reshape(batch)[()], len(ratios) > 1
        shown = grids if several and not np.ndim(self.alphas) else grids[:, 0]
        self.alphas_ = shown.reshape(*batch, *shown.shape[1:])
        self.mse_path_ = errors.reshape(*batch, *errors.shape[1 if several else 2 :])
        self._keep(self._solve(X, targets, checked, self.alpha_, ratio, threads=threads), targets)
        return ratio

    def _grids(
        self, X: Array, y: Array, weights: Array | None, ratios: Array, threads: int | None
    ) -> Array:
        """Descending alphas, (targets, ratios, A)."""
        if np.ndim(self.alphas):
            return np.tile(
                np.sort(penalties("alphas", self.alphas))[::-1], (len(y), len(ratios), 1)
            )
        if not ratios.all():
            raise ValueError(
                "l1_ratio=0 has no largest alpha: pass alphas as a list, or use RidgeCV"
            )
        options = {"intercept": self.fit_intercept, "positive": self.positive, "threads": threads}
        top = l1_max(X, y, weights=weights, **options).astype(float) / sample_size(X, weights)
        grids = top[:, None, None] / ratios[:, None] * np.geomspace(1, self.eps, self.alphas)
        return np.where(grids == 0, np.finfo(float).resolution, grids)  # as for its namesake

    def _errors(
        self,
        X: Array,
        y: Array,
        grids: Array,
        ratios: Array,
        splits: Iterable[SplitWeights],
        threads: int | None,
    ) -> Array:
        """The mean squared errors, (targets, ratios, A, splits)."""

        def fit(targets: slice, kept: Array) -> Fit:
            total = kept.sum(axis=-1)[..., None, None] * grids[targets]
            l1s, l2s = total * ratios[:, None], total * (1 - ratios[:, None])
            options = {"weights": kept[:, :, None], "threads": threads, **self._options(X)}
            # At scikit-learn's 1e-4, held-out errors are off by percents, and move the choice.
            options["tol"] = min(self.tol, default_tol(X.dtype.itemsize))
            return lasso_path(X, y[targets, None], l1s, l2s=l2s, **options)

        scored = squared_errors(X, y, splits, grids[0].size, fit)
        return np.stack([errors for _, errors in scored], axis=-1).reshape(*grids.shape, -1)


class LassoCV(_ChosenPenalty, linear_model.LassoCV):
    """`Lasso` at the alpha with the least error over the splits of `cv`, by `lasso_path`.

    The parameters and attributes are those of `sklearn.linear_model.LassoCV`. y may also be
    (n, targets): each target then gets its own alpha, and attributes gain a leading axis.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets). `params` are routed to the splitter."""
        self._choose(X, y, sample_weight, np.ones(1), params)
        return self


class ElasticNetCV(_ChosenPenalty, linear_model.ElasticNetCV):
    """`ElasticNet` at the alpha and the l1_ratio with the least error over the splits of `cv`.

    The parameters and attributes are those of `sklearn.linear_model.ElasticNetCV`. y may also be
    (n, targets), as for `LassoCV`.
    """

    @convergence_warnings
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets). `params` are routed to the splitter."""
        self.l1_ratio_ = self._choose(
            X, y, sample_weight, l1_ratios("l1_ratio", self.l1_ratio), params
        )
        return self
