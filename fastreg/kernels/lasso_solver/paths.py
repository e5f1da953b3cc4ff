"""Lasso paths for a chunk of a batch. A single solve is a path of one penalty."""

from typing import Any, NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.units import to_caller_units
from ..linalg.arrays import SAFE_SQUARE, fill
from ..selection import log_grid
from ..simd import prefetch
from ..simd.views import following, operand
from ..simd.workspace import Arena, arena, measuring_arena, padded, take, words_needed
from ..status import Status
from .basis import Basis, correlations, load_basis, take_basis
from .gap import Certificate, rounding_cost, tolerated
from .problem import Settings
from .solver import Outcome, Solver, begin, jump_to, solve, take_solver
from .units import (
    TARGET,
    default_ratio,
    entry_penalty,
    intercept_cost,
    scale_target,
    set_penalties,
    set_shares,
)

DEFAULT_MAX_ITER = 100_000
_EPS32 = float(np.finfo(np.float32).eps)
# Targets of one design whose correlations come from one matrix product.
_TARGETS = 16
# More targets than this repay an aligned copy of X.
_TARGETS_FOR_A_COPY = 4
# Rows of a later target to prefetch; the hardware follows on from there.
_PREFETCHED_ROWS = 1024


class Inputs(NamedTuple):
    """Blocks of a chunk, with empty rows where an option is absent."""

    weights: Array
    y: Array
    l1s: Array
    order: Array  # sorts each row of l1s, largest first
    l2: Array
    factors: Array
    w0: Array


class Outputs(NamedTuple):
    """Each is (count, A), but `coef`, which is (count, A, p), or empty if no fit is wanted."""

    coef: Array
    intercept: Array
    gap: Array
    n_iter: Array
    status: Array
    grid: Array  # if not empty, it gets the penalties, from l1_max down, and `l1s` is not read


class Task(NamedTuple):
    per_design: int  # instances that share a design
    whole: bool  # form the whole Gram matrix, rather than a working set's
    min_ratio: float  # where a chosen grid ends; 0 for the default
    loaded: bool  # the basis is ready
    only_unsolved: bool  # skip instances whose status is CONVERGED; each has its own design


class Targets(NamedTuple):
    scaled: Array
    correlations: Array
    facts: Array  # records of TARGET


@inline
def _take_all(
    for_x: Arena, for_rest: Arena, n: int, p: int, per_design: int, whole: bool, low: float
) -> tuple[Basis, Targets, Solver]:
    basis, rows = take_basis(for_x, n, p, whole), min(per_design, _TARGETS)
    scaled = take(for_rest, (rows, padded(n, basis.gram)))
    correlations = take(for_rest, (rows, padded(p, scaled)))
    targets = Targets(scaled, correlations, take(for_rest, rows, TARGET))
    return basis, targets, take_solver(for_rest, n, p, whole, low)


@kernel
def lasso_words(n: int, p: int, per_design: int, whole: bool) -> tuple[int, int]:
    """The lengths of the buffers for the basis, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    _take_all(for_x, for_rest, n, p, per_design, whole, 0.0)
    return words_needed(for_x), words_needed(for_rest)


@kernel
def path_chunk(
    X: Array,
    inputs: Inputs,
    settings: Settings,
    task: Task,
    out: Outputs,
    for_x: Array,
    work: Array,
    control: Array,
) -> None:
    """Solve each instance along its penalties. With no instances, only load the basis."""
    count, (_, n, p), designs = len(out.status), X.shape, max(len(X), len(inputs.weights))
    basis, targets, solver = _take_all(
        arena(for_x), arena(work), n, p, task.per_design, task.whole, settings.low
    )
    run, at_once = count // designs, len(targets.scaled)
    for d in range(designs):
        if task.only_unsolved and out.status[d, 0] == Status.CONVERGED:
            continue
        own, copy = operand(X[row(X, d, designs)]), task.per_design > _TARGETS_FOR_A_COPY
        if not task.loaded:
            weights = inputs.weights[row(inputs.weights, d, designs)]
            load_basis(own, operand(weights), settings.intercept, copy, basis)
        for first in range(d * run, (d + 1) * run, at_once):
            members = min(at_once, (d + 1) * run - first)
            if basis.flags[0].finite:
                for k in range(members):
                    y = inputs.y[row(inputs.y, first + k, count)]
                    scale_target(y, basis.design, targets.scaled[k], targets.facts[k])
                correlations(own, basis, targets.scaled[:members], targets.correlations)
            for k in range(members):
                _follow_path(
                    own, inputs, settings, task, out, basis, targets, solver, first + k, k, control
                )


@inline
def _follow_path(
    X: Array,
    inputs: Inputs,
    settings: Settings,
    task: Task,
    out: Outputs,
    basis: Basis,
    targets: Targets,
    solver: Solver,
    i: int,
    k: int,
    control: Array,
) -> None:
    """Instance i of the chunk, whose target is the k-th of `targets`."""
    (count, A), target, facts = out.status.shape, targets.scaled[k], targets.facts[k]
    w0, l2 = inputs.w0[row(inputs.w0, i, count)], inputs.l2[row(inputs.l2, i, count)]
    finite, choosing = basis.flags[0].finite and facts.scale > 0, len(out.grid) > 0
    for j in range(len(w0)):
        finite &= abs(w0[j]) < np.inf
    if not finite:
        _give_up(out, i)
        return
    factors = inputs.factors[row(inputs.factors, i, count)]
    any_free = set_shares(basis, factors, settings.standardize, solver.l1_share, solver.l2_root)
    progress = begin(basis, solver.full, facts.squares, targets.correlations[k])
    if len(w0):
        progress = jump_to(X, basis, solver, target, operand(w0), facts.scale)
    if len(inputs.y) == count:
        for j in range(0, min(len(target), _PREFETCHED_ROWS), 8):
            prefetch(inputs.y, (i + len(targets.scaled), j))
    # The Gram product has fetched the next X already, if there was one on X itself.
    fetches = task.per_design == 1 and not (task.whole and basis.flags[0].reads_x)
    upcoming = following(X)[: X.size * fetches]
    l1s, order = inputs.l1s[row(inputs.l1s, i, count)], inputs.order[row(inputs.order, i, count)]
    zero_fit = Certificate(0.0, 0.5 * facts.squares, 0.0, 0.0, 1.0)

    for turn in range(A):
        # The fit at l1_max, which is yet to be found, is the fit at an infinite penalty.
        a, at_top = turn if choosing else order[turn], choosing and turn == 0
        l1 = np.inf if at_top else out.grid[i, a] if choosing else l1s[a]
        outcome = Outcome(progress, Status.CONVERGED, 0, zero_fit)
        if any_free or not at_top:
            set_penalties(solver.full, solver.l1_share, solver.l2_root, l1 / facts.scale, l2)
            outcome = solve(X, basis, solver, target, progress, settings, control, upcoming)
            progress = outcome.progress
        if at_top:
            entry = entry_penalty(solver.full, solver.l1_share)
            if not (SAFE_SQUARE < facts.scale * entry < np.inf or entry == 0):
                _give_up(out, i)  # beyond the range of a penalty
                return
            ratio = task.min_ratio or default_ratio(solver.l1_share)
            log_grid(facts.scale * entry, ratio, out.grid[i])
        out.status[i, a], out.n_iter[i, a] = outcome.status, outcome.steps
        if out.coef.size:
            _record(basis, solver.full.w, facts, outcome, settings, out, i, a)
        report_progress(control, (i + (turn + 1) / A) / count)
        if interrupted(control):
            return


@inline
def _record(
    basis: Basis,
    w: Array,
    facts: Any,
    outcome: Outcome,
    settings: Settings,
    out: Outputs,
    i: int,
    a: int,
) -> None:
    """Write the fit in the caller's units and dtype, with a gap that allows for that rounding."""
    design, coef, found = basis.design, out.coef[i, a], outcome.certificate
    gap = found.gap
    if coef.itemsize == 4:
        gap += rounding_cost(found.penalty, found.length, _EPS32)
        met = gap <= tolerated(found.objective, facts.squares, settings.tol, _EPS32)
        if outcome.status != Status.MAX_ITER:
            out.status[i, a] = Status.CONVERGED if met else Status.PRECISION_LIMIT
    intercept = to_caller_units(design, w, basis.inverse_norm, facts.scale, facts.mean, coef)
    if intercept != intercept:
        out.status[i, a] = Status.NOT_FINITE
    if settings.intercept:
        gap += intercept_cost(design, intercept, coef, facts.scale)
    out.intercept[i, a], out.gap[i, a] = intercept, min(gap / found.objective, 1.0) if gap else 0.0


@helper
def _give_up(out: Outputs, i: int) -> None:
    for a in range(out.status.shape[1]):
        fill(out.coef[i, a], np.nan)
        out.intercept[i, a] = out.gap[i, a] = np.nan
        out.status[i, a], out.n_iter[i, a] = Status.NOT_FINITE, 0
    if len(out.grid):
        fill(out.grid[i], np.nan)
