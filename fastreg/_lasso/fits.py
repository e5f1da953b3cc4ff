"""The lasso at one penalty, and along a path."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, run
from .._checks import NON_NEGATIVE, Array
from .._results import Fit, Values
from ..kernels.sparse import lanes
from ..kernels.sparse.paths import DEFAULT_MAX_ITER, default_tol
from ..kernels.sparse.single import lasso as lasso_kernel
from ..kernels.sparse.single import lasso_workspace
from ..kernels.sparse.top import top_chunk, top_workspace
from ..kernels.status import Status
from .chunks import (
    DESIGN,
    GRID_SIZE,
    INPUTS,
    cost,
    data_of,
    grid_of,
    new_outputs,
    options_of,
    outputs,
    settings_of,
    solve_paths,
)
from .unpenalised import rescue

_FLOAT64, _TOL = np.dtype(float), default_tol.py_func(8)
_CONVERGED: tuple[Any, Any] = np.int8(Status.CONVERGED), np.True_
# Elements of an X that solves in a few milliseconds at worst.
_SMALL = 20_000


@dataclass(frozen=True, eq=False)
class LassoFit(Fit):
    """`gap` bounds the objective's distance from its minimum, as a share of the objective."""

    gap: Array
    n_iter: Array


@dataclass(frozen=True, eq=False)
class LassoPath(LassoFit):
    """Every field has an axis for the penalties `l1s`, after the batch axes."""

    l1s: Array
    _path_axes = 1


@dataclass(frozen=True, eq=False)
class _Top(Values):
    advice = Fit.advice


def fit_outputs(axes: str = "") -> dict[str, Spec]:
    return {
        "coef": Spec(f"{axes} p"),
        "intercept": Spec(axes),
        "gap": Spec(axes),
        "n_iter": Spec(axes, np.int64),
    }


def solve_at(c: Chunk, l1: Array, **task: Any) -> None:
    out = outputs(
        c.coef[:, None], c.intercept[:, None], c.gap[:, None], c.n_iter[:, None], c.status[:, None]
    )
    solve_paths(c, out, l1[:, None], **task)


def _has_options(c: Chunk) -> bool:
    return bool(c.weights.size or c.penalty_factor.size or c.intercept_wanted or c.standardize)


def _suits_lanes(c: Chunk) -> bool:
    small = c.p <= min(c.n, lanes.MOST_COLUMNS) and c.n * c.p <= lanes.MOST_ELEMENTS
    if not (small and c.total > 3 and c.per_design == 1 and c.max_iter >= lanes.MOST_ITERATIONS):
        return False
    return not (_has_options(c) or c.w0.size) and len(c.y) == c.count and c.X.flags.c_contiguous


def _solve_in_lanes(c: Chunk) -> None:
    c.status[:], c.intercept[:] = Status.MAX_ITER, 0
    out, work = (c.coef, c.gap, c.n_iter, c.status), lanes.lanes_workspace(c.n, c.p)
    if lanes.lanes_chunk(c.X, c.y, c.l1, c.l2, settings_of(c), *out, work):
        solve_at(c, c.l1, only_unsolved=True)


def _solve_lasso(c: Chunk) -> None:
    if _suits_lanes(c):
        _solve_in_lanes(c)
    else:
        solve_at(c, c.l1, w0=c.w0)
    if not c.positive and np.count_nonzero(c.status):
        rescue(c, settings_of(c).tol)


def find_top(c: Chunk, **grid: Array) -> Array:
    """Each instance's l1_max and its status. A `grid` is filled with the default penalties."""
    top = np.empty((c.count, 2))
    if grid or _has_options(c):
        solve_paths(c, new_outputs(c, 0)._replace(top=top, **grid))
    else:
        top_chunk(c.X, c.y, c.positive, top, top_workspace(c.n, c.p))
    return top


def _solve_top(c: Chunk) -> None:
    top, c.status[:] = find_top(c).T
    # Rounded up, so that a float32 result still gives exact zeros.
    c.values[:] = top
    np.nextafter(c.values, np.inf, out=c.values, where=c.values < top)


def _solve_path(c: Chunk) -> None:
    out = outputs(c.coef, c.intercept, c.gap, c.n_iter, c.status)
    if c.given_l1s.size:
        c.l1s.reshape(len(c.given_l1s), -1, c.A)[:] = c.given_l1s[:, None]
        solve_paths(c, out, c.given_l1s, w0=c.w0)
    else:
        solve_paths(c, out._replace(top=np.empty((c.count, 2)), grid=c.l1s))


_START = Spec("p", float, optional=True)
L1S = Spec("A", float, NON_NEGATIVE, optional=True)
_LASSO = Job(
    inputs={**INPUTS, "l1": Spec("", float, NON_NEGATIVE), "w0": _START},
    outputs=fit_outputs(),
    result=LassoFit,
    solve=_solve_lasso,
    cost=cost,
    design=DESIGN,
)
_L1_MAX = Job(
    inputs=INPUTS,
    outputs={"values": Spec()},
    result=_Top,
    solve=_solve_top,
    cost=lambda c: 100 + c.n * c.p * (0.03 + 0.5 / c.per_design),
    design=DESIGN,
)
_PATH = Job(
    inputs={**INPUTS, "l1s": L1S, "w0": _START},
    outputs={**fit_outputs("A"), "l1s": Spec("A", float)},
    result=LassoPath,
    solve=_solve_path,
    cost=lambda c: cost(c, c.A),
    design=DESIGN,
    status_axes="A",
)


def _one_small(X: Any, y: Any, l1: Any, l2: Any, options: dict[str, Any]) -> LassoFit | None:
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
    if bare and (fit := _one_small(X, y, l1, l2, options)):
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
    options = options_of(positive, intercept, standardize, 1e-12, DEFAULT_MAX_ITER)
    arguments = data_of(X, y, weights, l2, penalty_factor)
    return run(_L1_MAX, arguments, threads, progress, **options).values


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
    `min_ratio` (1e-3) times that. `coef` is (..., A, p).
    """
    if l1s is None and w0 is not None:
        raise ValueError("w0 needs l1s: the default grid starts where the solution is known")
    arguments = data_of(X, y, weights, l2, penalty_factor) | {"l1s": l1s, "w0": w0}
    options = options_of(positive, intercept, standardize, tol, max_iter)
    return run(_PATH, arguments, threads, progress, **options, **grid_of(l1s, n_l1s, min_ratio))
