"""Any other loss, by proximal Newton steps around the solver for squared loss."""

from typing import Any

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..losses import Loss
from ..simd import LANES, load, store, zeros
from ..simd.workspace import Arena
from ..status import Status
from .basis import Basis
from .gap import FLOOR, Certificate, bare_certificate, duality_gap, good_enough
from .model import take_model
from .problem import Settings, keep_clear_pivots
from .rounds import Aim, Newton, Round, run_round
from .rows import take_rows, width_of
from .separation import may_separate
from .solver import (
    REFINEMENTS,
    Outcome,
    Progress,
    anchor_at_residual,
    grow,
    more_rounds_to_come,
    take_solver,
)
from .steps import Trial, certify, take_step
from .units import Target
from .working_set import fetch_columns, take_columns

# The gap is of second order in the gradient's error, so steps go on until the model's mismatch is
# this many tol² of the misfit. The optimality conditions then hold to about tol, too.
_POLISH = 100.0


@inline
def take_newton(
    loss: Loss, memory: Arena, basis: Basis, p: int, low: float, structures: Any
) -> Newton:
    matrix, whole = basis.design.matrix, len(basis.gram) > 0
    n, solver = len(matrix), take_solver(memory, matrix, p, False, low, structures)
    own = take_columns(memory, matrix, 0 if whole else p)[0]
    model = take_model(memory, n, p, basis.columns if whole else own, low, structures[2])
    rows, step = take_rows(memory, n), take_step(memory, n, p, solver.residual)
    return Newton(loss, solver, solver.full, solver.shares, rows, model, step)


@inline
def solve_by_newton(
    newton: Newton,
    X: Array,
    basis: Basis,
    target: Target,
    progress: Progress,
    settings: Settings,
    control: Array,
    upcoming: Array,
) -> Outcome:
    """Minimise under the current penalties, in rounds that each end with a pass over X."""
    full, model, working, p = newton.full, newton.model, newton.solver.working, X.shape[1]
    state, facts, tol = model.state[0], target.facts[0], settings.tol
    dual = newton.solver.residual[: width_of(basis.design)]
    # Lower penalties only free more columns, so a separation stays while any is free.
    if facts.squares == 0 or (state.unbounded and may_separate(full, newton.rows, len(dual))):
        status = Status.NO_SOLUTION if state.unbounded else Status.CONVERGED
        return Outcome(
            progress, status, 0, bare_certificate(gap=1.0 * state.unbounded, objective=1.0)
        )
    tally = model.problem.tally[0]
    tally.noise, tally.target_squares = full.tally[0].noise, 0.0
    tally.column_error = state.column_error * np.finfo(X.dtype).eps
    keep_clear_pivots(model.problem)
    for j in range(len(basis.gram)):
        working.members[j] = j
    last = Round(0, 0, Status.MAX_ITER, Trial(0.0, np.inf, np.inf))
    found, length = bare_certificate(gap=np.inf, objective=0.0), 0.0
    steps, refinements, violators, rough, lowest = 0, 0, 0, False, np.inf
    while True:
        old, status = progress.size, last.status
        # What is left of an exact fit's residual is rounding, which would draw in every column.
        exact = last.trial.misfit + found.penalty < FLOOR * state.null_deviance * FLOOR
        if not len(basis.gram):
            old, progress, violators = grow(full, working, progress, p, steps == 0)
            new = slice(old, progress.size)
            fetch_columns(X, basis, working.members[new], model.unweighted[new])
        over = steps >= settings.max_iter or interrupted(control) or status > Status.MAX_ITER
        if steps and (over or exact or not (violators or rough)):
            found = duality_gap(full, p) if violators else found
            found = certify(newton.loss, newton.rows, model, dual, found, last.trial)
            full.tally[0].target_squares = facts.deviance + state.rounding / FLOOR
            if status == Status.CONVERGED and not good_enough(full, found, tol):
                status = Status.MAX_ITER
            refinements = 0 if found.objective < (1 - tol) * lowest else refinements + 1
            lowest = min(found.objective, lowest)
            if refinements > REFINEMENTS and status == Status.MAX_ITER:
                status = Status.PRECISION_LIMIT
            if over or status != Status.MAX_ITER:
                break
            state.outdated, state.uniform = True, False  # a proof that fails calls for a new model
        rough = not exact and more_rounds_to_come(violators, progress.size)
        mismatch = 0.0 if refinements else min(tol, _POLISH * tol * tol)
        aim = Aim(tol, mismatch, rough, settings.max_iter - steps)
        last = run_round(newton, basis, old, progress, aim, control, upcoming)
        progress, steps = Progress(progress.size, last.k), steps + last.steps
        found = duality_gap(model.problem, progress.size)
        length = found.length + _end_round(newton, X, basis, progress.size, dual)
    facts.mean, facts.curvature = state.intercept, 2 * state.curvature
    state.unbounded = status == Status.NO_SOLUTION
    state.outdated |= old < progress.size  # the model lacks the members that were listed last
    gap = found.objective if state.unbounded else found.gap
    return Outcome(
        progress, status, steps, Certificate(gap, found.objective, found.penalty, length, 1.0)
    )


@helper
def _end_round(newton: Newton, X: Array, basis: Basis, size: int, dual: Array) -> float:
    """Give the full problem the residual that the model foresaw, and its correlations.

    Returns what the intercept adds to the coefficients' length in the model, for `rounding_cost`.
    """
    full, model, step, zero, length = newton.full, newton.model, newton.step, zeros(dual), 0.0
    for i in range(0, len(dual), LANES):
        left = load(zero, step.residual, i) - load(zero, step.fit, i)
        store(load(zero, model.root, i) * left, dual, i)
    if len(basis.gram):
        for j in range(size):
            full.correlation[j] = model.problem.correlation[j] * model.lengths[j]
    else:
        anchor_at_residual(X, basis, full, dual)
    for slot in range(size):
        length += abs(full.w[newton.solver.working.members[slot]] * model.shifts[slot])
    return length
