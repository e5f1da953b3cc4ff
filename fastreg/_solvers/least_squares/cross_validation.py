"""Ridge with its penalty chosen by exact leave-one-out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, frozen, repeated, run
from ..._batch.regression import REGRESSION_INPUTS
from ..._inputs.checks import NON_NEGATIVE, Array, flag, masks_as_weights, whole_number
from ..._results.base import Fit
from ..._selection.choice import CHOICE_OUTPUTS, Scores, choose
from ...kernels.least_squares import leave_one_out
from ...kernels.least_squares.leave_one_out import Fits
from ...kernels.simd import LANES
from ...kernels.simd.workspace import buffer
from ...kernels.status import Status
from ..designs import Designs, precision_of
from .spectrum import OUT_OF_RANGE, Spectra, least_chunk, spectral_cost

Scorer = Callable[[Array | None, Array], Scores]

_GRID_SIZE = 50
# Few enough that their errors on a block of rows stay in the second-level cache.
_PENALTIES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class RidgeCVFit(Fit):
    """The fit at `l2`, the best of `l2s` (..., A) by `scores` (..., A).

    `at_edge` says that it is the least or the greatest of them, and `grid_too_short` that it is the
    least of a grid that the caller gave.
    """

    l2: Array
    l2s: Array
    scores: Array
    at_edge: Array
    grid_too_short: Any = np.False_

    advice = {**Fit.advice, **OUT_OF_RANGE}
    cautions = {
        "grid_too_short": "the best score is at the least penalty of the grid, so a smaller one "
        "may be much better; extend l2s, or leave it out"
    }


def _leave_one_out(c: Chunk, fits: Fits, which: Array | None, l2s: Array) -> Scores:
    count, parts = c.count if which is None else len(which), []
    if which is not None:
        fits = Fits(*(b if len(b) == 1 else b[which * len(b) // c.count] for b in fits))
        fits = fits._replace(y=frozen(fits.y))
    for first in range(0, c.A, _PENALTIES_AT_ONCE):
        some = frozen(l2s[:, first : first + _PENALTIES_AT_ONCE])
        parts.append(scores := np.empty((count, some.shape[1])))
        work = leave_one_out.scores_workspace(fits.s.shape[1], some.shape[1])
        leave_one_out.score_chunk(fits, some, scores, work)
    scores = scores if len(parts) == 1 else np.concatenate(parts, axis=1)
    return Scores(scores, np.empty((count, 0)), np.zeros(count, np.int8))


def _choose_by_default(c: Chunk, fits: Fits, score: Scorer) -> Array:
    """Choose from a grid that spans the spectrum, goes on if need be, and ends at the horizon."""
    grids, horizons = np.empty((len(fits.s), c.A)), np.empty(c.count)
    leave_one_out.default_grids(fits.s, grids)
    c.l2[:], grids, scores = choose(c, frozen(grids), score, extend=True, one_se=False)
    work = buffer(4 * c.A)
    leave_one_out.least_safe_penalties(fits, frozen(grids), scores.mean, horizons, work)
    if len(rash := np.flatnonzero(c.l2 < horizons)):
        grids = repeated(grids, c.count).copy()
        grids[rash] = np.geomspace(grids[rash, 0], horizons[rash], c.A, axis=1)
        for whole, part in zip(scores, score(rash, frozen(grids[rash])), strict=True):
            whole[rash] = part
        c.l2[:] = choose(c, grids, lambda *_: scores, extend=False, one_se=False)[0]
        c.grid_too_short.fill(False)
    return grids


@np.errstate(all="ignore")
def _solve(c: Chunk) -> None:
    spectra = c.shared(lambda: Spectra(Designs.of(c), c.per_design).counting_means(c))
    designs = spectra.designs
    y, means = designs.targets(c.y)
    coordinates = spectra.coordinates(y)
    free_rows = spectra.free_rows(y, coordinates)
    fits = Fits(spectra.u, spectra.s, designs.summaries, designs.roots, free_rows, y, coordinates)
    score = partial(_leave_one_out, c, fits)
    if c.given_l2s.size:
        c.l2[:], grids, _ = choose(c, c.given_l2s, score, extend=False, one_se=False)
    else:
        grids = _choose_by_default(c, fits, score)
    if not (c.centre or designs.plain):  # a mean that was counted is still not fitted
        c.scores += means[:, None] ** 2
    c.l2s.reshape(len(grids), -1, c.A)[:] = grids[:, None]
    c.status.fill(Status.CONVERGED)
    solution = spectra.ridge(coordinates, c.l2, c.count)
    if (failed := np.isnan(c.l2) | spectra.out_of_range(coordinates, c.count)).any():
        solution[failed] = c.scores[failed] = c.l2[failed] = np.nan
        c.at_edge[failed] = c.grid_too_short[failed] = False
    designs.restore(c, solution, means)


_RIDGE_CV = Job(
    inputs={**REGRESSION_INPUTS, "l2s": Spec("A?", float, NON_NEGATIVE, optional=True)},
    outputs={
        "coef": Spec("p"),
        "intercept": Spec(),
        "l2": Spec("", float),
        "l2s": Spec("A", float),
        **CHOICE_OUTPUTS,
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
    squared singular value of each design down to a thousandth of the smallest. That grid goes on
    while the score still falls, and ends sooner where only chance favours a tiny penalty.

    `scores` is the weighted mean squared error when each row in turn is dropped with all its
    weight; the intercept is refitted each time, while the penalty and the scales of `standardize`
    stay as they are.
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
        precision=precision_of(X),
    )
