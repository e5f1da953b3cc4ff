"""The whole of a completion, for tables of unit scale that are small enough for one kernel."""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import copy, copy_matrix
from ..simd.views import oriented, shaped
from . import holdout
from .decompose import decomposition_workspace, fit_small
from .effects import NO_EFFECTS, Effects, Standardising, standardise, variables_are_rows
from .splitting import State, set_penalty
from .table import Table, rough_norm


class CompletionOptions(NamedTuple):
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


class CompletionWorkspace(NamedTuple):
    #: These three have an entry for each fold. An entry of `effects` has `Effects` as its rows.
    states: Array
    iterates: Array
    effects: Array
    #: The cells of the table, with its variables as columns, and of its last fit.
    given: Array
    fitted: Array
    #: The observed cells in random order, and in their own.
    shuffled: Array
    observed: Array
    #: Of each column's errors; and the held-out error at each point of the grid.
    units: Array
    errors: Array
    #: For `standardise` and `rough_norm`.
    lines: Array


def new_workspace(m: int, n: int, state: State, folds: int) -> CompletionWorkspace:
    return CompletionWorkspace(
        states=np.full(folds, state, state.dtype),
        iterates=np.empty((folds, len(decomposition_workspace(m, n)))),
        effects=np.empty((folds, len(Effects._fields), max(m, n))),
        given=np.empty(m * n),
        fitted=np.empty(m * n),
        shuffled=np.empty(m * n, np.uint32),
        observed=np.empty(m * n, np.uint32),
        units=np.empty(max(m, n)),
        errors=np.empty(holdout.GRID_SIZE),
        lines=np.empty((4, max(m, n))),
    )


@inline
def _effects(work: CompletionWorkspace, fold: int) -> Effects:
    return Effects(work.effects[fold][0], work.effects[fold][1], work.effects[fold][2])


@helper
def _prepare(
    fit: Table, fold: int, held: int, exact: bool, how: Standardising, work: CompletionWorkspace
) -> None:
    """Put in `fit` what the effects leave of the table, without a fold's `held` cells."""
    copy(work.given, fit.values)
    cells = work.shuffled[fold * held : (fold + 1) * held]
    standardise(fit, cells, how, exact, _effects(work, fold), work.lines)


@helper
def _fit(
    fit: Table, fold: int, penalty: float, warm: bool, work: CompletionWorkspace, control: Array
) -> None:
    """Solve for a prepared table, or go on from the fold's last solve, and restore the effects."""
    matrix, (rows, columns, units) = shaped(fit.values, fit.shape), _effects(work, fold)
    set_penalty(work.states[fold], penalty)
    fit_small(work.states[fold], matrix, warm, work.iterates[fold], control)
    for i in range(fit.shape[0]):
        for j in range(fit.shape[1]):
            matrix[i, j] = (matrix[i, j] + rows[i] + columns[j]) * units[j]


@helper
def _held_error(fit: Table, fold: int, held: int, work: CompletionWorkspace) -> float:
    squares = 0.0
    for cell in work.shuffled[fold * held : (fold + 1) * held]:
        squares += ((fit.values[cell] - work.given[cell]) / work.units[cell % fit.shape[1]]) ** 2
    return squares


@inline
def _choose_penalty(
    fit: Table, index: int, options: CompletionOptions, work: CompletionWorkspace, control: Array
) -> float:
    observed = holdout.shuffle_observed(
        work.given, options.seed, index, work.shuffled, work.observed
    )
    (folds, held, kept), errors = holdout.plan_folds(observed), work.errors
    _prepare(fit, 0, held, False, options.standardising, work)
    top, best, last = rough_norm(fit, work.lines), 0, 0
    copy(_effects(work, 0).units, work.units)
    for last in range(holdout.GRID_SIZE):
        share, errors[last] = holdout.GRID_STEP**last, 0.0
        for fold in range(folds):
            if fold and not last:
                _prepare(fit, fold, held, False, options.standardising, work)
            state = work.states[fold]
            state.tol, state.max_iter = (
                holdout.trial_tol(share, options.default_tol),
                options.max_iter,
            )
            _fit(fit, fold, share * top, last > 0, work, control)
            errors[last] += _held_error(fit, fold, held, work)
        best = last if errors[last] < errors[best] else best
        if holdout.has_levelled_off(errors, last, best):
            break
    penalty = top / kept * holdout.best_share(errors, last, best)
    if not holdout.is_nearly_exact(best):
        return penalty

    error = 0.0
    for fold in range(folds):
        state = work.states[fold]
        state.tol, state.max_iter = (
            options.default_tol,
            min(options.max_iter, holdout.EXACT_ITERATIONS),
        )
        _prepare(fit, fold, held, True, options.standardising, work)
        _fit(fit, fold, 0.0, False, work, control)
        error += _held_error(fit, fold, held, work)
        if holdout.exact_fit_loses(state.status, error, errors[best]):
            return penalty
    return 0.0


@kernel
def complete_chunk(
    like: Table,
    index: Array,
    options: CompletionOptions,
    out: Completed,
    work: CompletionWorkspace,
    control: Array,
) -> None:
    """Complete `out.matrix` in place. `like` is a table in full, of its shape."""
    (m, n), count, state = like.shape, len(out.status), work.states[0]
    for i in range(count):
        if interrupted(control):
            return
        M, penalty = out.matrix[i], out.penalty[i]
        given = Table((m, n), like.starts, like.columns, shaped(M, (m * n,)))
        turned = options.standardising.kind != NO_EFFECTS and (options.cv or penalty > 0)
        turned = turned and variables_are_rows(
            given, options.standardising.eps, _effects(work, 0), work.lines
        )
        fit = Table((n, m) if turned else (m, n), like.starts, like.columns, work.fitted)
        copy_matrix(oriented(M, turned), shaped(work.given, fit.shape))
        if options.cv:
            penalty = _choose_penalty(fit, index[row(index, i, count)], options, work, control)
        state.tol, state.max_iter = options.tol, options.max_iter
        _prepare(fit, 0, 0, penalty == 0, options.standardising, work)
        _fit(fit, 0, penalty, False, work, control)
        copy_matrix(oriented(shaped(fit.values, fit.shape), turned), M)
        out.penalty[i], out.rank[i], out.gap[i] = penalty, state.rank, state.gap
        out.n_iter[i], out.status[i] = state.n_iter, state.status
        report_progress(control, (i + 1) / count)
