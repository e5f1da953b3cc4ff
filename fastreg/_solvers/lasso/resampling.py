"""The lasso on folds and subsamples, which are row weights on the same X."""

import itertools
import math
from copy import copy

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.containers import Array
from ..._selection.choice import Scores, choose
from ..._selection.folds import path_errors, score_folds
from ..._selection.splits import row_weights, subsamples
from ...kernels.chunks import PROGRESS
from ...kernels.lasso_solver.paths import Outputs
from ...kernels.status import Status
from .routes import PATHS, Request, cost, find_top, new_outputs, solve_at

# Subsamples are solved in groups that take about this long, which hides the Python around them.
_GROUP_NS = 1e6
# With the deviance down to this share, classes are separated: lower penalties only inflate the fit.
_SEPARATED = 1e-3


def cross_validate(c: Chunk) -> None:
    def score(which: Array | None, l1s: Array) -> Scores:
        part = c if which is None else c.variant(which)

        def fit(kept: Array, held: Array) -> tuple[Array, Array]:
            out = _solve_on(part, kept[:, None], l1s)
            errors = path_errors(part.X, part.y, held, out.coef, out.intercept, c.loss, part.offset)
            # A fit that runs away at some penalties only just scores badly there.
            runaway = out.status == Status.NO_SOLUTION
            return errors, (out.status * (~runaway | runaway.all(1, keepdims=True))).max(1)

        return score_folds(part, fit, c.loss.has_classes)

    if not c.given_l1s.size:
        find_top(c, c.l1s, c.min_ratio, c.penalty)
    grids = c.given_l1s if c.given_l1s.size else c.l1s
    default = not (c.given_l1s.size or c.min_ratio)
    rule = {"one_se": c.one_se, "enough": _SEPARATED * c.loss.has_classes}
    c.l1[:], grids, scores = choose(c, grids, score, extend=default, **rule)
    c.l1s[:], c.score_errors[:] = repeated(grids, c.count), scores.error
    solve_at(c, np.nan_to_num(c.l1), penalty=c.penalty)
    np.maximum(c.status, scores.status, out=c.status)
    # Squared errors that overflow or vanish cannot be compared.
    fitted = c.coef.any(1) | (c.l1 > 0) & (c.given_l1s.size == 0)
    c.status[
        np.isnan(c.l1) | (scores.status == Status.NOT_FINITE) | fitted & ~scores.mean.any(1)
    ] = Status.NOT_FINITE
    failed = c.status == Status.NOT_FINITE
    c.coef[failed] = c.intercept[failed] = c.gap[failed] = c.l1[failed] = np.nan


def count_selections(c: Chunk) -> None:
    done, each = itertools.count(1), c.count * (cost(c, c.A) + 10 * c.n) + c.X.size
    groups = range(0, c.n_resamples, math.ceil(_GROUP_NS / each))

    def count(first: int) -> tuple[Array, Array]:
        draws = range(first, min(first + groups.step, c.n_resamples))
        out = _solve_on(c, part := subsamples(c, draws, c.loss.has_classes), c.l1s)
        by_draw = max(len(c.X), len(part)), len(draws), -1
        c.tick(next(done) / len(groups))
        return np.sign(abs(out.coef)).reshape(by_draw).sum(1), out.status.reshape(by_draw).max(1)

    c.frequency[:] = c.status[:] = 0
    for counts, worst in c.map(count, groups):
        c.frequency[:] += counts.reshape(c.frequency.shape)
        np.maximum(c.status, worst.reshape(c.count, -1).max(1), out=c.status)
    c.frequency[:] /= c.n_resamples


def _solve_on(c: Chunk, part: Array, l1s: Array) -> Outputs:
    """Paths on each draw of row weights, (m, draws, n), by design, by draw and by target.

    The penalties are scaled by those rows' share of the weight.
    """
    designs, draws = max(len(c.X), len(part)), part.shape[1]

    def each_draw(block: Array) -> Array:
        if len(block) <= designs or draws == 1:
            return block
        tiled = repeated(block, c.count).reshape(designs, 1, -1).repeat(draws, axis=1)
        return frozen(tiled.reshape(c.count * draws, *block.shape[1:]))

    whole = repeated(row_weights(c).sum(1, keepdims=True), len(part))
    share = part.sum(2) / whole.clip(np.finfo(float).tiny)
    if draws > 1:
        part, share = repeated(part, designs), repeated(share, designs)
    resampled = copy(c)
    resampled.count, resampled.per_design = c.count * draws, c.count // designs
    resampled.y, resampled.penalty_factor = each_draw(c.y), each_draw(c.penalty_factor)
    resampled.offset = each_draw(c.offset)
    resampled.weights, share = part.reshape(-1, c.n), repeated(share.ravel(), resampled.count)
    # This is only part of the chunk's work, so it heeds Ctrl-C but reports no progress.
    resampled.control = c.control[:PROGRESS]
    out = new_outputs(resampled, c.A, c.p)
    l1s, l2s = (repeated(each_draw(block), resampled.count) for block in (l1s, c.l2[:, None]))
    PATHS(resampled, out, Request(share[:, None] * l1s, share[:, None] * l2s, penalty=c.penalty))
    return out
