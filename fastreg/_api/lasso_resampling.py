"""The lasso on folds and on subsamples."""

from __future__ import annotations

from typing import Literal

from numpy.typing import ArrayLike

from .._batch import Job, Spec, fill_a_group, run
from .._inputs.checks import FRACTION, NON_NEGATIVE, whole_number
from .._results.lasso import LassoCVFit, Stability
from .._selection.choice import CHOICE_OUTPUTS
from .._selection.folds import FOLDS, folds_of
from .._solvers.lasso.resampling import count_selections, cross_validate
from .._solvers.lasso.routes import cost
from ..kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from ..kernels.losses import Loss
from ..kernels.penalties import Penalty
from .lasso import DESIGN, GRID_SIZE, INPUTS, L1S, data_of, fit_outputs, grid_of, options_of
from .penalised import Bounds

_CV = Job(
    inputs={**INPUTS, "l1s": L1S, "folds": FOLDS},
    outputs={
        **fit_outputs(),
        "l1": Spec("", float),
        "l1s": Spec("A", float),
        **CHOICE_OUTPUTS,
        "score_errors": Spec("A"),
    },
    result=LassoCVFit,
    solve=cross_validate,
    cost=lambda c: 6 * cost(c, c.A),
    design=(*DESIGN, "folds"),
    takes_sparse=True,
    grain=16,
    scratch=lambda c: 8 * (c.A * (c.p + 20) + 3 * c.n),
)

_STABILITY = Job(
    inputs={**INPUTS, "l1s": Spec("A?", float, NON_NEGATIVE)},
    outputs={"frequency": Spec("A p")},
    result=Stability,
    solve=count_selections,
    cost=lambda c: c.n_resamples * cost(c, c.A),
    design=DESIGN,
    takes_sparse=True,
    grain=64,
    least_chunk=lambda c: fill_a_group(c, cost(c, c.A), 8 * c.A * (c.p + 6)),
    scratch=lambda c: 8 * (c.A * c.p + c.n),
)


def lasso_cv(
    X: ArrayLike,
    y: ArrayLike,
    l1s: ArrayLike | None = None,
    *,
    n_l1s: int = GRID_SIZE,
    min_ratio: float | None = None,
    folds: int | ArrayLike = 5,
    rule: Literal["min", "1se"] = "min",
    seed: int = 0,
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
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> LassoCVFit:
    """`lasso` at a penalty chosen for each instance by cross-validation over `lasso_path`'s grid.

    `folds` is a number of folds, into which `seed` shuffles the rows, or a label for each row,
    (..., n). Shuffled folds keep the shares of a logistic y's classes. Rule "min" takes the best
    score, and "1se" the largest penalty within one standard error of it. Each fold's penalties are
    scaled by its share of the weight. Without `l1s` or `min_ratio`, the grid goes on while the best
    score is at its low end. `LassoCVFit` describes the result, and `lasso` the other options.
    **No intercept is fitted unless `intercept=True`.**
    """
    arguments = data_of(X, y, weights, offset, l2, penalty_factor, bounds, total)
    labels, options = folds_of(arguments["X"], folds, rule, seed)
    options |= options_of(arguments, loss, penalty, positive, intercept, standardize, tol, max_iter)
    options |= grid_of(l1s, n_l1s, min_ratio)
    return run(_CV, arguments | {"l1s": l1s, "folds": labels}, threads, progress, **options)


def stability_selection(
    X: ArrayLike,
    y: ArrayLike,
    l1s: ArrayLike,
    *,
    n_resamples: int = 100,
    fraction: float = 0.5,
    seed: int = 0,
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
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> Stability:
    """How often `lasso` selects each column, over random subsamples of a `fraction` of the rows.

    `l1s`, (..., A), is on the full data's scale. Meinshausen and Bühlmann (2010).
    """
    arguments = data_of(X, y, weights, offset, l2, penalty_factor, bounds, total) | {"l1s": l1s}
    return run(
        _STABILITY,
        arguments,
        threads,
        progress,
        n_resamples=whole_number("n_resamples", n_resamples),
        fraction=FRACTION.scalar("fraction", fraction),
        seed=whole_number("seed", seed, 0),
        **options_of(arguments, loss, penalty, positive, intercept, standardize, tol, max_iter),
    )
