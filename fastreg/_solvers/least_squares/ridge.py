"""Ordinary least squares and ridge."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, run
from ..._batch.regression import REGRESSION_INPUTS
from ..._inputs.checks import NON_NEGATIVE, Array, flag, masks_as_weights, real_array
from ..._results.base import Fit
from ...kernels.simd import LANES
from ..designs import precision_of
from . import spectrum
from .penalties import solve_penalties
from .solvers import solve_ridge

# With this many penalties for each design, one diagonalisation costs less than a factor for each.
_MANY_PENALTIES = 24


@dataclass(frozen=True, eq=False)
class OlsFit(Fit):
    """`rank` is that of X, after any centring; it does not count the intercept."""

    rank: Array


def _cost(c: Chunk) -> float:
    size, order = c.n * c.p, min(c.n, c.p)
    factor = size * (0.1 + 0.007 * order) + 0.007 * order**3
    # Counted high, which keeps the copy that centring or weighting makes within the cache.
    staging = 0 if c.plain else 100 + 4 * (size / c.per_design + c.n)
    return factor / c.per_design + 5 + 0.02 * size + 0.2 * c.n + c.p + staging


def _least_chunk(c: Chunk) -> int:
    """Up to a few targets for each unknown, it costs less to solve than to invert."""
    whole = c.per_design <= 2 * min(c.n, c.p)
    return c.per_design * c.penalties if whole else spectrum.least_chunk(c)


_RIDGE = Job(
    inputs={**REGRESSION_INPUTS, "l2": Spec("", float, NON_NEGATIVE)},
    outputs={"coef": Spec("p"), "intercept": Spec()},
    result=Fit,
    solve=solve_ridge,
    cost=_cost,
    design=("X", "weights", "l2"),
    grain=LANES,
    least_chunk=_least_chunk,
)
_OLS = replace(_RIDGE, outputs={**_RIDGE.outputs, "rank": Spec("", np.int64)}, result=OlsFit)
_PENALTIES = replace(
    _RIDGE,
    solve=solve_penalties,
    cost=lambda c: spectrum.spectral_cost(c, 0),
    design=("X", "weights"),
    least_chunk=spectrum.least_chunk,
)


def ols(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> OlsFit:
    """Minimise ‖y − Xw‖², with **no intercept unless asked**.

    X is (..., n, p); y and `weights` are (..., n). Where several w fit equally well, the result is
    the one of least ‖w‖₂. The rank does not depend on the units of the columns.
    """
    return _fit(_OLS, X, y, 0.0, intercept, False, weights, threads, progress)


def ridge(
    X: ArrayLike,
    y: ArrayLike,
    l2: ArrayLike,
    *,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Minimise ½‖y − Xw‖² + ½·l2·‖w‖², with **no intercept unless asked**.

    X is (..., n, p); y and `weights` are (..., n); `l2` is (...). With `standardize`, the penalty
    applies to columns of unit variance, and `coef` is still in the caller's units. See Hoerl and
    Kennard (1970).
    """
    return _fit(_RIDGE, X, y, l2, intercept, standardize, weights, threads, progress)


def _fit(
    job: Job[Any],
    X: Any,
    y: Any,
    l2: Any,
    intercept: bool,
    standardize: bool,
    weights: Any,
    threads: int | None,
    progress: bool | None,
) -> Any:
    X, y, weights = masks_as_weights(X, y, weights)
    centre, standardize = flag("intercept", intercept), flag("standardize", standardize)
    penalties, many = (
        (1, False) if isinstance(l2, float | int) else _count_penalties(X, y, weights, l2)
    )
    return run(
        _PENALTIES if many else job,
        {"X": X, "y": y, "weights": weights, "l2": l2},
        threads,
        progress,
        centre=centre,
        standardize=standardize,
        plain=not (centre or standardize) and weights is None,
        penalties=penalties,
        precision=precision_of(X),
    )


def _count_penalties(X: Any, y: Any, weights: Any, l2: Any) -> tuple[int, bool]:
    """How many each design meets, and whether that calls for diagonalising it."""
    shape = real_array("X", X).shape
    designs = [shape[:-2], () if weights is None else real_array("weights", weights).shape[:-1]]
    own = {k for batch in designs for k, size in enumerate(batch[::-1]) if size > 1}
    penalties, targets = (
        math.prod(size for k, size in enumerate(batch[::-1]) if k not in own)
        for batch in (real_array("l2", l2).shape, real_array("y", y).shape[:-1])
    )
    reused = penalties > 2 and targets > 4 * min(shape[-2:], default=0)
    return penalties, penalties >= _MANY_PENALTIES or reused
