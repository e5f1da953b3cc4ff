"""Matrix completion."""

import math

import numpy as np

from ..._batch import Chunk, repeated
from ..._inputs.containers import Array
from ...kernels.lowrank.splitting import new_state
from ...kernels.status import Status
from .effects import Effects, remove_effects, variables_are_rows
from .factors import rough_norm
from .instances import Tick, instances, share_of
from .storage import STORAGE, Solver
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

Cells = tuple[Array, Array]


def _solver(table: Array, c: Chunk, held: Cells) -> Solver:
    """For the table without its `held` cells."""
    state = new_state(table.shape, _default_tol(c), c.max_iter)
    answers, table[held] = table[held], math.nan
    solver = STORAGE(table, state, c.control)
    table[held] = answers
    return solver


def _fit(solver: Solver, penalty: float, tick: Tick) -> None:
    solver.state.penalty = min(penalty / solver.unit, 1e9 * solver.state.cells)
    solver.solve(tick)


def _default_tol(c: Chunk) -> float:
    return 1e-6 if c.dtype == np.float64 else 3e-4


def _held_out_cells(M: Array, rng: np.random.Generator) -> tuple[list[Cells], float]:
    """The cells of each fold, and the share of all that a fold keeps."""
    cells = rng.permutation(np.flatnonzero(~np.isnan(M)))
    size, total = max(len(cells) // _FOLDS, 1), max(len(cells), 1)
    starts = range(0, min(_FOLDS * size, _SCORED_CELLS, total), size)
    folds = [np.divmod(cells[first : first + size], M.shape[1]) for first in starts]
    return folds, max(1 - size / total, 0.5)


def _standardised(M: Array, c: Chunk, exact: bool) -> tuple[Array, Effects]:
    """What is left to complete, in the units of `unit_of(M)`, and the way back."""
    table = np.divide(M, unit_of(M), order="C")
    if c.center or (c.center is None and not exact):
        return table, remove_effects(table, in_full=bool(c.center), rescale=not exact)
    return table, Effects.none(*M.shape)


def _choose_penalty(M: Array, c: Chunk, index: int, tick: Tick) -> float:
    """Descend the grid with warm starts until the error on held-out cells stops falling."""
    folds, share = _held_out_cells(M, np.random.default_rng([c.seed, index]))
    table, effects = _standardised(M, c, exact=False)
    solvers = [_solver(table, c, held) for held in folds]
    answers, table[folds[0]] = [table[held] for held in folds], 0
    top = (rough_norm(np.nan_to_num(table, copy=False), 12) or 1.0) / share
    del table
    scores: list[float] = []
    for k, ratio in enumerate(_GRID):
        scores.append(0.0)
        for solver, held, answer in zip(solvers, folds, answers, strict=True):
            solver.state.tol = min(max(0.1 * ratio, _TIGHTEST, _default_tol(c)), _LOOSEST)
            _fit(solver, share * ratio * top, share_of(tick, k / len(_GRID), 0))
            scores[k] += np.sum((solver.at(*held) - answer) ** 2)
        rising = scores[k] > (1 + _NO_BETTER) * min(scores)
        if k >= 3 and (rising or scores[k] > (1 - _NO_BETTER) * scores[k - 2]):
            break
    del solvers, solver
    best = np.argmin(scores)
    penalty = unit_of(M) * top * _GRID[best]
    if _GRID[best] > _NEARLY_EXACT:
        return penalty

    # With so little noise, centring's own sampling error may be all that is left.
    table, score = _standardised(M, c, exact=True)[0], 0.0
    for held in folds:
        solver = _solver(table, c, held)
        solver.state.max_iter = min(c.max_iter, _TRIAL_ITERATIONS)
        _fit(solver, 0, share_of(tick, 1, 0))
        score += np.sum(((solver.at(*held) - table[held]) / effects.units[held[1]]) ** 2)
        if solver.state.status != Status.CONVERGED or score >= _CLEAR_WIN * scores[best]:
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
        table, effects = _standardised(M, c, exact=penalty == 0)
        solver = STORAGE(table, new_state(M.shape, c.tol or _default_tol(c), c.max_iter), c.control)
        del table
        _fit(solver, penalty / unit, tick)
        solver.write(out)
        effects.restore(out)
        out *= unit
        if penalty == 0:
            np.copyto(out, M, where=~np.isnan(M))
        c.penalty[i], state = penalty, solver.state
        c.rank[i], c.gap[i], c.n_iter[i] = state.rank, state.gap, state.n_iter
        c.status[i] = state.status
        del solver  # its memory is needed
    c.status[blank_unlinked(repeated(c.M, c.count), c.matrix)] = Status.NOT_FINITE
