"""What the lasso family shares: its inputs, its options, and the call into its kernel."""

from typing import Any

import numpy as np

from ..._batch import Chunk, Spec, frozen
from ..._batch.regression import REGRESSION_INPUTS
from ..._inputs.checks import NON_NEGATIVE, Array, Range, flag, masks_as_weights, whole_number
from ...kernels.lasso_solver.basis import wants_whole_gram
from ...kernels.lasso_solver.paths import Inputs, Outputs, Task, lasso_words, path_chunk
from ...kernels.lasso_solver.problem import Settings, default_tol
from .rescue import rescue

INPUTS = {
    **REGRESSION_INPUTS,
    "l2": Spec("", float, NON_NEGATIVE),
    "penalty_factor": Spec("p", float, NON_NEGATIVE, optional=True),
}
DESIGN = ("X", "weights")
GRID_SIZE = 100
_RATIO = Range("above 0 and at most 1", np.finfo(float).tiny, 1.0)
_NO_TOP, _NO_GRID, _NONE = np.empty((0, 2)), np.empty((0, 0)), frozen(np.empty((1, 0)))
_FIRST = np.zeros((1, 1), np.intp)


def data_of(X: Any, y: Any, weights: Any, l2: Any, penalty_factor: Any) -> dict[str, Any]:
    X, y, weights = masks_as_weights(X, y, weights)
    return {"X": X, "y": y, "weights": weights, "l2": l2, "penalty_factor": penalty_factor}


def options_of(
    positive: Any, intercept: Any, standardize: Any, tol: Any, max_iter: Any
) -> dict[str, Any]:
    return {
        "positive": flag("positive", positive),
        "centre": flag("intercept", intercept),
        "standardize": flag("standardize", standardize),
        "tol": None if tol is None else NON_NEGATIVE.scalar("tol", tol),
        "max_iter": whole_number("max_iter", max_iter),
    }


def grid_of(l1s: Any, n_l1s: Any, min_ratio: Any) -> dict[str, Any]:
    """The arguments of `run` that describe the default grid, if that is used."""
    if l1s is None:
        ratio = 0.0 if min_ratio is None else _RATIO.scalar("min_ratio", min_ratio)
        return {"A": whole_number("n_l1s", n_l1s), "min_ratio": ratio}
    if n_l1s != GRID_SIZE or min_ratio is not None:
        raise ValueError(
            "n_l1s and min_ratio describe the default grid: pass them or l1s, not both"
        )
    return {}


def cost(c: Chunk, penalties: int = 1) -> float:
    """Rough nanoseconds for one path."""
    support = min(c.n, c.p, 10 + c.p // 20)
    each = 200 + 0.02 * c.n * c.p + 0.05 * c.p * support**2 + penalties * (50 + 0.1 * c.p * support)
    if wants_whole_gram(c.n, c.p, c.per_design, penalties):
        return each + c.n * c.p * (0.5 + 0.01 * c.p) / c.per_design
    return each + c.n * c.p * (1 + 0.2 * penalties)


def new_outputs(c: Chunk, A: int) -> Outputs:
    shape = c.count, A
    coef = np.empty((*shape, c.p), c.dtype)
    numbers = np.empty(shape, c.dtype), np.empty(shape, c.dtype), np.empty(shape, np.int64)
    return outputs(coef, *numbers, np.empty(shape, np.int8))


def outputs(coef: Array, intercept: Array, gap: Array, n_iter: Array, status: Array) -> Outputs:
    return Outputs(coef, intercept, gap, n_iter, status, _NO_TOP, _NO_GRID)


def settings_of(c: Chunk) -> Settings:
    tol = default_tol(c.dtype.itemsize) if c.tol is None else c.tol
    return Settings(c.positive, c.centre, c.standardize, tol, c.max_iter)


def solve_paths(
    c: Chunk, out: Outputs, l1s: Array = _NONE, *, w0: Array = _NONE, only_unsolved: bool = False
) -> None:
    """Solve the chunk at `l1s`, (m, A)."""
    A, settings = out.status.shape[1], settings_of(c)
    order = _FIRST if A == 1 else (-l1s).argsort()
    weights, l1s, l2 = frozen(c.weights), frozen(l1s), frozen(c.l2)
    inputs = Inputs(weights, c.y, l1s, order, l2, c.penalty_factor, w0)
    for_x, for_rest = lasso_words(c.n, c.p, c.per_design, A)
    work = np.empty(for_rest)

    def solve(out: Outputs, basis: Array, loaded: bool) -> None:
        task = Task(c.per_design, getattr(c, "min_ratio", 0.0), loaded, only_unsolved)
        path_chunk(c.X, inputs, settings, task, out, basis, work, c.control)

    c.with_design(solve, out, for_x, key=A)
    rescue(c, inputs, settings, out)
