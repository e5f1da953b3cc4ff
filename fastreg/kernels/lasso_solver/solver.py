"""The loop that takes one lasso problem to a certified point."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..design.dense import Design, load_target, row_count
from ..linalg.arrays import dot, fill
from ..linalg.products import matvec
from ..linalg.row_sums import combine, find_support
from ..simd import LANES, load, store, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from ..status import Status
from .accelerated import Momentum, accelerate, take_momentum
from .active_set import FETCH, STALE, ActiveSet, Effort, census, take_active_set
from .basis import Basis, correlations, to_unit_columns
from .gap import Certificate, bare_certificate, duality_gap, good_enough
from .problem import HUGE, TALLY, Problem, Settings, noise, take_problem
from .units import Shares, Target, normalise
from .working_set import (
    WorkingSet,
    extend_gram,
    fetch_columns,
    gram_order,
    nominate,
    take_working_set,
)

# From this support on, FISTA may beat adding columns one at a time, if it gets so many steps.
LARGE_SUPPORT, _USEFUL_STEPS = 64, 48
# More moves than this for each column would mean that rounding has made them cycle.
MOVES_A_COLUMN = 50
# The rounding errors of a start this many times the target's length would swamp the target.
_FAR_START = 1e6
# A working set is cut back to the support if the next round would overflow its Gram matrix, and
# that then has `_ROOM` times the support; or if it is `_BLOAT` times the support.
_SPARE_MEMBERS, _ROOM, _BLOAT = 32, 1.25, 8
# With no more violators than this, a round is likely to be the last. Earlier ones leave `_ROUGH`
# of the gap.
_FEW_VIOLATORS, _MEMBERS_A_VIOLATOR, _ROUGH = 8, 32, 0.1
# Rounds of iterative refinement before rounding is declared the limit.
REFINEMENTS = 6


class Solver(NamedTuple):
    full: Problem
    part: Problem  # on the working set; `full` itself with a whole Gram matrix
    active: ActiveSet
    working: WorkingSet
    momentum: Momentum
    residual: Array
    shares: Shares


class Progress(NamedTuple):
    """What carries over from one penalty to the next."""

    size: int  # of the working set
    k: int  # of the factor


class Outcome(NamedTuple):
    progress: Progress
    status: Status
    steps: int
    certificate: Certificate


@inline
def take_solver(
    memory: Arena, matrix: Array, p: int, whole: bool, low: float, structures: Any
) -> Solver:
    n, tally = len(matrix), take(memory, 1, TALLY)
    full = take_problem(memory, p, tally, low, structures[0])
    part = take_problem(memory, p, tally, low, structures[1])
    shares, residual = take(memory, (2, len(full.w))), take(memory, padded(n, full.w))
    momentum = take_momentum(memory, n, p, residual)
    active = take_active_set(memory, gram_order(matrix, p))
    working = take_working_set(memory, matrix, 0 if whole else p, residual)
    part = full if whole else part
    return Solver(full, part, active, working, momentum, residual, Shares(shares[0], shares[1]))


@inline
def scale_target(solver: Solver, y: Array, offset: Array, design: Design, target: Target) -> None:
    facts, n = target.facts[0], row_count(design)
    facts.mean = load_target(y, design, target.scaled)
    if len(offset):
        facts.mean -= load_target(offset, design, solver.residual)
        for i in range(n):
            target.scaled[i] -= solver.residual[i]
    normalise(target, n)
    facts.deviance, facts.curvature = facts.squares, 1.0


@inline
def begin(basis: Basis, full: Problem, squares: float, correlation: Array) -> Progress:
    """Start from 0, given the target's squared length and its `correlations`."""
    full.tally[0].target_squares, full.tally[0].noise = squares, noise(row_count(basis.design))
    full.tally[0].least_pivot = math.sqrt(full.tally[0].noise)
    full.tally[0].column_error = 0.0  # such columns are left to the rescue by QR
    for j in range(0, len(full.w), LANES):
        store(zeros(full.w), full.w, j)
    to_unit_columns(basis, correlation, full.correlation)
    drop_anchor(full, len(full.w), squares)
    return Progress(len(basis.gram), 0)


@inline
def start_of(full: Problem, j: int, w: float) -> float:
    """The nearest value to w that column j may take."""
    return max(w, full.low) if full.l1[j] < HUGE else 0.0


@helper
def jump_to(solver: Solver, X: Array, basis: Basis, target: Target, w0: Array) -> Progress:
    """After `begin`, move to a feasible start near `w0`: in the caller's units, or empty."""
    full, working, size = solver.full, solver.working, len(basis.gram)
    for j in range(len(w0)):
        full.w[j] = start_of(full, j, w0[j] * basis.design.norm[j] / target.facts[0].scale)
    if not 0 < dot(full.w, full.w) < _FAR_START**2 * full.tally[0].target_squares:
        fill(full.w, 0.0)
    # Constraints that move w from 0 set the scale of an exact fit's rounding, as the target does.
    full.tally[0].target_squares += full.structure.make_feasible(full)
    target.facts[0].deviance = full.tally[0].target_squares
    places = solver.momentum.places if size else working.members
    support = find_support(full.w, places)
    if not support:
        return Progress(size, 0)
    if not size:
        _admit(X, basis, solver, 0, support)
        _anchor(X, basis, solver, target.scaled, support)
        return Progress(support, STALE)
    change = solver.momentum.change
    combine(basis.gram, full.w, places[:support], change)
    for j in range(size):
        full.correlation[j] -= change[j]
        full.tally[0].error_scale += abs(full.w[j])
    return Progress(size, STALE)


@inline
def drop_anchor(problem: Problem, size: int, squares: float) -> None:
    zero, tally = zeros(problem.w), problem.tally[0]
    for j in range(0, size, LANES):
        store(load(zero, problem.w, j), problem.anchor_w, j)
        store(load(zero, problem.correlation, j), problem.anchor_correlation, j)
    tally.anchor_squares, tally.error_scale, tally.inherited = squares, math.sqrt(squares), 0.0


@helper
def _anchor(X: Array, basis: Basis, solver: Solver, target: Array, size: int) -> None:
    """Compute the residual and every correlation from X itself."""
    full, residual, n = solver.full, solver.residual, row_count(basis.design)
    if not len(basis.gram):
        w, places = solver.part.w[: padded(size, target)], solver.momentum.places
        combine(solver.working.columns, w, places[: find_support(w, places)], residual)
    elif basis.flags[0].reads_x:
        to_unit_columns(basis, full.w, full.anchor_w)
        matvec(X, full.anchor_w, residual)
    else:
        matvec(basis.design.matrix[:n], full.w, residual)
    for i in range(0, n, LANES):
        store(load(zeros(target), target, i) - load(zeros(target), residual, i), residual, i)
    anchor_at_residual(X, basis, full, residual)


@inline
def anchor_at_residual(X: Array, basis: Basis, full: Problem, residual: Array) -> None:
    n = row_count(basis.design)
    correlations(X, basis, shaped(residual, (1, n)), shaped(full.correlation, (1, len(full.w))))
    to_unit_columns(basis, full.correlation, full.correlation)
    drop_anchor(full, len(full.w), dot(residual[:n], residual))


@helper
def _admit(X: Array, basis: Basis, solver: Solver, old: int, size: int) -> None:
    """Take in the members from `old` on, and copy every member's coordinates."""
    full, part, working = solver.full, solver.part, solver.working
    fetch_columns(X, basis, working.members[old:size], working.columns[old:size])
    extend_gram(working, row_count(basis.design), old, size)
    for k in range(size):
        j = working.members[k]
        part.w[k] = part.anchor_w[k] = full.w[j]
        part.correlation[k] = part.anchor_correlation[k] = full.correlation[j]
        part.l1[k], part.l2[k] = full.l1[j], full.l2[j]
    for k in range(size, padded(size, full.w)):
        part.w[k] = part.anchor_w[k] = part.correlation[k] = part.anchor_correlation[k] = 0.0
        part.l1[k], part.l2[k] = 1.0, 0.0
    full.structure.restrict(part, working.members[:size], full.w[:0])


@helper
def grow(
    full: Problem, working: WorkingSet, progress: Progress, p: int, first: bool
) -> tuple[int, Progress, int]:
    """List the most promising outsiders as members.

    Returns how many members stay as they were, the new progress, and how many outsiders would move.
    """
    (size, k), capacity, support = progress, len(working.gram), census(full, p)[0]
    would_overflow = capacity < p and size + support // 2 + _SPARE_MEMBERS > capacity
    old, crowded = size, would_overflow and capacity > _ROOM * support
    # Only the first round prunes a set that is merely large: later ones could go in circles.
    if crowded or (first and size > _BLOAT * (support + _SPARE_MEMBERS // 2)):
        old, size, k = 0, find_support(full.w, working.members), STALE
    added, violators = nominate(full.structure.ranked(full, p), working, size, p, support)
    return old, Progress(size + added, k), violators


@inline
def more_rounds_to_come(violators: int, size: int) -> bool:
    """Whether the working set is so far from complete that a rough solve on it will do."""
    return violators > _FEW_VIOLATORS + size // _MEMBERS_A_VIOLATOR


@inline
def minimise(
    part: Problem,
    gram: Array,
    columns: Array,
    solver: Solver,
    progress: Progress,
    n: int,
    polish: int,
    tol: float,
    budget: int,
    control: Array,
    upcoming: Array,
) -> tuple[int, int]:
    """Solve on the working set by the cheaper method. Returns the factor's size, and the steps."""
    size, k = progress
    factorable, steps = size <= len(gram), 0
    gram = gram[: size * factorable]
    largest_support = LARGE_SUPPORT if size >= 2 * LARGE_SUPPORT else size + 1
    too_large = not factorable or (k == STALE and census(part, size)[0] > largest_support)
    while True:
        if too_large:
            support, violators = census(part, size)
            # What the active set would cost from here, counted in products with the Gram matrix.
            rank = size if dot(part.l2[:size], part.l2) else n
            rival = 2 * min(violators, max(rank - support, 0)) + support // 2 * (k == STALE)
            allowed = min(budget - steps, rival if factorable else budget)
            if allowed >= _USEFUL_STEPS or not factorable:
                state = solver.momentum
                taken, done = accelerate(part, gram, columns[:size], state, tol, allowed, control)
                k, steps = STALE, steps + taken
                if done or not factorable:
                    return k, steps
            largest_support = size + 1
        allowed = min(budget - steps, MOVES_A_COLUMN * (size + 1))
        effort = Effort(tol, polish, largest_support, allowed, control)
        k, moves, too_large = part.structure.descend(part, gram, solver, k, effort, upcoming)
        steps += moves
        if not too_large:
            return k, steps


@inline
def solve(
    solver: Solver,
    X: Array,
    basis: Basis,
    target: Target,
    progress: Progress,
    settings: Settings,
    control: Array,
    upcoming: Array,
) -> Outcome:
    """Minimise under the current penalties."""
    full, part, working, p = solver.full, solver.part, solver.working, X.shape[1]
    whole, n, steps, refinements = len(basis.gram) > 0, row_count(basis.design), 0, 0
    gram, columns = basis.gram if whole else working.gram, working.columns
    found = on_part = bare_certificate(gap=np.inf, objective=0.0)
    while True:
        tol, budget = settings.tol, settings.max_iter - steps
        if not whole or refinements:
            found = duality_gap(full, p)
            # A start that is merely close still gets its exact solve.
            if good_enough(full, found, tol if refinements else 0.0):
                return Outcome(progress, Status.CONVERGED, steps, found)
            if budget <= 0 or interrupted(control):
                return Outcome(progress, Status.MAX_ITER, steps, found)
        if not whole:
            old, progress, violators = grow(full, working, progress, p, steps == 0)
            _admit(X, basis, solver, old, progress.size)
            if more_rounds_to_come(violators, progress.size):
                tol = max(tol, _ROUGH * found.gap / found.objective)
            if violators:
                refinements = 0
            elif good_enough(full, on_part, tol):
                return Outcome(progress, Status.CONVERGED, steps, on_part)
        if refinements > REFINEMENTS:
            return Outcome(progress, Status.PRECISION_LIMIT, steps, found)

        ahead = upcoming[steps * FETCH :]
        k, taken = minimise(
            part, gram, columns, solver, progress, n, refinements, tol, budget, control, ahead
        )
        progress, refinements = Progress(progress.size, k), refinements + 1
        steps += taken if whole else max(taken, 1)
        on_part = duality_gap(part, progress.size)
        if whole and good_enough(full, on_part, tol):
            return Outcome(progress, Status.CONVERGED, steps, on_part)
        if not whole:
            for slot in range(progress.size):
                full.w[working.members[slot]] = part.w[slot]
        _anchor(X, basis, solver, target.scaled, progress.size)
