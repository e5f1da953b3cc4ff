"""Stability selection."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, run
from ..._inputs.checks import FRACTION, NON_NEGATIVE, Array, whole_number
from ..._results.base import Fit, Result
from ..._selection.splits import row_weights, shuffled
from ...kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from .chunks import DESIGN, INPUTS, cost, data_of, options_of
from .resampling import by_draw, solve_on

# Subsamples are solved in groups that take about this long, which hides the Python around them.
_GROUP_NS = 1e6


@dataclass(frozen=True, eq=False)
class Stability(Result):
    """`frequency`, (..., A, p), is the share of subsamples in which a coefficient is not 0."""

    frequency: Array

    advice = Fit.advice


def _count_selections(c: Chunk) -> None:
    weights, done = row_weights(c), itertools.count(1)
    size = np.floor(c.fraction * np.count_nonzero(weights, axis=1)).clip(1)[:, None, None]
    each = c.count * (cost(c, c.A) + 10 * c.n) + c.X.size
    groups = range(0, c.n_resamples, math.ceil(_GROUP_NS / each))

    def count(first: int) -> tuple[Array, Array]:
        draws = range(first, min(first + groups.step, c.n_resamples))
        out = solve_on(c, weights[:, None] * (shuffled(weights, c.seed, draws) < size), c.l1s)
        c.tick(next(done) / len(groups))
        return np.sign(abs(by_draw(c, out.coef))).sum(1), by_draw(c, out.status).max((1, 3))

    c.frequency[:] = c.status[:] = 0
    for counts, worst in c.map(count, groups):
        c.frequency[:] += counts.reshape(c.frequency.shape)
        np.maximum(c.status, worst.ravel(), out=c.status)
    c.frequency[:] /= c.n_resamples


_STABILITY = Job(
    inputs={**INPUTS, "l1s": Spec("A?", float, NON_NEGATIVE)},
    outputs={"frequency": Spec("A p")},
    result=Stability,
    solve=_count_selections,
    cost=lambda c: c.n_resamples * cost(c, c.A),
    design=DESIGN,
    grain=64,
)


def stability_selection(
    X: ArrayLike,
    y: ArrayLike,
    l1s: ArrayLike,
    *,
    n_resamples: int = 100,
    fraction: float = 0.5,
    seed: int = 0,
    l2: ArrayLike = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> Stability:
    """How often `lasso` selects each column, over random subsamples of a `fraction` of the rows.

    `l1s`, (..., A), is on the full data's scale. Meinshausen and Bühlmann (2010).
    """
    return run(
        _STABILITY,
        data_of(X, y, weights, l2, penalty_factor) | {"l1s": l1s},
        threads,
        progress,
        n_resamples=whole_number("n_resamples", n_resamples),
        fraction=FRACTION.scalar("fraction", fraction),
        seed=whole_number("seed", seed, 0),
        **options_of(positive, intercept, standardize, tol, max_iter),
    )
