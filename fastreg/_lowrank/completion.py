"""Matrix completion."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Chunk, Job, Spec, run
from .._checks import NON_NEGATIVE, Array, choice, flag, mask_as_nan, real_array, whole_number
from .._results import Result
from ..kernels.base.status import Status
from ..kernels.lowrank.decompose import blank_empty_lines
from .instances import REPORT, instances, share_of, stopping
from .robust import MAX_ITER, RobustPCA
from .routes import rough_norm, svt_cost
from .solvers import Tick, completion_solver, unit_of

# A fold holds out a tenth of the cells. Folds are added until this many cells are scored.
_FOLDS, _SCORED_CELLS = 10, 1000
# The penalties tried, as shares of the least that gives rank 0.
_GRID = 0.5 ** np.arange(18)
# If the best share is this low, a penalty of 0 is tried too, for so many iterations.
_NEARLY_EXACT, _TRIAL_ITERATIONS = 4e-3, 1000
# Effects count from this F statistic, which is about 1 where there are none.
_SIGNIFICANT = 2.0
# With fewer cells, a column's spread says little about its unit.
_FEW_CELLS = 10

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


def _remove_effects(M: Array, always: bool) -> tuple[Array, Array]:
    """Fit an effect to each row and column by least squares, and subtract them in place.

    Effects that chance could explain stay 0 unless `always`: they would only add noise of rank 2.
    """
    seen = ~np.isnan(M)
    sums = [np.sum(M, axis, float, where=seen) for axis in (1, 0)]
    counts = [np.maximum(seen.sum(axis), 1) for axis in (1, 0)]
    mean = sums[0].sum() / max(np.count_nonzero(seen), 1)
    sums = [total - mean * seen.sum(axis) for total, axis in zip(sums, (1, 0), strict=True)]
    links, rows = seen.astype(M.dtype), np.zeros(len(M))
    for _ in range(50):
        columns = (sums[1] - rows.astype(M.dtype) @ links) / counts[1]
        rows, before = (sums[0] - links @ columns.astype(M.dtype)) / counts[0], rows
        if np.abs(rows - before).max() <= 1e-6 * np.abs(rows).max():
            break
    cells, effects = np.count_nonzero(seen), sum(M.shape) - 1
    explained = rows @ sums[0] + columns @ sums[1] + cells * mean**2
    left = np.sum(M * M, dtype=float, where=seen) - explained
    if not always and explained * (cells - effects) < _SIGNIFICANT * effects * left:
        return 0 * rows, 0 * columns
    columns += mean
    M -= columns
    M -= rows[:, None]
    return rows, columns


def _column_units(M: Array) -> tuple[Array, Array] | None:
    """Each column's mean and relative spread, if some columns would drown the others.

    That shows in row effects far larger than a column's own spread, which it cannot share.
    """
    seen = ~np.isnan(M)
    counts = seen.sum(axis=0)
    mean = np.sum(M, 0, float, where=seen) / counts.clip(1)
    rest = M - mean.astype(M.dtype)
    spread = np.sqrt(np.sum(rest * rest, 0, float, where=seen) / counts.clip(1))
    varies = (counts >= _FEW_CELLS) & (spread > 1e3 * np.finfo(M.dtype).eps * abs(mean))
    rest[:] = M
    if not varies.any() or _remove_effects(rest, False)[0].std() <= 2 * spread[varies].min():
        return None
    return mean, np.where(varies, spread / spread[varies].max(), 1)


class _Model:
    """Fits of one table, at any penalty. It takes M over."""

    def __init__(self, M: Array, center: bool, tol: float, c: Chunk) -> None:
        m, n = M.shape
        self._effects: tuple[Array, Array] = (
            _remove_effects(M, c.center) if center else (np.zeros(m), np.zeros(n))
        )
        self.centred, self._solver = M, completion_solver(M, c.control)
        self.state = self._solver.new_state(tol, c.max_iter)
        self.state.bound = math.inf

    def fit(self, penalty: float, tick: Tick) -> None:
        self.state.penalty = penalty
        self._solver.solve(self.state, tick)

    def at(self, rows: Array, columns: Array) -> Array:
        return self._solver.at(rows, columns) + self._effects[0][rows] + self._effects[1][columns]

    def write(self, out: Array) -> None:
        self._solver.write(out)
        out += self._effects[0][:, None]
        out += self._effects[1]


def _default_tol(c: Chunk) -> float:
    return 1e-6 if c.dtype == np.float64 else 3e-4


def _centres(c: Chunk, penalty: float) -> bool:
    return penalty != 0 if c.center is None else c.center


def _held_out_cells(M: Array, rng: np.random.Generator) -> tuple[list[Cells], float]:
    """The cells of each fold, and the share of all that a fold keeps."""
    cells = rng.permutation(np.flatnonzero(~np.isnan(M)))
    size, total = max(len(cells) // _FOLDS, 1), max(len(cells), 1)
    starts = range(0, min(_FOLDS * size, _SCORED_CELLS, total), size)
    folds = [np.divmod(cells[first : first + size], M.shape[1]) for first in starts]
    return folds, max(1 - size / total, 0.5)


def _choose_penalty(M: Array, unit: float, rng: np.random.Generator, c: Chunk, tick: Tick) -> float:
    """Descend the grid with warm starts until the error on held-out cells stops falling."""
    folds, share = _held_out_cells(M, rng)

    def without(held: Cells, penalty: float) -> _Model:
        training = M / unit
        training[held] = math.nan
        return _Model(training, _centres(c, penalty), _default_tol(c), c)

    def error(model: _Model, held: Cells, penalty: float, done: float) -> float:
        model.fit(penalty, share_of(tick, done, 0))
        return np.sum((model.at(*held) - M[held] / unit) ** 2)

    models = [without(held, 1) for held in folds]
    top = (rough_norm(np.nan_to_num(models[0].centred), 12) or 1.0) / share
    scores: list[float] = []
    for k, ratio in enumerate(_GRID):
        scores.append(0.0)
        for model, held in zip(models, folds, strict=True):
            model.state.tol = min(max(0.1 * ratio, 1e-5, _default_tol(c)), 1e-3)
            scores[k] += error(model, held, share * ratio * top, k / len(_GRID))
        if k >= 3 and (scores[k] > 1.005 * min(scores) or scores[k] > 0.995 * scores[k - 2]):
            break
    del models, model
    best = np.argmin(scores)
    if _GRID[best] > _NEARLY_EXACT:
        return top * _GRID[best]

    # With so little noise, centring's own sampling error may be all that is left.
    exact = 0.0
    for held in folds:
        model = without(held, 0)
        model.state.max_iter = min(c.max_iter, _TRIAL_ITERATIONS)
        exact += error(model, held, 0, 1)
        if model.state.status != Status.CONVERGED or exact >= scores[best]:
            return top * _GRID[best]
    return 0.0


def _solve(c: Chunk) -> None:
    tol = c.tol or _default_tol(c)
    for i, tick, (M, penalty, index) in instances(c, c.M, c.given_penalty, c.index):
        unit, out = unit_of(M), c.matrix[i]
        if unit == math.inf:
            c.matrix[i] = c.gap[i] = c.penalty[i] = math.nan
            c.rank[i], c.n_iter[i], c.status[i] = 0, 0, Status.NOT_FINITE
            continue
        table, size = M, unit
        units = _column_units(M / unit) if c.center is None and (c.cv or penalty != 0) else None
        if units:
            table = ((M / unit - units[0]) / units[1]).astype(M.dtype)
            table *= unit
            size = unit_of(table)
        if c.cv:
            rng = np.random.default_rng([c.seed, index])
            penalty = size * _choose_penalty(table, size, rng, c, share_of(tick, 0, 0.7))
            tick = share_of(tick, 0.7, 0.3)
        if penalty == 0:
            table, size, units = M, unit, None
        model = _Model(table / size, _centres(c, penalty), tol, c)
        model.fit(min(penalty / size, 1e9 * M.size), tick)
        model.write(out)
        out *= size
        if units:
            out *= units[1]
            out += unit * units[0]
        if penalty == 0:
            np.copyto(out, M, where=~np.isnan(M))
        state = model.state
        c.penalty[i], c.rank[i] = penalty, state.rank
        c.gap[i], c.n_iter[i] = state.gap, state.n_iter
        c.status[i] = Status.NOT_FINITE if blank_empty_lines(M, out) else state.status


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

    With `center`, an effect for each row and column is fitted first and added back; `rank` and
    `gap` then describe the rest. By default that happens if the penalty is not 0 and the effects
    are significant, and columns in clearly different units are then brought to one scale.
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
