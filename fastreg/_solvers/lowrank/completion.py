"""Matrix completion."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, run
from ..._inputs.checks import (
    NON_NEGATIVE,
    Array,
    choice,
    flag,
    mask_as_nan,
    real_array,
    whole_number,
)
from ..._results.base import Result
from ...kernels.status import Status
from .effects import Effects, remove_effects, variables_are_rows
from .instances import REPORT, instances, share_of, stopping
from .robust import MAX_ITER, RobustPCA
from .routes import rough_norm, svt_cost
from .solvers import Tick, blank_unlinked, completion_solver, unit_of

# A fold holds out a tenth of the cells. Folds are added until this many cells are scored.
_FOLDS, _SCORED_CELLS = 10, 1000
# The penalties tried, as shares of the least that gives rank 0.
_GRID = 0.5 ** np.arange(18)
# If the best share is this low, a penalty of 0 is tried too, for so many iterations.
_NEARLY_EXACT, _TRIAL_ITERATIONS = 4e-3, 1000
# It must cut the error to this share, as it does without noise; a narrow win is mostly chance.
_CLEAR_WIN = 0.5

Cells = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Completion(Result):
    """`matrix` is (..., m, n); `penalty`, `rank`, `gap` and `n_iter` are (...)."""

    matrix: Array
    penalty: Array
    rank: Array
    gap: Array
    n_iter: Array

    advice = RobustPCA.advice


class _Model:
    """Fits of one table without its `held` cells, each starting from the last."""

    def __init__(self, table: Array, c: Chunk, held: Cells | None = None) -> None:
        self._unit = unit_of(table)
        scaled = np.divide(table, self._unit, order="C")
        if held:
            self._held, self._answers, scaled[held] = held, scaled[held], math.nan
        self._solver = completion_solver(scaled, c.control)
        self.state = self._solver.new_state(_default_tol(c), c.max_iter)
        self.state.bound = math.inf

    def fit(self, penalty: float, tick: Tick) -> None:
        self.state.penalty = min(penalty / self._unit, 1e9 * self.state.cells)
        self._solver.solve(self.state, tick)

    def held_out_errors(self) -> Array:
        return self._unit * (self._solver.at(*self._held) - self._answers)

    def write(self, out: Array) -> None:
        self._solver.write(out)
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
    models = [_Model(table, c, held) for held in folds]
    table[folds[0]] = 0
    top = (rough_norm(np.nan_to_num(table, copy=False), 12) or 1.0) / share
    del table
    scores: list[float] = []
    for k, ratio in enumerate(_GRID):
        for model in models:
            model.state.tol = min(max(0.1 * ratio, 1e-5, _default_tol(c)), 1e-3)
            model.fit(share * ratio * top, share_of(tick, k / len(_GRID), 0))
        scores.append(sum(np.sum(model.held_out_errors() ** 2) for model in models))
        if k >= 3 and (scores[k] > 1.005 * min(scores) or scores[k] > 0.995 * scores[k - 2]):
            break
    del models, model
    best = np.argmin(scores)
    penalty = unit_of(M) * top * _GRID[best]
    if _GRID[best] > _NEARLY_EXACT:
        return penalty

    # With so little noise, centring's own sampling error may be all that is left.
    table, score = _standardised(M, c, exact=True)[0], 0.0
    for held in folds:
        model = _Model(table, c, held)
        model.state.max_iter = min(c.max_iter, _TRIAL_ITERATIONS)
        model.fit(0, share_of(tick, 1, 0))
        score += np.sum((model.held_out_errors() / effects.units[held[1]]) ** 2)
        if model.state.status != Status.CONVERGED or score >= _CLEAR_WIN * scores[best]:
            return penalty
    return 0.0


def _solve(c: Chunk) -> None:
    for i, tick, (given, penalty, index) in instances(c, c.M, c.given_penalty, c.index):
        M, unit, out = given, unit_of(given), c.matrix[i]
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
        model = _Model(table, c)
        del table
        model.state.tol = c.tol or model.state.tol
        model.fit(penalty / unit, tick)
        model.write(out)
        effects.restore(out)
        out *= unit
        if penalty == 0:
            np.copyto(out, M, where=~np.isnan(M))
        state = model.state
        c.penalty[i], c.rank[i] = penalty, state.rank
        c.gap[i], c.n_iter[i] = state.gap, state.n_iter
        c.status[i] = Status.NOT_FINITE if blank_unlinked(given, c.matrix[i]) else state.status


_COMPLETE = Job(
    inputs={
        "M": Spec("m n"),
        "penalty": Spec("", float, NON_NEGATIVE, optional=True),
        "index": Spec("", int),
    },
    outputs={"matrix": Spec("m n"), "penalty": Spec("", float), **REPORT},
    result=Completion,
    solve=_solve,
    cost=lambda c: 2e5 + (1000 if c.cv else 100) * svt_cost(c.m, c.n),
)


def complete(
    M: ArrayLike,
    penalty: ArrayLike | Literal["cv"] = "cv",
    *,
    center: bool | None = None,
    seed: int = 0,
    tol: float | None = None,
    max_iter: int = MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> Completion:
    """Fill in a matrix by minimising ½‖P(M − Z)‖² + penalty·‖Z‖_*, P keeping the observed cells.

    M is (..., m, n), with NaN or a mask for missing cells, and `penalty` is (...). At 0 it means
    the least ‖Z‖_* that matches the observed cells (Candès and Recht 2009). "cv" picks the penalty
    that best predicts held-out cells (Mazumder, Hastie, Tibshirani 2010), drawn from `seed`.

    Unless the penalty is 0, the variables are first centred and brought to one scale; `penalty`,
    `rank` and `gap` then describe the rest. `center=True` removes a full least-squares effect from
    each row and column, and `center=False` leaves the table as it is.
    The solver stops when the relative duality gap is at most `tol`:
    by default 1e-6, or 3e-4 in float32.
    """
    seed, given = whole_number("seed", seed, 0), None
    if isinstance(penalty, str):
        choice("penalty", penalty, ("cv",))
    elif seed:
        raise ValueError(f"seed is {seed}, but only penalty='cv' draws at random")
    else:
        given = real_array("penalty", penalty)
        if given.dtype == bool:
            raise TypeError(
                "penalty must be a number, not a mask: mark missing cells of M with NaN"
            )
    center = None if center is None else flag("center", center)
    arguments = {"M": mask_as_nan(M), "penalty": given}
    options = {"cv": given is None, "center": center, "seed": seed, **stopping(tol, max_iter)}
    return run(_COMPLETE, arguments, threads, progress, **options)
