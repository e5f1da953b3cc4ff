"""Fits with few columns: greedy, exact, and the exact fit of least L1 norm."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run
from .._batch.observations import REGRESSION_INPUTS
from .._inputs.checks import NON_NEGATIVE, STEPS, Range, flag, whole_number
from .._inputs.containers import is_lazy, masks_as_weights, real_array
from .._results.subsets import (
    BasisPursuitFit,
    BestSubsetFit,
    BestSubsetPath,
    SubsetFit,
    SubsetPath,
)
from .._solvers import subsets
from .._solvers.designs import precision_of
from ..kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from ..kernels.subsets.best_subset import DEFAULT_MAX_NODES
from ..kernels.subsets.greedy import Rule

_SEARCH_CHUNKS = 128
_DESIGN = ("X", "weights")


def _outputs(axes: str, effort: str = "") -> dict[str, Spec]:
    real, count = Spec(axes), Spec(axes, np.int64)
    fit = {"coef": Spec(f"{axes} p"), "intercept": real, "rss": real, "n_nonzero": count}
    return fit | ({"gap": real, effort: count} if effort else {})


def _greedy_job(result: type[SubsetFit], axes: str) -> Job[Any]:
    sizes, noise = Spec(axes, float, STEPS), Spec("", float, NON_NEGATIVE, optional=True)
    return Job(
        inputs={**REGRESSION_INPUTS, "sizes": sizes, "noise": noise},
        outputs=_outputs(axes),
        result=result,
        solve=subsets.solve_greedily,
        cost=subsets.pursuit_cost,
        design=_DESIGN,
        status_axes=axes,
    )


def _search_job(result: type[BestSubsetFit], axes: str) -> Job[Any]:
    return Job(
        inputs={**REGRESSION_INPUTS, "sizes": Spec(axes, float, STEPS)},
        outputs=_outputs(axes, "n_nodes"),
        result=result,
        solve=subsets.solve_best_subset,
        cost=subsets.search_cost,
        # Most searches take far less than that, and all heed Ctrl-C.
        least_chunk=lambda c: max(c.batch_count // _SEARCH_CHUNKS, 1),
        design=_DESIGN,
        status_axes=axes,
    )


_GREEDY, _GREEDY_PATH = _greedy_job(SubsetFit, ""), _greedy_job(SubsetPath, "K")
_BEST, _BEST_PATH = _search_job(BestSubsetFit, ""), _search_job(BestSubsetPath, "K")
_BASIS_PURSUIT = Job(
    inputs={
        **REGRESSION_INPUTS,
        "penalty_factor": Spec("p", float, Range("at least 0", high=math.inf), optional=True),
    },
    outputs=_outputs("", "n_iter"),
    result=BasisPursuitFit,
    solve=subsets.solve_basis_pursuit,
    cost=subsets.pursuit_cost,
    design=_DESIGN,
)


def _problem(X: Any, y: Any, weights: Any, intercept: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments and the options that all four functions have."""
    precisions = precision_of(X), float(np.max(precision_of(y)))
    X, y, weights = masks_as_weights(X, y, weights)
    options = {"centre": flag("intercept", intercept), "precisions": precisions}
    return {"X": X, "y": y, "weights": weights}, options


def _largest(sizes: Any) -> float:
    """It sets the memory, and the guess of the cost. Sizes in a Dask array may be anything."""
    return math.inf if is_lazy(sizes) else float(real_array("sizes", sizes).max(initial=0))


def _labelled(fit: Any, sizes: Any) -> Any:
    """So that a table of a path is indexed by size, if the batch shares one list."""
    if np.ndim(sizes) == 1 and not is_lazy(sizes) and "K" not in fit._labels:
        vars(fit)["_labels"] = {**fit._labels, "K": ("size", np.array(sizes), len(sizes))}
    return fit


def greedy(
    rule: Rule,
    X: Any,
    y: Any,
    sizes: Any,
    noise: Any = None,
    intercept: Any = False,
    weights: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Any:
    data, options = _problem(X, y, weights, intercept)
    options |= {"rule": rule, "largest": _largest(sizes)}
    job = _GREEDY_PATH if np.ndim(sizes) else _GREEDY
    arguments = data | {"sizes": sizes, "noise": noise}
    return _labelled(run(job, arguments, threads, progress, **options), sizes)


def omp(
    X: ArrayLike,
    y: ArrayLike,
    sizes: ArrayLike | None = None,
    *,
    noise: ArrayLike | None = None,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> SubsetFit:
    """Orthogonal matching pursuit: add the column most correlated with the residual, and refit.

    X is (..., n, p), and y and `weights` are (..., n). `sizes` is the most columns to use:
    (..., K) gives a `SubsetPath` with that axis, and a scalar adds none. The columns' units do not
    matter. It stops early at an exact fit, and with `noise` (...) once rss ≤ n·noise², where n is
    the sum of the weights. See Pati, Rezaiifar and Krishnaprasad (1993).
    """
    limit = math.inf if sizes is None else sizes
    return greedy(Rule.ANGLE, X, y, limit, noise, intercept, weights, threads, progress)


def forward_stepwise(
    X: ArrayLike,
    y: ArrayLike,
    sizes: ArrayLike,
    *,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> SubsetFit:
    """At each step, add the column that lowers the rss most. The arguments are those of `omp`."""
    return greedy(Rule.GAIN, X, y, sizes, None, intercept, weights, threads, progress)


def best_subset(
    X: ArrayLike,
    y: ArrayLike,
    sizes: ArrayLike,
    *,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    max_nodes: int = DEFAULT_MAX_NODES,
    threads: int | None = None,
    progress: bool | None = None,
) -> BestSubsetFit:
    """Minimise Σ weightsᵢ·(yᵢ − xᵢ·w)² over all w with at most `sizes` non-zeros, exactly.

    The shapes are those of `omp`. One branch-and-bound search serves all sizes, in a time that
    grows exponentially with p. A size that `max_nodes` nodes do not settle has `MAX_ITER`, the
    best fit found, which is no worse than that of `forward_stepwise`, and a true `gap`.
    """
    data, options = _problem(X, y, weights, intercept)
    options |= {"max_nodes": whole_number("max_nodes", max_nodes), "largest": _largest(sizes)}
    job = _BEST_PATH if np.ndim(sizes) else _BEST
    return _labelled(run(job, data | {"sizes": sizes}, threads, progress, **options), sizes)


def basis_pursuit(
    X: ArrayLike,
    y: ArrayLike,
    *,
    positive: bool = False,
    penalty_factor: ArrayLike | None = None,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> BasisPursuitFit:
    """Minimise Σ penalty_factorⱼ·|wⱼ| subject to Xw = y (Chen, Donoho and Saunders, 1998).

    X is (..., n, p); y and `weights` are (..., n), and a row of weight 0 is absent.
    `penalty_factor` is (..., p): 0 makes a column free, and infinity leaves it out. `positive`
    keeps w ≥ 0. `gap` is the duality gap as a share of the objective. If no w comes within 1e-8 of
    y (1e-6 in float32), relative to its length, the status is `NO_SOLUTION` and w is the closest.
    """
    data, options = _problem(X, y, weights, intercept)
    options |= {"positive": flag("positive", positive), "largest": math.inf}
    options |= {"max_iter": whole_number("max_iter", max_iter)}
    data |= {"penalty_factor": penalty_factor}
    return run(_BASIS_PURSUIT, data, threads, progress, **options)
