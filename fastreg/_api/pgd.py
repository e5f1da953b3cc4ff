"""Proximal gradient descent, and the bound that sets its step."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, frozen, values
from .._batch.regression import REGRESSION_INPUTS
from .._inputs.checks import NON_NEGATIVE, POSITIVE, Array, Range, flag, is_lazy, real_array
from .._results.base import Iterates, Values
from ..kernels.linalg.lipschitz import add_penalties, lipschitz_chunk, lipschitz_words
from ..kernels.proximal.pgd_blocks import Inputs, Outputs, Plan
from ..kernels.proximal.pgd_lanes import MOST_COLUMNS, lanes_chunk, lanes_words
from ..kernels.proximal.pgd_rows import rows_chunk, rows_words


def _bound(c: Chunk) -> None:
    def of_each_x() -> Array:
        bounds = np.empty(len(c.X), c.dtype)
        lipschitz_chunk(c.X, bounds, np.empty(lipschitz_words(c.n, c.p, bounds)))
        return bounds

    c.flag_nan(add_penalties(c.shared(of_each_x), c.l2, c.values))


def _iterate(c: Chunk) -> None:
    plan = Plan(c.n, c.p, c.per_design, c.longest * c.per_design, c.accelerate)
    inputs = Inputs(c.y, c.l1, c.l2, c.step_size, c.w0, c.steps, c.steps.argsort())
    out = Outputs(c.values, c.status, c.stable_step)
    # Lanes form the Gram matrix again in each chunk, which a very tall shared X must not pay for.
    if c.batch_count > 1 and c.p <= MOST_COLUMNS and not (c.shares_design and c.n > 100 * c.count):
        # Long columns make the faster products, which repays copying an X that is shared.
        by_columns = not c.X.flags.c_contiguous or (c.per_design >= 16 and c.n >= 64)
        X = frozen(c.X.mT if by_columns else c.X)
        work = np.empty(lanes_words(plan, c.values))
        lanes_chunk(X, by_columns, inputs, plan, out, work, c.control)
        return
    for_x, for_rest = rows_words(plan, c.values)
    work = np.empty(for_rest)

    def solve(out: Outputs, curvature: Array, loaded: bool) -> None:
        rows_chunk(c.X, inputs, plan, out, curvature, loaded, work, c.control)

    c.with_design(solve, out, for_x)


def _setup_cost(c: Chunk) -> float:
    side = min(c.n, c.p)
    return (200 + c.n * c.p + 0.02 * side * side * (max(c.n, c.p) + 4 * side)) / c.per_design


_LIPSCHITZ = Job(
    inputs={"X": REGRESSION_INPUTS["X"], "l2": Spec("", float, NON_NEGATIVE)},
    outputs={"values": Spec()},
    result=Values,
    solve=_bound,
    cost=lambda c: 2 + _setup_cost(c),
    design=("X",),
)
_PGD = Job(
    inputs={
        "X": REGRESSION_INPUTS["X"],
        "y": REGRESSION_INPUTS["y"],
        "l1": Spec("", float, NON_NEGATIVE),
        "steps": Spec("K?", float, Range("whole and from 0 to 1e18", high=1e18, whole=True)),
        "l2": Spec("", float, NON_NEGATIVE),
        "step_size": Spec("", float, POSITIVE, optional=True),
        "w0": Spec("p", float, optional=True),
    },
    outputs={"values": Spec("K p"), "stable_step": Spec("", float)},
    result=Iterates,
    solve=_iterate,
    cost=lambda c: _setup_cost(c) + c.p * (c.K + 0.02 * (c.n + c.longest * (8 + min(c.p, c.n)))),
    design=("X",),
    grain=64,
)


def lipschitz(
    X: ArrayLike, l2: ArrayLike = 0, *, threads: int | None = None, progress: bool | None = None
) -> Array:
    """A value from 1 to 1.1 times ‖X‖₂² + l2, for X of shape (..., n, p). 1 / L is a safe step."""
    return values(_LIPSCHITZ, {"X": X, "l2": l2}, threads, progress)


def pgd(
    X: ArrayLike,
    y: ArrayLike,
    l1: ArrayLike,
    steps: ArrayLike,
    *,
    l2: ArrayLike = 0,
    step_size: ArrayLike | None = None,
    accelerate: bool = False,
    w0: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Array:
    """Iterates of proximal gradient descent on ½‖y − Xw‖² + l1·‖w‖₁ + ½·l2·‖w‖². No intercept.

    X is (..., n, p), y is (..., n), the start `w0` (default 0) is (..., p), and `steps` is (..., K)
    or a scalar. Returns (..., K, p): the exact iterates of ISTA or, with `accelerate`, of FISTA
    without restart (Beck and Teboulle, 2009). The default step is 1 / `lipschitz(X, l2)`.
    """
    arguments = {
        "X": X,
        "y": y,
        "l1": l1,
        "steps": steps,
        "l2": l2,
        "step_size": step_size,
        "w0": w0,
    }
    options = {"accelerate": flag("accelerate", accelerate), "longest": _longest(steps)}
    return values(_PGD, arguments, threads, progress, **options)


def _longest(steps: Any) -> float:
    """For judging the cost. Steps in a Dask array are taken to be many."""
    if isinstance(steps, int | float):
        return steps
    return 1e6 if is_lazy(steps) else float(real_array("steps", steps).max(initial=0))
