"""The completion of one large table, as factors. `kernels.lowrank.completion` does small ones."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._inputs.containers import Array
from ..._results.factors import cells_of
from ...kernels.lowrank import holdout
from ...kernels.lowrank.completion import CompletionOptions
from ...kernels.lowrank.effects import NO_EFFECTS, Effects, standardise, variables_are_rows
from ...kernels.lowrank.splitting import State, new_state, set_penalty
from ...kernels.lowrank.table import Table, rough_norm
from .instances import Tick, share_of
from .listed import Listed
from .storage import Dense
from .tables import STORAGE, Gappy, places_of, without_empty_lines

# The share of the progress bar for choosing the penalty.
_CHOOSING = 0.7
# Between a penalty whose rank the table can bear and one whose rank it cannot, so many are tried.
_BISECTIONS = 3

_NO_CELLS = np.empty(0, np.uint32)


class Factored(NamedTuple):
    """The completed table is left @ right.T. A line with no observed cell has a row of NaN."""

    left: Array
    right: Array
    penalty: float
    state: State


def _scaled(table: Table, unit: float) -> Table:
    return table._replace(values=table.values / unit)


def _effects_for(table: Table) -> tuple[Effects, Array]:
    """Room for them, and the workspace that finding them takes."""
    m, n = table.shape
    return Effects(np.empty(m), np.empty(n), np.empty(n)), np.empty((4, max(m, n)))


class _Model:
    """Fits of table / unit without its `held` cells, each starting from the last."""

    def __init__(
        self, table: Table, unit: float, options: CompletionOptions, exact: bool, held: Array
    ) -> None:
        rest, (self.effects, work) = _scaled(table, unit), _effects_for(table)
        self._held, self._answers = places_of(table, held), rest.values[held]
        standardise(rest, held, options.standardising, exact, self.effects, work)
        #: About the least penalty that gives rank 0, if there are cells to choose a penalty by.
        self.top = rough_norm(rest, work) if held is not _NO_CELLS and not exact else 0.0
        self.state = new_state(table.shape, options.default_tol, options.max_iter)
        self.solver = (
            Listed(rest, self.state, held is not _NO_CELLS)
            if len(table.starts)
            else Dense(rest.values.reshape(table.shape), self.state)
        )

    def fit(self, penalty: float, tick: Tick) -> None:
        set_penalty(self.state, penalty / self.solver.unit)
        self.solver.solve(tick)

    def factors(self) -> tuple[Array, Array]:
        """With a last column for the rows' effects, and one for the columns', if there are any."""
        (left, right), (rows, columns, units) = self.solver.factors(), self.effects
        lefts, rights = [left], [right]
        if rows.any():
            lefts, rights = [*lefts, rows], [*rights, np.ones(len(right))]
        if columns.any() or not left.shape[1]:
            lefts, rights = [*lefts, np.ones(len(left))], [*rights, columns]
        return np.column_stack(lefts), np.column_stack(rights) * units[:, None]

    def held_error(self, units: Array) -> float:
        """Squared, with each column in the given unit; infinite if the fit was given up."""
        if self.solver.outgrown:
            return math.inf
        errors = cells_of(*self.factors(), *self._held) - self._answers
        return np.sum((errors / units[self._held[1]]) ** 2)


def _deal(table: Table, seed: int, index: int) -> tuple[list[Array], float]:
    """The cells that each fold holds out, and the share that it keeps."""
    order, spare = np.empty((2, len(table.values)), np.uint32)
    observed = holdout.shuffle_observed(table.values, seed, index, order, spare)
    folds, held, kept = holdout.plan_folds(observed)
    return [np.sort(order[k * held : (k + 1) * held]) for k in range(folds)], kept


def _best_bearable(error_at: Callable[[float], float], too_low: float, least_error: float) -> float:
    """The best share of the top penalty within one step of the grid above one that is `too_low`."""
    best = bearable = too_low / holdout.GRID_STEP
    for _ in range(_BISECTIONS):
        error = error_at(share := math.sqrt(bearable * too_low))
        bearable, too_low = (share, too_low) if error < math.inf else (bearable, share)
        if error < least_error:
            best, least_error = share, error
    return best


def _choose_penalty(
    table: Table, unit: float, options: CompletionOptions, index: int, tick: Tick
) -> float:
    folds, kept = _deal(table, options.seed, index)
    models = [_Model(table, unit, options, False, held) for held in folds]
    top, units = models[0].top, models[0].effects.units
    errors, best = np.empty(holdout.GRID_SIZE), 0

    def error_at(share: float) -> float:
        done = math.log(share, holdout.GRID_STEP) / holdout.GRID_SIZE
        for model in models:
            model.state.tol = holdout.trial_tol(share, options.default_tol)
            model.fit(share * top, share_of(tick, done, 0))
        return sum(model.held_error(units) for model in models)

    for last in range(holdout.GRID_SIZE):
        errors[last] = error_at(share := holdout.GRID_STEP**last)
        best = last if errors[last] < errors[best] else best
        if errors[last] == math.inf or holdout.has_levelled_off(errors, last, best):
            break
    if errors[last] == math.inf and best >= last - 1:
        share = _best_bearable(error_at, share, errors[best])
    else:
        share = holdout.best_share(errors, last, best)
    penalty = top / kept * share
    if not holdout.is_nearly_exact(best):
        return penalty

    models.clear()  # their memory is needed
    error = 0.0
    for held in folds:
        model = _Model(table, unit, options, True, held)
        model.state.max_iter = min(options.max_iter, holdout.EXACT_ITERATIONS)
        model.fit(0, share_of(tick, 1, 0))
        error += model.held_error(units)
        if holdout.exact_fit_loses(model.state.status, error, errors[best]):
            return penalty
    return 0.0


def _spread_out(factor: Array, present: Array) -> Array:
    """With NaN for the lines that were left out."""
    out = np.full((len(present), factor.shape[1]), math.nan, factor.dtype)
    out[present] = factor
    return out


def complete_large(
    M: Gappy, unit: float, penalty: float, index: int, options: CompletionOptions, tick: Tick
) -> Factored:
    """For a finite M that is of unit scale when divided by `unit`."""
    M, rows, columns = without_empty_lines(M)
    if not M.size:
        M = np.full((1, 1), math.nan, M.dtype)
    table, (kind, eps) = STORAGE(M), options.standardising
    turned = kind != NO_EFFECTS and (options.cv or penalty > 0)
    if turned := turned and variables_are_rows(_scaled(table, unit), eps, *_effects_for(table)):
        table = STORAGE(M.T)
    if options.cv:
        penalty = unit * _choose_penalty(table, unit, options, index, share_of(tick, 0, _CHOOSING))
        tick = share_of(tick, _CHOOSING, 1 - _CHOOSING)
    model = _Model(table, unit, options, penalty == 0, _NO_CELLS)
    model.state.tol = options.tol
    model.fit(penalty / unit, tick)
    left, right = model.factors()
    # Each takes a power of two near the unit's root, so that neither overflows.
    root = 2.0 ** (math.frexp(unit)[1] // 2)
    left, right = (left * root).astype(M.dtype), (right * (unit / root)).astype(M.dtype)
    left, right = (right, left) if turned else (left, right)
    return Factored(_spread_out(left, rows), _spread_out(right, columns), penalty, model.state)
