"""A short cut past the driver, for one small problem."""

from typing import Any

import numpy as np

from ..kernels.base.status import Status
from ..kernels.sparse.paths import default_tol
from ..kernels.sparse.single import lasso as lasso_kernel
from ..kernels.sparse.single import lasso_workspace
from .results import LassoFit

_FLOAT64, _TOL = np.dtype(float), default_tol.py_func(8)

_CONVERGED: tuple[Any, Any] = np.int8(Status.CONVERGED), np.True_

# Elements of an X that solves in a few milliseconds at worst.
_SMALL = 20_000


def solve_small(X: Any, y: Any, l1: Any, l2: Any, options: dict[str, Any]) -> LassoFit | None:
    """One small, clean float64 problem takes a tenth as long to solve as the driver does to run.

    None leaves the call, with whatever is wrong or unusual about it, to the driver.
    """
    if not (type(X) is type(y) is np.ndarray and X.dtype == y.dtype == _FLOAT64):
        return None
    if not (X.ndim == 2 and y.ndim == 1 and 0 < X.size <= _SMALL and X.flags.forc and y.flags.forc):
        return None
    if not (isinstance(l1, float | int) and isinstance(l2, float | int) and l1 + l2 < np.inf):
        return None
    (n, p), intercept = X.shape, options["intercept_wanted"]
    solution, tol = np.zeros(p + 1), _TOL if options["tol"] is None else options["tol"]
    problem = X, y, float(l1), solution[: p + intercept], lasso_workspace(n, p), float(l2)
    choices = options["positive"], intercept, options["standardize"]
    status, n_iter, gap = lasso_kernel(*problem, *choices, None, None, tol, options["max_iter"])
    if status:
        return None
    numbers: tuple[Any, ...] = solution[-1], np.float64(gap), np.int64(n_iter)
    return LassoFit(*_CONVERGED, solution[:-1], *numbers)
