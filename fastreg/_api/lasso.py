"""The lasso at one penalty, and along a path."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run, values
from .._batch.observations import OBSERVATIONS, observations
from .._inputs.checks import NON_NEGATIVE, Range, flag, whole_number
from .._inputs.containers import Array
from .._inputs.terms import bounds_of, lasso_penalty_of, loss_of
from .._results.lasso import L1Max, LassoFit, LassoPath
from .._solvers.lasso.routes import (
    cost,
    least_top_chunk,
    solve_lasso,
    solve_path,
    solve_top,
    top_cost,
)
from .._solvers.lasso.single import small_top, solve_small
from ..kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from ..kernels.losses import Loss
from ..kernels.penalties import Penalty
from .penalised import PENALTY_INPUTS, TOTAL, Bounds

INPUTS = {**OBSERVATIONS, **PENALTY_INPUTS, "total": TOTAL}
DESIGN = ("X", "weights")
GRID_SIZE = 100
_RATIO = Range("above 0 and at most 1", np.finfo(float).tiny, 1.0)
L1S = Spec("A", float, NON_NEGATIVE, optional=True)
_START = Spec("p", float, optional=True)
# The unpenalised columns are fitted this well before l1_max is read from the residual.
_TOP_TOL = 1e-12


def data_of(
    X: Any, y: Any, weights: Any, offset: Any, l2: Any, penalty_factor: Any, bounds: Any, total: Any
) -> dict[str, Any]:
    penalties = {"l2": l2, "penalty_factor": penalty_factor, **bounds_of(bounds), "total": total}
    return observations(X, y, weights, offset) | penalties


def options_of(
    data: dict[str, Any],
    loss: Any,
    penalty: Any,
    positive: Any,
    intercept: Any,
    standardize: Any,
    tol: Any,
    max_iter: Any,
) -> dict[str, Any]:
    return {
        "loss": loss_of(loss),
        "penalty": lasso_penalty_of(penalty, data),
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
    return {"min_ratio": 0.0}


def fit_outputs(axes: str = "") -> dict[str, Spec]:
    return {
        "coef": Spec(f"{axes} p"),
        "intercept": Spec(axes),
        "gap": Spec(axes),
        "n_iter": Spec(axes, np.int64),
    }


_LASSO = Job(
    inputs={**INPUTS, "l1": Spec("", float, NON_NEGATIVE), "w0": _START},
    outputs=fit_outputs(),
    result=LassoFit,
    solve=solve_lasso,
    cost=cost,
    design=DESIGN,
    takes_sparse=True,
)

_L1_MAX = Job(
    inputs=INPUTS,
    outputs={"values": Spec()},
    result=L1Max,
    solve=solve_top,
    cost=top_cost,
    design=DESIGN,
    takes_sparse=True,
    least_chunk=least_top_chunk,
)

_PATH = Job(
    inputs={**INPUTS, "l1s": L1S, "l2s": L1S, "w0": _START},
    outputs={**fit_outputs("A"), "l1s": Spec("A", float)},
    result=LassoPath,
    solve=solve_path,
    cost=lambda c: cost(c, c.A),
    design=DESIGN,
    takes_sparse=True,
    status_axes="A",
)


def lasso(
    X: ArrayLike,
    y: ArrayLike,
    l1: ArrayLike,
    *,
    loss: Loss | str = "squared",
    penalty: Penalty | None = None,
    l2: ArrayLike = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    bounds: Bounds | None = None,
    total: ArrayLike | None = None,
    w0: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> LassoFit:
    """Minimise Σ weightsᵢ·loss(ηᵢ, yᵢ) + l1·Σ penalty_factorⱼ·|wⱼ| + ½·l2·‖w‖².

    η is offset + intercept + Xw. `loss` is "squared", which is ½(η − y)², "logistic", "poisson" or
    one of `fastreg.losses`. **No intercept is fitted unless `intercept=True`**, and nothing is
    divided by n. X is (..., n, p); y, `weights` and `offset` are (..., n); `penalty_factor` and
    the start `w0` are (..., p). `positive` keeps w ≥ 0. `standardize` penalises as if each column
    had unit standard deviation, and leaves `coef` in the caller's units. A row of weight 0 is
    absent, even if it holds NaN.

    An instance has converged when its duality gap is at most `tol` (1e-8, or 1e-6 in float32)
    times its objective, plus a rounding floor of 64·eps times the deviance at w = 0.

    `bounds` is (low, high), each (..., p), a number or None, and `total`, (...), fixes Σw: with
    `positive`, that is the simplex. Constraints that no w meets give `NO_SOLUTION`.

    `penalty` may be `penalties.Group(labels)`, `penalties.MCP()` or `penalties.SCAD()`, in place
    of the L1 term. With the last two the fit is a stationary point reached from the lasso, and
    `gap` measures stationarity. With l1 = 0, a wide X gets just some exact fit: `basis_pursuit`
    finds the one of least L1 norm.
    """
    choices = loss, penalty, positive, intercept, standardize, tol, max_iter
    bare = penalty is weights is offset is penalty_factor is bounds is total is w0 is None
    bare = bare and threads is progress is None
    if bare and (fit := solve_small(X, y, l1, l2, options_of({}, *choices))):
        return fit
    arguments = data_of(X, y, weights, offset, l2, penalty_factor, bounds, total)
    options = options_of(arguments, *choices)
    return run(_LASSO, arguments | {"l1": l1, "w0": w0}, threads, progress, **options)


def l1_max(
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: Loss | str = "squared",
    penalty: Penalty | None = None,
    l2: ArrayLike = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    bounds: Bounds | None = None,
    total: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The least l1 at which `lasso`, with these options, sets every penalised coefficient to 0.

    Where `bounds` or `total` rule that out, it is the least l1 beyond which the fit stays the same.
    """
    bare = (
        penalty is weights is offset is penalty_factor is threads is progress is None
        and bounds is total is None
        and type(l2) is float
    )
    bare = bare and positive is intercept is standardize is False and l2 == 0 and loss == "squared"
    if bare and (top := small_top(X, y)):
        return top
    arguments = data_of(X, y, weights, offset, l2, penalty_factor, bounds, total)
    options = options_of(
        arguments, loss, penalty, positive, intercept, standardize, _TOP_TOL, DEFAULT_MAX_ITER
    )
    return values(_L1_MAX, arguments, threads, progress, **options)


def lasso_path(
    X: ArrayLike,
    y: ArrayLike,
    l1s: ArrayLike | None = None,
    *,
    n_l1s: int = GRID_SIZE,
    min_ratio: float | None = None,
    loss: Loss | str = "squared",
    penalty: Penalty | None = None,
    l2: ArrayLike = 0.0,
    l2s: ArrayLike | None = None,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    bounds: Bounds | None = None,
    total: ArrayLike | None = None,
    w0: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> LassoPath:
    """`lasso` at each penalty of `l1s`, (..., A) in any order, each solve starting from the last.

    The default grid has `n_l1s` log-spaced values, from each instance's own `l1_max` down to
    `min_ratio` times that: by default 1e-3, or less if the columns' lengths span over a decade.
    `coef` is (..., A, p). `l2s`, (..., A), gives each of `l1s` an l2 of its own.
    """
    if l2s is not None and (l1s is None or np.ndim(l2) or l2 != 0):
        raise ValueError("l2s pairs with l1s and replaces l2: pass it with l1s, and without l2")
    if l1s is None and w0 is not None:
        raise ValueError("w0 needs l1s: the default grid starts where the solution is known")
    arguments = data_of(X, y, weights, offset, l2, penalty_factor, bounds, total) | {
        "l1s": l1s,
        "l2s": l2s,
        "w0": w0,
    }
    options = options_of(arguments, loss, penalty, positive, intercept, standardize, tol, max_iter)
    return run(_PATH, arguments, threads, progress, **options, **grid_of(l1s, n_l1s, min_ratio))
