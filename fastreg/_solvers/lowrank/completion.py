"""Matrix completion."""

import math

import numpy as np

from ..._batch import Chunk, repeated
from ..._inputs.containers import Array
from ...kernels.lowrank.splitting import new_state
from ...kernels.status import Status
from .effects import Cells, Effects, remove_effects, variables_are_rows
from .factors import rough_norm
from .instances import Tick, instances, share_of
from .storage import STORAGE
from .survey import blank_unlinked, unit_of

# A fold holds out a tenth of the cells. Folds are added until this many cells are scored.
_FOLDS, _SCORED_CELLS = 10, 1000
# The penalties tried, as shares of the least that gives rank 0.
_GRID = 0.5 ** np.arange(18)
# Each is solved to a gap of a tenth of its share, within these limits.
_LOOSEST, _TIGHTEST = 1e-3, 1e-5
# The descent ends at an error this far above the best, or at a gain this small in two steps.
_NO_BETTER = 0.005
# If the best share is this low, a penalty of 0 is tried too, for so many iterations.
_NEARLY_EXACT, _TRIAL_ITERATIONS = 4e-3, 1000
# It must cut the error to this share, as it does without noise; a narrow win is mostly chance.
_CLEAR_WIN = 0.5

_NO_CELLS = np.empty(0, int), np.empty(0, int)


class _Model:
    """Fits of one table without its `held` cells, each starting from the last."""

    def __init__(self, M: Array, c: Chunk, exact: bool, held: Cells = _NO_CELLS) -> None:
        self._unit, self._held = unit_of(M), held
        table = np.divide(M, self._unit, order="C")
        answers, self.effects = table[held], Effects.none(*M.shape)
        if c.center or (c.center is None and not exact):
            self.effects = remove_effects(table, bool(c.center), not exact, held)
        table[held], self._answers = math.nan, self.effects.rest(answers, held)
        self.state = new_state(M.shape, _default_tol(c), c.max_iter)
        self._solver = STORAGE(table, self.state, c.control)
        #: About the least penalty that gives rank 0, if there are cells to choose a penalty by.
        self.top = 0.0
        if held is not _NO_CELLS and not exact:
            self.top = self._unit * (rough_norm(np.nan_to_num(table, copy=False), 12) or 1.0)

    def fit(self, penalty: float, tick: Tick) -> None:
        self.state.penalty = min(penalty / self._unit / self._solver.unit, 1e9 * self.state.cells)
        self._solver.solve(tick)

    def score(self, units: Array) -> float:
        """The squared error on the held cells, with each column in the given unit."""
        errors = self._solver.at(*self._held) - self._answers
        return np.sum((errors * (self.effects.units / units)[self._held[1]]) ** 2)

    def write(self, out: Array) -> None:
        self._solver.write(out)
        self.effects.restore(out)
        out *= self._unit


def _default_tol(c: Chunk) -> float:
    return 1e-6 if c.dtype == np.float64 else 3e-4


def _held_out_cells(M: Array, rng: np.random.Generator) -> tuple[list[Cells], float]:
    """The cells of each fold, and the share of all that a fold keeps."""
    cells = rng.permutation(np.flatnonzero(~np.isnan(M)))
    size, total = max(len(cells) // _FOLDS, 1), max(len(cells), 1)
    starts = range(0, min(_FOLDS * size, _SCORED_CELLS, total), size)
    folds = [np.divmod(cells[first : first + size], M.shape[1]) for first in starts]
    return folds, max(1 - size / total, 0.5)


def _choose_penalty(M: Array, c: Chunk, index: int, tick: Tick) -> float:
    """Descend the grid with warm starts until the error on held-out cells stops falling."""
    folds, share = _held_out_cells(M, np.random.default_rng([c.seed, index]))
    models = [_Model(M, c, False, held) for held in folds]
    top, units = models[0].top / share, models[0].effects.units
    scores: list[float] = []
    for k, ratio in enumerate(_GRID):
        for model in models:
            model.state.tol = min(max(0.1 * ratio, _TIGHTEST, _default_tol(c)), _LOOSEST)
            model.fit(share * ratio * top, share_of(tick, k / len(_GRID), 0))
        scores.append(sum(model.score(units) for model in models))
        rising = scores[k] > (1 + _NO_BETTER) * min(scores)
        if k >= 3 and (rising or scores[k] > (1 - _NO_BETTER) * scores[k - 2]):
            break
    del models, model
    best = np.argmin(scores)
    penalty = top * _GRID[best]
    if 0 < best < k:  # to the vertex of the parabola through its neighbours
        above, below = scores[best - 1] - scores[best], scores[best + 1] - scores[best]
        penalty *= _GRID[1] ** (0.5 * (above - below) / (above + below))
    if _GRID[best] > _NEARLY_EXACT:
        return penalty

    # With so little noise, centring's own sampling error may be all that is left.
    score = 0.0
    for held in folds:
        model = _Model(M, c, True, held)
        model.state.max_iter = min(c.max_iter, _TRIAL_ITERATIONS)
        model.fit(0, share_of(tick, 1, 0))
        score += model.score(units)
        if model.state.status != Status.CONVERGED or score >= _CLEAR_WIN * scores[best]:
            return penalty
    return 0.0


def solve(c: Chunk) -> None:
    for i, tick, (M, penalty, index) in instances(c, c.M, c.given_penalty, c.index):
        unit, out = unit_of(M), c.matrix[i]
        if unit == math.inf:
            c.matrix[i] = c.gap[i] = c.penalty[i] = math.nan
            c.rank[i], c.n_iter[i], c.status[i] = 0, 0, Status.NOT_FINITE
            continue
        if c.center is not False and (c.cv or penalty != 0) and variables_are_rows(M / unit):
            M, out = M.T, out.T
        if c.cv:
            penalty = _choose_penalty(M, c, index, share_of(tick, 0, 0.7))
            tick = share_of(tick, 0.7, 0.3)
        model = _Model(M, c, penalty == 0)
        model.state.tol = c.tol or model.state.tol
        model.fit(penalty, tick)
        model.write(out)
        if penalty == 0:
            np.copyto(out, M, where=~np.isnan(M))
        c.penalty[i], state = penalty, model.state
        c.rank[i], c.gap[i], c.n_iter[i] = state.rank, state.gap, state.n_iter
        c.status[i] = state.status
        del model  # its memory is needed
    c.status[blank_unlinked(repeated(c.M, c.count), c.matrix)] = Status.NOT_FINITE
