"""Between scikit-learn's conventions and those of the functions."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import check_array, validate_data

from .._inputs.checks import NON_NEGATIVE, Range
from .._inputs.containers import Array, real_array
from .._results.base import Fit
from .._results.warning import WARNING, SolverWarning

P = ParamSpec("P")
T = TypeVar("T")
FLOATS = np.float64, np.float32


class EstimatorWarning(SolverWarning, ConvergenceWarning):
    """Some targets did not converge."""

    # As their namesakes, the estimators take a grid as it is.
    gives_cautions = False


def convergence_warnings(fit: Callable[P, T]) -> Callable[P, T]:
    """Make the solvers that `fit` calls warn with `EstimatorWarning`."""

    @wraps(fit)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        token = WARNING.set(EstimatorWarning)
        try:
            return fit(*args, **kwargs)
        finally:
            WARNING.reset(token)

    return wrapper


class Estimator(BaseEstimator):
    _takes_sparse = True

    def _validated(self, X: Any, y: Any, clean: bool, **checks: Any) -> tuple[Any, Any]:
        formats = ("csc", "csr") if self._takes_sparse else False
        return validate_data(
            self, X, y, skip_check_array=clean, accept_sparse=formats, dtype=FLOATS, **checks
        )

    def _check(self, X: Any, y: Any) -> None:
        """What `validate_data` leaves unchecked."""
        if hasattr(self, "_parameter_constraints"):  # a namesake's, which nothing public checks
            self._validate_params()
        if np.ma.is_masked(X) or np.ma.is_masked(y):
            raise ValueError("X or y has masked entries: fill them, or remove their rows")

    def _routed(self, sample_weight: Any, params: dict[str, Any]) -> Bunch:
        """What metadata routing sends to `splitter.split`, such as `groups`, and `scorer.score`."""
        if get_config()["enable_metadata_routing"]:
            return process_routing(self, "fit", sample_weight=sample_weight, **params)
        if params:
            raise ValueError(
                f"passing {', '.join(params)} to fit needs "
                "sklearn.set_config(enable_metadata_routing=True)"
            )
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return Bunch(splitter=Bunch(split={}), scorer=Bunch(score=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.array_api_support = self._takes_sparse, False
        return tags


class Regressor(Estimator):
    """Fits all targets as one batch."""

    def _data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array | None]:
        """Checked X, y and weights. y is (n,) for one target, and else (targets, n)."""
        self._check(X, y)
        X, y = self._validated(X, y, is_clean(X, y), multi_output=True, y_numeric=True)
        if not isinstance(y, np.ndarray):
            raise TypeError("y is sparse, but must be dense: pass y.toarray()")
        y = y.astype(X.dtype, copy=False)
        return X, y.ravel() if y.size == len(y) else y.T, checked_weights(sample_weight, X.shape[0])

    def _keep(self, fit: Fit, y: Any) -> None:
        """Set `coef_` and `intercept_`, which has an axis for targets if the caller's y has."""
        self.coef_ = fit.coef
        self.intercept_ = fit.intercept if self.fit_intercept else 0.0
        if self.fit_intercept and not fit.intercept.ndim and np.asarray(y).ndim == 2:
            self.intercept_ = fit.intercept[None]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def is_clean(X: Any, y: Any) -> bool:
    """Whether scikit-learn's checks would change nothing. They cost more than a small fit."""
    if not all(type(a) is np.ndarray and a.dtype in FLOATS and a.size for a in (X, y)):
        return False
    if X.ndim != 2 or y.ndim not in (1, 2) or X.shape[0] != len(y):
        return False
    with np.errstate(all="ignore"):
        # BLAS sums squares several times faster than NumPy sums.
        sums = (a.ravel("K") @ a.ravel("K") if a.flags.forc else a.sum() for a in (X, y))
        return bool(np.isfinite(sum(sums)))


def checked_weights(sample_weight: Any, n: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    weights = check_array(sample_weight, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (n,):
        raise ValueError(f"sample_weight must have shape ({n},), but has shape {weights.shape}")
    NON_NEGATIVE.check("sample_weight", weights)
    if not weights.any():
        raise ValueError("sample_weight must have a positive weight, but all are zero")
    return weights


def sample_size(X: Array, weights: Array | None) -> float:
    return X.shape[0] if weights is None else weights.sum()


def penalties(name: str, values: Any) -> Array:
    """A checked list of penalties."""
    grid = np.array(real_array(name, values), float, ndmin=1)
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"{name} must be a list of numbers, but has shape {grid.shape}")
    NON_NEGATIVE.check(name, grid)
    return grid


def l1_ratios(name: str, values: Any) -> Array:
    """A checked list of the L1 term's shares of a penalty."""
    Range("from 0 to 1", high=1).check(name, ratios := penalties(name, values))
    return ratios
