"""The lasso at one penalty, and along a path."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.typing import ArrayLike

from ..._batch import Job, Spec, run, values
from ..._inputs.checks import NON_NEGATIVE, Array
from ..._results.base import Fit, Values
from ...kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from ...kernels.lasso_solver.top import TARGETS
from .chunks import DESIGN, GRID_SIZE, INPUTS, cost, data_of, grid_of, options_of
from .results import LassoFit, LassoPath, fit_outputs
from .routes import solve_lasso, solve_path, solve_top
from .single import small_top, solve_small


@dataclass(frozen=True, eq=False)
class _Top(Values):
    advice = Fit.advice


_START = Spec("p", float, optional=True)

L1S = Spec("A", float, NON_NEGATIVE, optional=True)

_LASSO = Job(
    inputs={**INPUTS, "l1": Spec("", float, NON_NEGATIVE), "w0": _START},
    outputs=fit_outputs(),
    result=LassoFit,
    solve=solve_lasso,
    cost=cost,
    design=DESIGN,
)

_L1_MAX = Job(
    inputs=INPUTS,
    outputs={"values": Spec()},
    result=_Top,
    solve=solve_top,
    cost=lambda c: 100 + c.n * c.p * (0.03 + 0.2 / c.per_design),
    design=DESIGN,
    least_chunk=lambda c: min(c.per_design, TARGETS),
)

_PATH = Job(
    inputs={**INPUTS, "l1s": L1S, "w0": _START},
    outputs={**fit_outputs("A"), "l1s": Spec("A", float)},
    result=LassoPath,
    solve=solve_path,
    cost=lambda c: cost(c, c.A),
    design=DESIGN,
    status_axes="A",
)


def lasso(
    X: ArrayLike,
    y: ArrayLike,
    l1: ArrayLike,
    *,
    l2: ArrayLike = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    w0: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> LassoFit:
    """Minimise ½·Σ weightsᵢ·(yᵢ − xᵢ·w)² + l1·Σ penalty_factorⱼ·|wⱼ| + ½·l2·‖w‖².

    **No intercept is fitted unless `intercept=True`**, and nothing is divided by n. X is
    (..., n, p); y and `weights` are (..., n); `penalty_factor` and the start `w0` are (..., p).
    `positive` keeps w ≥ 0. `standardize` penalises as if each column had unit standard deviation,
    and leaves `coef` in the caller's units. A row of weight 0 is absent, even if it holds NaN.

    An instance has converged when its duality gap is at most `tol` (1e-8, or 1e-6 in float32)
    times its objective, plus a rounding floor of 64·eps·‖y‖².
    """
    options = options_of(positive, intercept, standardize, tol, max_iter)
    bare = weights is penalty_factor is w0 is threads is progress is None
    if bare and (fit := solve_small(X, y, l1, l2, options)):
        return fit
    arguments = data_of(X, y, weights, l2, penalty_factor) | {"l1": l1, "w0": w0}
    return run(_LASSO, arguments, threads, progress, **options)


def l1_max(
    X: ArrayLike,
    y: ArrayLike,
    *,
    l2: ArrayLike = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """The least l1 at which `lasso`, with these options, sets every penalised coefficient to 0."""
    bare = weights is penalty_factor is threads is progress is None and type(l2) is float
    bare = bare and positive is intercept is standardize is False and l2 == 0
    if bare and (top := small_top(X, y)):
        return top
    options = options_of(positive, intercept, standardize, 1e-12, DEFAULT_MAX_ITER)
    arguments = data_of(X, y, weights, l2, penalty_factor)
    return values(_L1_MAX, arguments, threads, progress, **options)


def lasso_path(
    X: ArrayLike,
    y: ArrayLike,
    l1s: ArrayLike | None = None,
    *,
    n_l1s: int = GRID_SIZE,
    min_ratio: float | None = None,
    l2: ArrayLike = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    w0: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> LassoPath:
    """`lasso` at each penalty of `l1s`, (..., A) in any order, each solve starting from the last.

    The default grid has `n_l1s` log-spaced values, from each instance's own `l1_max` down to
    `min_ratio` times that: by default 1e-3, or less if the columns' lengths span over a decade.
    `coef` is (..., A, p).
    """
    if l1s is None and w0 is not None:
        raise ValueError("w0 needs l1s: the default grid starts where the solution is known")
    arguments = data_of(X, y, weights, l2, penalty_factor) | {"l1s": l1s, "w0": w0}
    options = options_of(positive, intercept, standardize, tol, max_iter)
    return run(_PATH, arguments, threads, progress, **options, **grid_of(l1s, n_l1s, min_ratio))
