"""The lasso on folds and subsamples, which are row weights on the same X."""

import itertools
from copy import copy

import numpy as np

from ..._batch import Chunk, in_groups, repeated
from ..._inputs.containers import Array
from ..._selection.choice import Scores, choose
from ..._selection.folds import path_errors, score_folds
from ..._selection.splits import row_weights, subsamples
from ...kernels.chunks import PROGRESS
from ...kernels.lasso_solver.paths import Outputs
from ...kernels.selection import count_selected
from ...kernels.status import Status
from .routes import PATHS, Request, cost, find_top, new_outputs, solve_at

# With the deviance down to this share, classes are separated: lower penalties only inflate the fit.
_SEPARATED = 1e-3


def cross_validate(c: Chunk) -> None:
    def score(which: Array | None, l1s: Array) -> Scores:
        part = c if which is None else c.variant(which)

        def fit(kept: Array, held: Array) -> tuple[Array, Array]:
            each, out = _solve_on(part, kept, l1s)
            by_fold = max(len(part.X), len(kept)), kept.shape[1], -1, c.A
            held = repeated(held, by_fold[0] if by_fold[1] > 1 else 1).reshape(-1, c.n)
            errors = path_errors(each.X, each.y, held, out.coef, out.intercept, c.loss, each.offset)
            worst = np.zeros(part.count, np.int8)
            if np.count_nonzero(status := out.status):
                # A fit that runs away at some penalties only just scores badly there.
                runaway = status == Status.NO_SOLUTION
                status = status * (~runaway | runaway.all(1, keepdims=True))
                worst = status.reshape(by_fold).max((1, 3)).ravel()
            return errors.reshape(by_fold).swapaxes(0, 1).reshape(-1, part.count, c.A), worst

        return score_folds(part, fit, c.loss.has_classes, _needs(c))

    if not c.given_l1s.size:
        find_top(c, c.l1s, c.min_ratio, c.penalty)
    grids = c.given_l1s if c.given_l1s.size else c.l1s
    default = not (c.given_l1s.size or c.min_ratio)
    rule = {"one_se": c.one_se, "enough": _SEPARATED * c.loss.has_classes}
    c.l1[:], grids, scores = choose(c, grids, score, extend=default, **rule)
    c.l1s[:], c.score_errors[:] = repeated(grids, c.count), scores.error
    solve_at(c, np.fmax(c.l1, 0), penalty=c.penalty)
    infeasible = (c.status == Status.NO_SOLUTION) & np.isnan(c.gap)
    np.maximum(c.status, scores.status, out=c.status)
    all_chosen = c.l1.min() >= 0 and scores.mean[:, 0].all()
    if all_chosen and not np.count_nonzero(c.status):
        return
    # Squared errors that overflow or vanish cannot be compared.
    fitted = c.coef.any(1) | (c.l1 > 0) & (c.given_l1s.size == 0)
    c.status[
        np.isnan(c.l1) | (scores.status == Status.NOT_FINITE) | fitted & ~scores.mean.any(1)
    ] = Status.NOT_FINITE
    c.status[infeasible] = Status.NO_SOLUTION
    failed = (c.status == Status.NOT_FINITE) | infeasible
    c.coef[failed] = c.intercept[failed] = c.gap[failed] = c.l1[failed] = np.nan


def count_selections(c: Chunk) -> None:
    done, groups = itertools.count(1), in_groups(c, c.n_resamples, *_needs(c))

    def count(draws: range) -> tuple[Array, Array]:
        _, out = _solve_on(c, part := subsamples(c, draws, c.loss.has_classes), c.l1s)
        by_draw = (designs := max(len(c.X), len(part))), len(draws), -1
        counts, worst = np.empty_like(c.frequency), np.empty((c.count, c.A), np.int8)
        sums = counts.reshape(designs, -1), worst.reshape(designs, -1)
        count_selected(out.coef.reshape(by_draw), out.status.reshape(by_draw), *sums)
        c.tick(next(done) / len(groups))
        return counts, worst

    c.frequency[:] = c.status[:] = 0
    for counts, worst in c.map(count, groups):
        c.frequency += counts
        np.maximum(c.status, worst.max(1), out=c.status)
    c.frequency /= c.n_resamples


def _needs(c: Chunk) -> tuple[float, float]:
    """The rough nanoseconds and bytes of one path on some of the rows."""
    return cost(c, c.A) + 2 * c.n + c.X.size / c.count, 8 * (c.A * (c.p + 6) + c.n)


def _solve_on(c: Chunk, part: Array, l1s: Array) -> tuple[Chunk, Outputs]:
    """Paths on each draw of row weights, (m, draws, n), by design, by draw and by target.

    The penalties are scaled by those rows' share of the weight. The chunk holds those problems.
    """
    designs, draws = max(len(c.X), len(part)), part.shape[1]

    def each_draw(block: Array) -> Array:
        if len(block) <= designs or draws == 1:
            return block
        tiled = repeated(repeated(block, c.count).reshape(designs, -1), designs * draws)
        return tiled.reshape(c.count * draws, *block.shape[1:])

    whole = repeated(row_weights(c).sum(1, keepdims=True), len(part))
    share = part.sum(2) / whole.clip(np.finfo(float).tiny)
    if draws > 1:
        part, share = repeated(part, designs), repeated(share, designs)
    resampled = copy(c)
    resampled.count, resampled.per_design = c.count * draws, c.count // designs
    for name in "y", "offset", "penalty_factor", "low", "high", "total":
        setattr(resampled, name, each_draw(getattr(c, name)))
    resampled.weights, share = part.reshape(-1, c.n), repeated(share.ravel(), resampled.count)
    # This is only part of the chunk's work, so it heeds Ctrl-C but reports no progress.
    resampled.control = c.control[:PROGRESS]
    out = new_outputs(resampled, c.A, c.p)
    l1s, l2s = (repeated(each_draw(block), resampled.count) for block in (l1s, c.l2[:, None]))
    PATHS(resampled, out, Request(share[:, None] * l1s, share[:, None] * l2s, penalty=c.penalty))
    return resampled, out
