"""A short cut past the driver, for one small problem."""

from typing import Any

import numpy as np

from ..._batch import is_small_and_dense
from ..._results.lasso import LassoFit
from ...kernels.lasso_solver.problem import default_tol
from ...kernels.lasso_solver.single import lasso as lasso_kernel
from ...kernels.lasso_solver.single import plain_words
from ...kernels.lasso_solver.top import top_chunk, top_workspace
from ...kernels.status import Status

_FLOAT64, _TOL = np.dtype(float), default_tol(8)

_CONVERGED: tuple[Any, Any] = np.int8(Status.CONVERGED), np.True_

# Elements of an X that solves in a few milliseconds at worst.
_SMALL = 20_000


def solve_small(X: Any, y: Any, l1: Any, l2: Any, options: dict[str, Any]) -> LassoFit | None:
    """One small, clean float64 problem takes less time to solve than the driver does to run.

    None leaves the call, with whatever is wrong or unusual about it, to the driver.
    """
    if not (type(X) is type(y) is np.ndarray and X.dtype == y.dtype == _FLOAT64):
        return None
    if not (X.ndim == 2 and y.ndim == 1 and 0 < X.size <= _SMALL and X.flags.forc and y.flags.forc):
        return None
    if not (isinstance(l1, float | int) and isinstance(l2, float | int) and l1 + l2 < np.inf):
        return None
    if not (loss := options["loss"]).is_squared():  # not worth compiling its solver a second time
        return None
    (n, p), intercept = X.shape, options["centre"]
    solution, tol = np.zeros(p + 1), _TOL if options["tol"] is None else options["tol"]
    problem = (
        X,
        y,
        float(l1),
        solution[: p + intercept],
        np.empty(plain_words(loss, n, p)),
        float(l2),
    )
    choices = options["positive"], intercept, options["standardize"], None, None
    status, n_iter, gap = lasso_kernel(
        *problem, *choices, tol, options["max_iter"], loss, None, None, None, None
    )
    if status:
        return None
    numbers: tuple[Any, ...] = solution[-1], np.float64(gap), np.int64(n_iter)
    return LassoFit(*_CONVERGED, solution[:-1], *numbers)


def small_top(X: Any, y: Any) -> Any:
    """Likewise for `l1_max` without options."""
    if not (
        is_small_and_dense(y) and type(X) is np.ndarray and X.dtype == y.dtype and X.flags.forc
    ):
        return None
    if X.ndim != 2 or X.shape[:1] != y.shape or not 0 < X.size <= _SMALL:
        return None
    top = np.empty(1, X.dtype)
    return (
        top[0]
        if top_chunk(X[None], y[None], -np.inf, top, top_workspace(len(y), X.shape[1], 1))
        else None
    )
