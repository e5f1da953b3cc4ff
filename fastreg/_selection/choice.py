"""Choosing a penalty from a grid, and extending a default grid that stops too soon."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._batch import Chunk, Spec, frozen, repeated, rows_for
from .._inputs.containers import Array
from ..kernels.selection import choose_penalties

# Each extension takes a default grid's low end this much lower, with as many points as before.
_EXTENSION = 1e-3
# Twelve more decades: beyond them a penalty is lost in the rounding of the correlations.
_MOST_EXTENSIONS = 4
# A score that fell by less than this share over the grid's last decade has levelled off. Near a
# penalty of 0 it is smooth, so all lower penalties together could gain a ninth of that.
_LEVEL = 1e-3

#: The outputs that `choose` writes.
CHOICE_OUTPUTS = {"scores": Spec("A"), "at_edge": Spec("", bool), "grid_too_short": Spec("", bool)}


class Scores(NamedTuple):
    mean: Array  # (count, A), in float64
    error: Array  # its standard error; it may have no columns unless the rule is "1se"
    status: Array  # (count,): the worst of the fits behind them


def choose(
    c: Chunk,
    grids: Array,
    score: Callable[[Array | None, Array], Scores],
    *,
    extend: bool,
    one_se: bool,
    enough: float = 0.0,
) -> tuple[Array, Array, Scores]:
    """Each instance's penalty, or NaN if a score is not finite; with the final grids and scores.

    `grids` is a block, (m, A). `score(which, grids)` scores the instances `which`, or all for
    None. `extend` says that the grids are defaults, which descend and may go on, unless the
    score is down to `enough` times that at their top.
    """
    scores, penalty = score(None, grids), np.empty(c.count)

    def pick() -> None:
        rule = frozen(grids), scores.mean, scores.error, one_se
        choose_penalties(*rule, penalty, c.at_edge, c.grid_too_short)

    pick()
    for _ in range(_MOST_EXTENSIONS):
        which = (
            np.flatnonzero(_best_at_low_end(c, grids, scores)) if extend else np.empty(0, np.intp)
        )
        if len(which):
            mean = scores.mean[which]
            done = (enough > 0) & (mean[:, -1] <= enough * mean[:, 0])
            which = which[_still_falling(rows_for(grids, which, c.count), mean) & ~done]
        if not len(which):
            break
        longer = rows_for(grids, which, c.count) * np.geomspace(1, _EXTENSION, grids.shape[1])
        grids = repeated(grids, c.count).copy()
        grids[which] = longer
        for whole, part in zip(scores, score(which, frozen(longer)), strict=True):
            whole[which] = part
        pick()
    c.grid_too_short &= not extend
    c.scores[:] = scores.mean
    return penalty, grids, scores


@np.errstate(invalid="ignore")
def _best_at_low_end(c: Chunk, grids: Array, scores: Scores) -> Array:
    """Or within a standard error of it, after a fall by more than that in the last decade."""
    if not scores.error.size:
        return c.grid_too_short
    margin, last = scores.error[:, -1], scores.mean[:, -1]
    near = (last <= scores.mean.min(1) + margin) & (_last_fall(grids, scores.mean) > margin)
    return c.grid_too_short | near


def _last_fall(grids: Array, scores: Array) -> Array:
    decade_above = (np.count_nonzero(grids >= 10 * grids[:, -1:], axis=1) - 1).clip(0)
    return scores[np.arange(len(scores)), repeated(decade_above, len(scores))] - scores[:, -1]


def _still_falling(grids: Array, scores: Array) -> Array:
    return _last_fall(grids, scores) > _LEVEL * abs(scores[:, -1])
