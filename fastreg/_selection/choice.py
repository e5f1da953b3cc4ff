"""Choosing a penalty from a grid, and extending a default grid that stops too soon."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._batch import Chunk, Spec, frozen, repeated, rows_for
from .._inputs.containers import Array
from ..kernels.selection import Choice, choose_penalties

# Each extension takes a default grid's low end this much lower, with as many points as before.
_EXTENSION = 1e-3
# Twelve more decades: beyond them a penalty is lost in the rounding of the correlations.
_MOST_EXTENSIONS = 4

#: The outputs that `choose` writes.
CHOICE_OUTPUTS = {"scores": Spec("A"), "at_edge": Spec("", bool), "grid_too_short": Spec("", bool)}


class Scores(NamedTuple):
    mean: Array  # (count, A), in float64
    error: Array  # its standard error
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
    scores = score(None, grids)
    found = Choice(np.empty(c.count), c.at_edge, c.grid_too_short, np.empty(c.count, bool))
    for extensions in range(_MOST_EXTENSIONS + 1):
        choose_penalties(frozen(grids), scores.mean, scores.error, one_se, found)
        if enough:
            found.falling[scores.mean[:, -1] <= enough * scores.mean[:, 0]] = False
        (which,) = found.falling.nonzero()
        if not (extend and len(which)) or extensions == _MOST_EXTENSIONS:
            break
        lower = _EXTENSION ** (np.arange(grids.shape[1]) / max(grids.shape[1] - 1, 1))
        longer = frozen(rows_for(grids, which, c.count) * lower)
        grids = repeated(grids, c.count).copy()
        grids[which] = longer
        for whole, part in zip(scores, score(which, longer), strict=True):
            whole[which] = part
    if extend:
        c.grid_too_short.fill(False)
    c.scores[:] = scores.mean
    return found.penalty, grids, scores
