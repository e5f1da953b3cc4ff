"""Ridge with its penalty chosen by exact leave-one-out, or over folds."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._batch import Chunk, frozen, repeated
from ..._inputs.containers import Array
from ..._selection.choice import Scores, choose
from ..._selection.folds import score_folds
from ...kernels.least_squares import held_out, leave_one_out
from ...kernels.least_squares.leave_one_out import Fits
from ...kernels.simd.workspace import buffer
from ...kernels.status import Status
from . import spectra
from .splits import Split

Scorer = Callable[[Array | None, Array], Scores]

# Few enough that their errors on a block of rows stay in the second-level cache.
_PENALTIES_AT_ONCE = 128
# For the cost of folds that are given as labels.
_USUAL_FOLDS = 5


def _has_folds(c: Chunk) -> bool:
    return c.n_folds is not None


def _in_blocks(l2s: Array) -> Iterator[Array]:
    for first in range(0, l2s.shape[1], _PENALTIES_AT_ONCE):
        yield frozen(l2s[:, first : first + _PENALTIES_AT_ONCE])


def _leave_one_out(c: Chunk, fits: Fits, which: Array | None, l2s: Array) -> Scores:
    count, parts = c.count if which is None else len(which), []
    if which is not None:
        fits = Fits(*(b if len(b) == 1 else b[which * len(b) // c.count] for b in fits))
        fits = fits._replace(y=frozen(fits.y))
    for some in _in_blocks(l2s):
        parts.append(out := np.empty((2, count, some.shape[1])))
        work = leave_one_out.scores_workspace(fits.s.shape[1], some.shape[1])
        leave_one_out.score_chunk(fits, some, out[0], out[1], work)
    out = out if len(parts) == 1 else np.concatenate(parts, axis=2)
    return Scores(out[0], out[1], np.zeros(count, np.int8))


def _by_folds(whole: Chunk, which: Array | None, l2s: Array) -> Scores:
    c = whole if which is None else whole.variant(which)

    @np.errstate(all="ignore")
    def fit(kept: Array, held: Array) -> tuple[Array, Array]:
        prepare = partial(Split, c, kept[:, 0], held[:, 0])
        split = c.shared(prepare, held.tobytes()) if whole.shares_design else prepare()
        svd, rows = split.training, max(len(l2s), len(split.share))
        y, means = svd.designs.targets(c.y)
        targets, parts = (split.held_targets(c.y, means), svd.coordinates(y)), []
        for some in _in_blocks(repeated(l2s, rows) * repeated(split.share, rows)[:, None]):
            parts.append(out := np.empty((c.count, some.shape[1])))
            work = held_out.held_out_workspace(svd.s.shape[1], some.shape[1])
            held_out.held_out_chunk(split.images, svd.s, some, *targets, out, work)
        return np.concatenate(parts, axis=1)[None], np.zeros(c.count, np.int8)

    return score_folds(c, fit)


def _choose_by_default(c: Chunk, fits: Fits, score: Scorer) -> tuple[Array, Scores]:
    """Choose from a grid that spans the spectrum, goes on if need be, and ends at the horizon."""
    grids, horizons = np.empty((len(fits.s), c.A)), np.empty(c.count)
    leave_one_out.default_grids(fits.s, grids)
    c.l2[:], grids, scores = choose(c, frozen(grids), score, extend=True, one_se=c.one_se)
    work = buffer(4 * c.A)
    leave_one_out.least_safe_penalties(fits, frozen(grids), scores.mean, horizons, work)
    if len(rash := np.flatnonzero(c.l2 < horizons)):
        grids = repeated(grids, c.count).copy()
        grids[rash] = np.geomspace(grids[rash, 0], horizons[rash], c.A, axis=1)
        for whole, part in zip(scores, score(rash, frozen(grids[rash])), strict=True):
            whole[rash] = part
        c.l2[:] = choose(c, grids, lambda *_: scores, extend=False, one_se=c.one_se)[0]
        c.grid_too_short.fill(False)
    return grids, scores


@np.errstate(all="ignore")
def solve(c: Chunk) -> None:
    svd = c.shared(lambda: spectra.spectra_for_scoring(c, spectra.Use.of(c, factors=True)))
    designs, (u,) = svd.designs, svd.u
    y, means = designs.targets(c.y)
    coordinates = svd.coordinates(y)
    own = np.ascontiguousarray(u.mT), svd.s, designs.summaries, designs.roots
    fits = Fits(*own, svd.free_rows(y, coordinates), y, coordinates)
    score = partial(_by_folds, c) if _has_folds(c) else partial(_leave_one_out, c, fits)
    if c.given_l2s.size:
        c.l2[:], grids, scores = choose(c, c.given_l2s, score, extend=False, one_se=c.one_se)
    else:
        grids, scores = _choose_by_default(c, fits, score)
    c.score_errors[:] = scores.error
    if not (
        c.centre or designs.plain or _has_folds(c)
    ):  # a mean that was counted is still not fitted
        c.scores += means[:, None] ** 2
    c.l2s.reshape(len(grids), -1, c.A)[:] = grids[:, None]
    c.status.fill(Status.CONVERGED)
    solution = svd.ridge(coordinates, c.l2, c.count)
    if (failed := np.isnan(c.l2) | svd.out_of_range(coordinates, c.count)).any():
        solution[failed] = c.scores[failed] = c.score_errors[failed] = c.l2[failed] = np.nan
        c.at_edge[failed] = c.grid_too_short[failed] = False
    designs.restore(c, solution, means)


def cost(c: Chunk) -> float:
    fits = 1 + (c.n_folds or _USUAL_FOLDS) if _has_folds(c) else 1
    return fits * spectra.cost(c) + c.A * (10 * fits + c.n * (0.2 + 0.03 * min(c.n, c.p)))
