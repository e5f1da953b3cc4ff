"""Regularising by stopping gradient descent early."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._api.descent import early_stop
from .._inputs.checks import FRACTION, flag, whole_number
from .._inputs.containers import Array
from ._base import Regressor, convergence_warnings


class EarlyStoppingRegressor(RegressorMixin, Regressor):
    """Gradient descent on ½‖y − Xw‖² from w = 0, stopped for each target by `early_stop`.

    `rule` is "gcv", "discrepancy" (which needs `noise`, the standard deviation of y's errors) or
    "holdout" (on a `validation_fraction` of the rows, drawn by `random_state`). The default
    `step_size` is 1 / ‖X‖₂², and `max_iter` limits the steps, at no cost for each.

    Besides `coef_` and `intercept_`, a fit sets `n_iter_` (the steps), `step_size_`, `alpha_` (the
    penalty at which `Ridge` acts alike) and `condition_`, with one value for each target.

    There is no `sample_weight`: scikit-learn takes a weight of 2 to mean a repeated row, which
    would validate against itself. `early_stop` takes weights.
    """

    _takes_sparse = False

    def __init__(
        self,
        rule: str = "gcv",
        *,
        noise: Any = None,
        step_size: float | None = None,
        max_iter: int | None = None,
        validation_fraction: float = 0.2,
        fit_intercept: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.rule = rule
        self.noise = noise
        self.step_size = step_size
        self.max_iter = max_iter
        self.validation_fraction = validation_fraction
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.random_state = random_state

    @convergence_warnings
    def fit(self, X: Any, y: Any) -> Self:
        """Fit X, (n, p), to y, (n,) or (n, targets)."""
        X, targets, _ = self._data(X, y, None)
        fit = early_stop(
            X,
            targets,
            step_size=self.step_size,
            intercept=flag("fit_intercept", self.fit_intercept),
            standardize=self.standardize,
            **self._rule(targets),
        )
        self._keep(fit, y)
        self.n_iter_, self.step_size_ = fit.steps, fit.step_size
        self.alpha_, self.condition_ = fit.l2_equivalent, fit.condition
        return self

    def _rule(self, y: Array) -> dict[str, Any]:
        """Only what the rule uses, so that one parameter grid can span all rules."""
        options: dict[str, Any] = {"rule": self.rule}
        if self.max_iter is not None:
            options["max_steps"] = whole_number("max_iter", self.max_iter, 0)
        if self.rule == "discrepancy" and self.noise is not None:
            options["noise"] = noise = np.squeeze(self.noise)
            if noise.shape not in ((), y.shape[:-1]):
                raise ValueError(
                    f"noise must have one value or one for each target, but has shape {noise.shape}"
                )
        if self.rule == "holdout":
            seed = self.random_state
            seed = (
                seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
            )
            share = FRACTION.scalar("validation_fraction", self.validation_fraction)
            options |= {"holdout": share, "seed": seed}
        return options

    def predict(self, X: Any) -> Array:
        """Predictions (m,) or (m, targets), for X of shape (m, p)."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
