"""The whole of a completion, for tables of unit scale that are small enough for one kernel."""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import copy, copy_matrix
from ..simd.views import oriented, shaped
from ..status import Status
from . import holdout
from .decompose import decomposition_workspace, fit_small
from .effects import NO_EFFECTS, Effects, Standardising, standardise, variables_are_rows
from .splitting import State, set_penalty
from .table import Table, rough_norm


class Settings(NamedTuple):
    standardising: Standardising
    cv: bool
    seed: int
    tol: float
    default_tol: float
    max_iter: int


class Completed(NamedTuple):
    """For each instance. `penalty` is read, unless it is to be chosen."""

    matrix: Array
    penalty: Array
    rank: Array
    gap: Array
    n_iter: Array
    status: Array


class Scratch(NamedTuple):
    #: These three have a row for each fold.
    states: Array
    iterates: Array
    effects: Array
    #: The table with its variables as columns, and its last fit.
    cells: Array
    #: The observed cells in random order, and a spare row.
    order: Array
    #: For `effects`; then the units in which errors count, and the errors along the grid.
    work: Array


def new_scratch(m: int, n: int, state: State, folds: int) -> Scratch:
    side = max(m, n, holdout.GRID_SIZE)
    return Scratch(
        np.full(folds, state, state.dtype),
        np.empty((folds, len(decomposition_workspace(m, n)))),
        np.empty((folds, 3, side)),
        np.empty((2, m * n)),
        np.empty((2, m * n), np.uint32),
        np.empty((6, side)),
    )


@inline
def _effects(s: Scratch, fold: int) -> Effects:
    return Effects(s.effects[fold][0], s.effects[fold][1], s.effects[fold][2])


@helper
def _prepare(fit: Table, fold: int, held: int, exact: bool, how: Standardising, s: Scratch) -> None:
    """Put in `fit` what the effects leave of the table, without a fold's `held` cells."""
    copy(s.cells[0], fit.values)
    cells = s.order[0][fold * held : (fold + 1) * held]
    standardise(fit, cells, how, exact, _effects(s, fold), s.work)


@helper
def _fit(fit: Table, fold: int, penalty: float, warm: bool, s: Scratch, control: Array) -> None:
    """Solve for a prepared table, or go on from the fold's last solve, and restore the effects."""
    matrix, (rows, columns, units) = shaped(fit.values, fit.shape), _effects(s, fold)
    set_penalty(s.states[fold], penalty)
    fit_small(s.states[fold], matrix, warm, s.iterates[fold], control)
    for i in range(fit.shape[0]):
        for j in range(fit.shape[1]):
            matrix[i, j] = (matrix[i, j] + rows[i] + columns[j]) * units[j]


@helper
def _held_error(fit: Table, fold: int, held: int, s: Scratch) -> float:
    squares = 0.0
    for cell in s.order[0][fold * held : (fold + 1) * held]:
        squares += ((fit.values[cell] - s.cells[0, cell]) / s.work[4, cell % fit.shape[1]]) ** 2
    return squares


@inline
def _choose_penalty(fit: Table, index: int, c: Settings, s: Scratch, control: Array) -> float:
    observed = holdout.shuffle_observed(s.cells[0], c.seed, index, s.order[0], s.order[1])
    (folds, held, kept), errors = holdout.plan_folds(observed), s.work[5]
    _prepare(fit, 0, held, False, c.standardising, s)
    top, best, last = rough_norm(fit, s.work), 0, 0
    copy(s.effects[0][2], s.work[4])
    for last in range(holdout.GRID_SIZE):
        share, errors[last] = holdout.GRID_STEP**last, 0.0
        for fold in range(folds):
            if fold and not last:
                _prepare(fit, fold, held, False, c.standardising, s)
            state = s.states[fold]
            state.tol, state.max_iter = holdout.trial_tol(share, c.default_tol), c.max_iter
            _fit(fit, fold, share * top, last > 0, s, control)
            errors[last] += _held_error(fit, fold, held, s)
        best = last if errors[last] < errors[best] else best
        if holdout.has_levelled_off(errors, last, best):
            break
    penalty = top / kept * holdout.best_share(errors, last, best)
    if holdout.GRID_STEP**best > holdout.NEARLY_EXACT:
        return penalty

    # With so little noise, centring's own sampling error may be all that is left.
    error = 0.0
    for fold in range(folds):
        state = s.states[fold]
        state.tol, state.max_iter = c.default_tol, min(c.max_iter, holdout.TRIAL_ITERATIONS)
        _prepare(fit, fold, held, True, c.standardising, s)
        _fit(fit, fold, 0.0, False, s, control)
        error += _held_error(fit, fold, held, s)
        if state.status != Status.CONVERGED.value or error >= holdout.CLEAR_WIN * errors[best]:
            return penalty
    return 0.0


@kernel
def complete_chunk(
    like: Table, index: Array, c: Settings, out: Completed, s: Scratch, control: Array
) -> None:
    """Complete `out.matrix` in place. `like` is a table in full, of its shape."""
    (m, n), count, state = like.shape, len(out.status), s.states[0]
    for i in range(count):
        if interrupted(control):
            return
        M, penalty = out.matrix[i], out.penalty[i]
        given = Table((m, n), like.starts, like.columns, shaped(M, (m * n,)))
        turned = c.standardising.kind != NO_EFFECTS and (c.cv or penalty > 0)
        turned = turned and variables_are_rows(given, c.standardising.eps, _effects(s, 0), s.work)
        fit = Table((n, m) if turned else (m, n), like.starts, like.columns, s.cells[1])
        copy_matrix(oriented(M, turned), shaped(s.cells[0], fit.shape))
        if c.cv:
            penalty = _choose_penalty(fit, index[row(index, i, count)], c, s, control)
        state.tol, state.max_iter = c.tol, c.max_iter
        _prepare(fit, 0, 0, penalty == 0, c.standardising, s)
        _fit(fit, 0, penalty, False, s, control)
        copy_matrix(oriented(shaped(fit.values, fit.shape), turned), M)
        out.penalty[i], out.rank[i], out.gap[i] = penalty, state.rank, state.gap
        out.n_iter[i], out.status[i] = state.n_iter, state.status
        report_progress(control, (i + 1) / count)
