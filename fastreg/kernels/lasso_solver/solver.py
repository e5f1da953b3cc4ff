"""The loop that takes one lasso problem to a certified point."""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, helper, inline
from ..design.dense import row_count
from ..linalg.arrays import dot, fill
from ..linalg.products import matvec
from ..linalg.row_sums import combine, find_support
from ..simd import LANES, load, store, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from ..status import Status
from .accelerated import Momentum, accelerate, take_momentum
from .active_set import FETCH, STALE, ActiveSet, census, descend, take_active_set
from .basis import Basis, correlations, reads_x, to_unit_columns
from .problem import (
    ANCHOR_SQUARES,
    INHERITED,
    NOISE,
    REACH,
    TARGET_SQUARES,
    Problem,
    Settings,
    duality_gap,
    good_enough,
    noise,
    take_problem,
)
from .working_set import WorkingSet, admit, gram_capacity, nominate, take_working_set

# From this support on, FISTA may beat adding columns one at a time.
_LARGE_SUPPORT = 64
# Rounds of iterative refinement before rounding is declared the limit.
_REFINEMENTS = 6


class Solver(NamedTuple):
    full: Problem
    part: Problem  # on the working set; `full` itself with a whole Gram matrix
    active: ActiveSet
    working: WorkingSet
    momentum: Momentum
    residual: Array
    unit: Array  # the l1 and the l2 of each column, for penalties of 1


class Progress(NamedTuple):
    """What carries over from one penalty to the next."""

    size: int  # of the working set
    k: int  # of the factor


@inline
def take_solver(memory: Arena, n: int, p: int, whole: bool) -> Solver:
    tally = take(memory, 5)
    full, part = take_problem(memory, p, tally), take_problem(memory, p, tally)
    unit, residual = take(memory, (2, padded(p, tally))), take(memory, padded(n, tally))
    momentum = take_momentum(memory, n, p, tally)
    active = take_active_set(memory, gram_capacity(n, p))
    working = take_working_set(memory, n, 0 if whole else p, tally)
    return Solver(full, full if whole else part, active, working, momentum, residual, unit)


@inline
def begin(basis: Basis, solver: Solver, squares: float, correlation: Array) -> Progress:
    """Start from 0, given the target's squared length and its `correlations`."""
    full = solver.full
    full.tally[TARGET_SQUARES], full.tally[NOISE] = squares, noise(row_count(basis.design))
    for j in range(0, len(full.w), LANES):
        store(zeros(full.w), full.w, j)
    to_unit_columns(basis, correlation, full.correlation)
    _drop_anchor(full, squares)
    return Progress(len(basis.gram), 0)


@helper
def jump_to(
    X: Array, basis: Basis, solver: Solver, target: Array, w0: Array, scale: float, positive: bool
) -> Progress:
    """After `begin`, move to a start in the caller's units."""
    full = solver.full
    for j in range(len(w0)):
        w = w0[j] * basis.design.norm[j] / scale
        full.w[j] = max(w, 0.0) if positive else w
    # A start very far out is worse than none: its rounding errors would swamp the target.
    if not 0 < dot(full.w, full.w) < 1e12 * full.tally[TARGET_SQUARES]:
        fill(full.w, 0.0)
        return Progress(len(basis.gram), 0)
    size = len(basis.gram) or _reset_working_set(X, basis, solver)
    _anchor(X, basis, solver, target, size)
    return Progress(size, STALE)


@inline
def _drop_anchor(full: Problem, squares: float) -> None:
    zero = zeros(full.w)
    for j in range(0, len(full.w), LANES):
        store(load(zero, full.w, j), full.anchor_w, j)
        store(load(zero, full.correlation, j), full.anchor_correlation, j)
    full.tally[ANCHOR_SQUARES], full.tally[REACH] = squares, math.sqrt(squares)
    full.tally[INHERITED] = 0.0


@helper
def _anchor(X: Array, basis: Basis, solver: Solver, target: Array, size: int) -> None:
    """Compute the residual and every correlation from X itself."""
    full, residual, n = solver.full, solver.residual, row_count(basis.design)
    if not len(basis.gram):
        w, places = solver.part.w[: padded(size, target)], solver.momentum.places
        combine(solver.working.columns, w, places[: find_support(w, places)], residual)
    elif reads_x(basis):
        to_unit_columns(basis, full.w, full.anchor_w)
        matvec(X, full.anchor_w, residual)
    else:
        matvec(basis.design.matrix[:n], full.w, residual)
    for i in range(0, n, LANES):
        store(load(zeros(target), target, i) - load(zeros(target), residual, i), residual, i)
    correlations(X, basis, shaped(residual, (1, n)), shaped(full.correlation, (1, len(full.w))))
    to_unit_columns(basis, full.correlation, full.correlation)
    _drop_anchor(full, dot(residual[:n], residual))


@helper
def _reset_working_set(X: Array, basis: Basis, solver: Solver) -> int:
    """Make the support the working set, and return its size."""
    size = find_support(solver.full.w, solver.working.members)
    admit(X, basis, solver.working, 0, size)
    _restrict(solver, size)
    return size


@helper
def _restrict(solver: Solver, size: int) -> None:
    """Copy the members' coordinates from the full problem."""
    full, part = solver.full, solver.part
    for k in range(size):
        j = solver.working.members[k]
        part.w[k] = part.anchor_w[k] = full.w[j]
        part.correlation[k] = part.anchor_correlation[k] = full.correlation[j]
        part.l1[k], part.l2[k] = full.l1[j], full.l2[j]
    for k in range(size, padded(size, full.w)):
        part.w[k] = part.anchor_w[k] = part.correlation[k] = part.anchor_correlation[k] = 0.0
        part.l1[k], part.l2[k] = 1.0, 0.0


@helper
def _grow(
    X: Array, basis: Basis, solver: Solver, progress: Progress, positive: bool, first: bool
) -> tuple[Progress, int]:
    """Add the most promising outsiders to the working set; count all that would move."""
    (size, k), p, capacity = progress, X.shape[1], len(solver.working.gram)
    support, _ = census(solver.full, p, positive)
    crowded = capacity < p and size + support // 2 + 32 > capacity > 1.25 * support
    # Only the first round prunes a set that is merely large: later ones could go in circles.
    if crowded or (first and size > 8 * support + 128):
        size, k = _reset_working_set(X, basis, solver), STALE
    added, violators = nominate(solver.full, solver.working, size, p, support, positive)
    admit(X, basis, solver.working, size, size + added)
    _restrict(solver, size + added)
    return Progress(size + added, k), violators


@inline
def _minimise(
    basis: Basis,
    solver: Solver,
    progress: Progress,
    positive: bool,
    polish: int,
    tol: float,
    budget: int,
    control: Array,
    upcoming: Array,
) -> tuple[int, int]:
    """Solve on the working set by the cheaper method. Returns the factor's size, and the steps."""
    (size, k), part, n = progress, solver.part, row_count(basis.design)
    gram = basis.gram if len(basis.gram) else solver.working.gram
    factorable, steps = size <= len(gram), 0
    gram = gram[: size * factorable]
    largest_support = _LARGE_SUPPORT if size >= 2 * _LARGE_SUPPORT else size + 1
    too_large = not factorable or (k == STALE and census(part, size, positive)[0] > largest_support)
    while True:
        if too_large:
            support, violators = census(part, size, positive)
            # What the active set would cost from here, counted in products with the Gram matrix.
            rank = size if dot(part.l2[:size], part.l2) else n
            rival = 2 * min(violators, max(rank - support, 0)) + support // 2 * (k == STALE)
            allowed = min(budget - steps, rival if factorable else budget)
            if allowed >= 48 or not factorable:
                columns = solver.working.columns[:size]
                taken, done = accelerate(
                    part, gram, columns, solver.momentum, positive, tol, allowed, control
                )
                k, steps = STALE, steps + taken
                if done or not factorable:
                    return k, steps
            largest_support = size + 1
        # Far more moves than any solve needs would mean that rounding has made them cycle.
        allowed = min(budget - steps, 50 * size + 50)
        k, moves, too_large = descend(
            part,
            gram,
            solver.active,
            k,
            positive,
            polish,
            largest_support,
            allowed,
            control,
            upcoming,
        )
        steps += moves
        if not too_large:
            return k, steps


@inline
def solve(
    X: Array,
    basis: Basis,
    solver: Solver,
    target: Array,
    progress: Progress,
    settings: Settings,
    control: Array,
    upcoming: Array,
) -> tuple[Progress, Status, int, float, float]:
    """Minimise under the current penalties: (progress, status, steps, gap, objective)."""
    full, p, whole, positive = solver.full, X.shape[1], len(basis.gram) > 0, settings.positive
    steps = refinements = 0
    part_gap = gap = objective = np.inf
    while True:
        tol = settings.tol
        if not whole or refinements:
            gap, objective = duality_gap(full, p, positive)
            # A start that is merely close still gets its exact solve.
            if good_enough(full, gap, objective, tol if refinements else 0.0):
                return progress, Status.CONVERGED, steps, gap, objective
            if steps >= settings.max_iter or interrupted(control):
                return progress, Status.MAX_ITER, steps, gap, objective
        if not whole:
            progress, violators = _grow(X, basis, solver, progress, positive, steps == 0)
            if violators > 8 + progress.size // 32:
                # With more rounds to come, a rough FISTA solve is as useful as a fine one.
                tol = max(tol, 0.1 * gap / objective)
            if violators:
                refinements = 0
            elif good_enough(full, part_gap, objective, tol):
                return progress, Status.CONVERGED, steps, part_gap, objective
        if refinements > _REFINEMENTS:
            return progress, Status.PRECISION_LIMIT, steps, gap, objective

        k, taken = _minimise(
            basis,
            solver,
            progress,
            positive,
            refinements,
            tol,
            settings.max_iter - steps,
            control,
            upcoming[steps * FETCH :],
        )
        progress, refinements = Progress(progress.size, k), refinements + 1
        steps += taken if whole else max(taken, 1)
        part_gap, objective = duality_gap(solver.part, progress.size, positive)
        if whole and good_enough(full, part_gap, objective, tol):
            return progress, Status.CONVERGED, steps, part_gap, objective
        for slot in range(0 if whole else progress.size):
            full.w[solver.working.members[slot]] = solver.part.w[slot]
        _anchor(X, basis, solver, target, progress.size)
