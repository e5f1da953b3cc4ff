"""Ridge with its penalty chosen by exact leave-one-out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, run
from ..._batch.regression import REGRESSION_INPUTS
from ..._inputs.checks import NON_NEGATIVE, Array, flag, masks_as_weights, whole_number
from ..._results.base import Fit
from ...kernels.least_squares import leave_one_out
from ...kernels.simd import LANES
from ...kernels.status import Status
from ..designs import Designs
from .spectrum import OUT_OF_RANGE, Spectra, least_chunk, spectral_cost

_GRID_SIZE = 50


@dataclass(frozen=True, eq=False)
class RidgeCVFit(Fit):
    """The fit at `l2`, the best of `l2s` (..., A) by `scores` (..., A).

    `at_edge` says that it is the least or the greatest of them: a better one may lie beyond.
    """

    l2: Array
    l2s: Array
    scores: Array
    at_edge: Array

    advice = {**Fit.advice, **OUT_OF_RANGE}


@np.errstate(all="ignore")
def _solve(c: Chunk) -> None:
    spectra = c.shared(lambda: Spectra(Designs.of(c), c.per_design))
    designs, grids = spectra.designs, c.given_l2s
    if not grids.size:
        grids = np.empty((len(spectra.s), c.A))
        leave_one_out.default_grids(spectra.s, grids)
        grids = frozen(grids)
    y, means = designs.targets(c.y)
    coordinates, scores = spectra.coordinates(y), np.empty((c.count, c.A))
    work = leave_one_out.scores_workspace(min(c.n, c.p), c.A)
    leave_one_out.score_chunk(
        spectra.u, spectra.s, designs.store, c.p, c.centre, grids, y, coordinates, scores, work
    )
    leave_one_out.pick_penalties(scores, grids, c.l2, c.at_edge)
    c.l2s.reshape(len(grids), -1, c.A)[:], c.scores[:] = grids[:, None], scores
    c.status.fill(Status.CONVERGED)
    solution = spectra.ridge(coordinates, c.l2, c.count)
    failed = np.isnan(c.l2) | spectra.out_of_range(coordinates, c.count)
    solution[failed] = c.scores[failed] = c.l2[failed] = np.nan
    c.at_edge[failed] = False
    designs.restore(c, solution, means)


_RIDGE_CV = Job(
    inputs={**REGRESSION_INPUTS, "l2s": Spec("A?", float, NON_NEGATIVE, optional=True)},
    outputs={
        "coef": Spec("p"),
        "intercept": Spec(),
        "l2": Spec("", float),
        "l2s": Spec("A", float),
        "scores": Spec("A"),
        "at_edge": Spec("", bool),
    },
    result=RidgeCVFit,
    solve=_solve,
    cost=lambda c: spectral_cost(c, c.A * (10 + c.n * (0.2 + 0.03 * min(c.n, c.p)))),
    design=("X", "weights"),
    grain=LANES,
    least_chunk=least_chunk,
)


def ridge_cv(
    X: ArrayLike,
    y: ArrayLike,
    l2s: ArrayLike | None = None,
    *,
    n_l2s: int | None = None,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> RidgeCVFit:
    """`ridge` at the penalty, for each instance, with the least leave-one-out error (Allen, 1974).

    `l2s` is (..., A). By default it is `n_l2s` = 50 log-spaced values, from 100 times the largest
    squared singular value of each design down to a thousandth of the smallest. `scores` is the
    weighted mean squared error when each row in turn is dropped with all its weight; the intercept
    is refitted each time, while the penalty and the scales of `standardize` stay as they are.
    """
    if l2s is not None and n_l2s is not None:
        raise ValueError("n_l2s sizes the default grid, but l2s was given: pass only one of them")
    size = _GRID_SIZE if n_l2s is None else whole_number("n_l2s", n_l2s)
    X, y, weights = masks_as_weights(X, y, weights)
    return run(
        _RIDGE_CV,
        {"X": X, "y": y, "weights": weights, "l2s": l2s},
        threads,
        progress,
        **({"A": size} if l2s is None else {}),
        centre=flag("intercept", intercept),
        standardize=flag("standardize", standardize),
    )
