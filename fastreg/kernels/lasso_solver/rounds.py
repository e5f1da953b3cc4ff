"""A round of proximal Newton steps on one working set.

The quadratic model and its factor carry over from one step to the next, and from one penalty to
the next. They are rebuilt only when that costs less than the steps that it saves.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..design.dense import row_count
from ..linalg.arrays import fill
from ..linalg.column_gram import column_gram
from ..losses import Loss
from ..simd.views import operand, target
from ..simd.workspace import padded
from ..status import Status
from .active_set import FETCH, STALE
from .basis import Basis
from .gap import duality_gap
from .model import Model, restrict, weigh_columns, weigh_rows
from .problem import Problem
from .rows import Rows, width_of
from .separation import WIDE, may_separate, separates
from .solver import LARGE_SUPPORT, Progress, Solver, minimise
from .steps import Step, Taken, Trial, advance, go_further, pose
from .units import Shares
from .working_set import WorkingSet, extend_gram

# What a rough round leaves of its first step's gain, and FISTA of the model's gap.
_ROUGH = 0.03
# Newton steps between certificates, and of them those that may fail to lower the mismatch.
_STEPS_A_ROUND, _IDLE_STEPS = 100, 3
# What a full step leaves of the damping.
_RELAXATION = 0.1
# A step that leaves more than this share of its gain as mismatch has a poor model.
_POOR = 0.25
_FEW_COLUMNS, _LONG_COLUMN = 16, 192


class Newton(NamedTuple):
    loss: Loss
    solver: Solver
    full: Problem  # in the design's units; its residual is the model's, at the last step
    shares: Shares
    rows: Rows
    model: Model
    step: Step


class Aim(NamedTuple):
    tol: float
    mismatch: float  # as a share of the misfit
    rough: bool  # the working set is far from complete
    budget: int


class Round(NamedTuple):
    k: int  # of the factor
    steps: int
    status: (
        Status  # CONVERGED says only that the steps have settled, and MAX_ITER that they have not
    )
    trial: Trial  # the last


@helper
def run_round(
    newton: Newton,
    basis: Basis,
    old: int,
    progress: Progress,
    aim: Aim,
    control: Array,
    upcoming: Array,
) -> Round:
    """The members from `old` on are new to the model."""
    solver, rows, model, step = newton.solver, newton.rows, newton.model, newton.step
    (size, k), part, state = progress, model.problem, model.state[0]
    members, n, width = (
        solver.working.members[:size],
        row_count(basis.design),
        width_of(basis.design),
    )
    watchful, status = may_separate(newton.full, rows, width), Status.MAX_ITER
    steps, idle, enough, least, wide = 0, 0, 0.0, np.inf, False
    for turn in range(_STEPS_A_ROUND):
        fresh = state.outdated
        if fresh:
            weigh_rows(newton.loss, basis.design, rows, model)
            old, k = 0, STALE
        # With equal curvatures the model's columns are the design's, whose Gram matrix is at hand.
        shared = state.uniform and len(basis.gram) > 0
        gram = basis.gram if shared else solver.working.gram
        columns = (model.unweighted if shared else solver.working.columns)[:size]
        if fresh and shared:
            fill(model.lengths[:size], model.root[0])
            fill(model.shifts[:size], 0.0)
        elif old < size:
            weigh_columns(model, columns, step.fit[:width], old, size)
            renew_gram(solver.working, n, old, size)
        if fresh or turn == 0:
            restrict(newton.full, members, model)
        pose(rows, model, columns[:, :width], step)
        if not part.tally[0].error_scale * state.curvature < np.inf:
            return Round(k, steps + 1, Status.NOT_FINITE, Trial(np.nan, np.nan, np.nan))
        old, tol, moves = size, _ROUGH * aim.tol, 0
        if size >= 2 * LARGE_SUPPORT:  # FISTA may serve, and need be no better than the model is
            start = duality_gap(part, size)
            tol = max(tol, _ROUGH * start.gap / start.objective)
        if size:
            at, left, ahead = Progress(size, k), aim.budget - steps, upcoming[steps * FETCH :]
            k, moves = minimise(part, gram, columns, solver, at, n, 0, tol, left, control, ahead)
        steps += max(moves, 1)
        taken = advance(newton.loss, rows, model, columns, width, step)
        trial = taken.trial
        wide = watchful and (taken.widest > WIDE or (wide and not fresh))
        if not trial.misfit < np.inf:
            return Round(k, steps, Status.NOT_FINITE, trial)
        if wide and fresh and separates(rows, model, columns, width, step):
            status = Status.NO_SOLUTION
            break
        if aim.rough and turn == 0:
            enough = _ROUGH * taken.decrement
        wanted = max(aim.mismatch * trial.misfit + state.rounding, enough)
        met = taken.length == 1 and trial.mismatch <= wanted
        tiny = taken.decrement <= aim.tol * trial.misfit + state.rounding
        stuck = not (trial.mismatch < least or (taken.timid and taken.decrement > state.rounding))
        idle += (tiny and stuck) or taken.length == 0
        _adapt_damping(state, taken, fresh and not state.uniform, k != STALE or tol <= aim.tol)
        least = min(trial.mismatch, least)
        state.outdated = wide or (not met and _worth_rebuilding(taken, wanted, columns))
        # A new model costs some accuracy, which a second step on it recovers.
        state.outdated &= not (fresh and tiny and taken.length == 1 and not taken.timid)
        state.uniform &= not state.outdated
        last = steps >= aim.budget or interrupted(control) or turn == _STEPS_A_ROUND - 1
        last |= idle >= 3 * _IDLE_STEPS
        solved = aim.rough or k != STALE or tol <= aim.tol
        if not wide and (idle >= _IDLE_STEPS or (met and solved)):
            status, last = Status.MAX_ITER if aim.rough else Status.CONVERGED, True
        if last:
            break
        if taken.length == 1 and not (tiny or wide) and part.structure.is_plain():
            go_further(newton.loss, rows, model, columns, width, step, taken)
        if state.outdated:
            _write_back(model, members, newton.full)
    _write_back(model, members, newton.full)
    return Round(k, steps, status, trial)


@inline
def renew_gram(working: WorkingSet, n: int, old: int, size: int) -> None:
    """As `extend_gram`. Few or long columns are read where they lie, and not packed first."""
    G, in_place = (
        working.gram,
        size <= _FEW_COLUMNS or (n >= _LONG_COLUMN and size < 2 * LARGE_SUPPORT),
    )
    if not old and size <= len(G) and in_place:
        column_gram(operand(working.columns[:size, :n]), target(G[:size, : padded(size, G)]))
    else:
        extend_gram(working, n, old, size)


@helper
def _write_back(model: Model, members: Array, full: Problem) -> None:
    for slot in range(len(members)):
        full.w[members[slot]] = model.problem.w[slot] / model.lengths[slot]
    full.structure.snap(full, model.problem, members)


@inline
def _adapt_damping(state: Any, taken: Taken, new: bool, solved: bool) -> None:
    """As in Levenberg and Marquardt's method. The model was `new`, and `solved` exactly."""
    held_back = new and solved and taken.timid and taken.decrement > state.rounding
    if taken.length == 1 and (held_back or state.damping > state.usual_damping):
        state.damping *= _RELAXATION
    elif new and taken.length * taken.decrement > state.rounding:
        state.damping /= max(taken.length, _RELAXATION**3)


@inline
def rebuilding_cost(columns: Array) -> float:
    return refactoring_cost(len(columns))


@inline
def refactoring_cost(size: int) -> float:
    """In steps, measured on 8 to 800 members. Steps slow down too once they leave the cache."""
    return min(0.5 + size / 7, 5 + size / 100)


@inline
def _worth_rebuilding(taken: Taken, wanted: float, columns: Array) -> bool:
    """Whether a new model would reach the `wanted` mismatch sooner than this one, or than a later.

    Each step cuts the mismatch by a steady factor. For a new model, that is about the share of the
    misfit which is still mismatch.
    """
    mismatch = taken.trial.mismatch
    if taken.length < 1 or not mismatch < _POOR * taken.decrement:
        return True
    left, rate = math.log(mismatch / wanted), math.log(taken.decrement / mismatch)
    new_rate, cost = max(math.log(taken.trial.misfit / mismatch), rate), rebuilding_cost(columns)
    now, later = cost + left / new_rate, 1 + cost + (left - rate) / (new_rate + rate)
    return now < min(left / rate, later)
