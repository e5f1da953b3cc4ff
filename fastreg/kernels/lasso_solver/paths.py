"""Lasso paths for a chunk of a batch. A single solve is a path of one penalty."""

from typing import Any, NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline, kernel
from ..compiler.terms import by_class
from ..design.dense import total_weight
from ..linalg.arrays import SAFE_SQUARE, fill
from ..losses import Loss, Squared
from ..penalties import L1, Group, LassoPenalty, Sloped
from ..selection import log_grid
from ..simd import prefetch
from ..simd.views import following, operand
from ..simd.workspace import Arena, arena, measuring_arena, padded, take, words_needed
from ..status import PENDING, Status, any_is
from .active_set import STALE
from .basis import Basis, correlations, load_basis, repays_copy, take_basis
from .gap import Certificate, bare_certificate, rounding_cost, tolerated
from .problem import Problem, Settings
from .proximal_newton import solve_by_newton, take_newton
from .rounds import Newton
from .solver import Outcome, Progress, Solver, begin, jump_to, scale_target, solve, take_solver
from .starts import fit_null_model, warm_start
from .structures import Instance, take_structures
from .units import (
    FACTS,
    Target,
    default_ratio,
    intercept_cost,
    reweigh,
    set_shares,
)
from .working_set import gram_order

DEFAULT_MAX_ITER = 100_000
_EPS32 = float(np.finfo(np.float32).eps)
# Targets of one design whose correlations come from one matrix product.
_TARGETS = 16
# Rows of a later target to prefetch; the hardware follows on from there.
_PREFETCHED_ROWS = 1024


class Inputs(NamedTuple):
    """Blocks of a chunk, with empty rows where an option is absent."""

    weights: Array
    y: Array
    offset: Array
    l1s: Array
    order: Array  # sorts each row of l1s, largest first
    l2s: Array  # with one column, or one for each of l1s
    factors: Array
    w0: Array
    structure: Any  # `PLAIN`, `Limits` or a `Group`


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
    only_unsolved: bool  # skip instances whose status is not PENDING


class Targets(NamedTuple):
    scaled: Array
    correlations: Array
    facts: Array  # records of FACTS


@inline
def _take_squared(
    _: Loss, memory: Arena, basis: Basis, p: int, low: float, structures: Any
) -> Solver:
    return take_solver(memory, basis.design.matrix, p, len(basis.gram) > 0, low, structures)


# Squared loss compiles none of the Newton steps.
_take_solver = by_class({Squared: _take_squared, Loss: take_newton})
_load_target = by_class({Solver: scale_target, Newton: fit_null_model})
_jump_to = by_class({Solver: jump_to, Newton: warm_start})
_solve = by_class({Solver: solve, Newton: solve_by_newton})


@inline
def _solve_convex(
    _: L1 | Group,
    problem: tuple[Any, ...],
    l1: float,
    on_path: bool,
    progress: Progress,
    settings: Settings,
    control: Array,
    upcoming: Array,
) -> Outcome:
    solver, X, basis, target = problem
    return _solve(solver, X, basis, target, progress, settings, control, upcoming)


@inline
def _solve_by_tangents(
    penalty: Sloped,
    problem: tuple[Any, ...],
    l1: float,
    on_path: bool,
    progress: Progress,
    settings: Settings,
    control: Array,
    upcoming: Array,
) -> Outcome:
    """Start from the lasso, or from the path's last fit. No solve raises the objective."""
    (solver, X, basis, target), steps = problem, 0
    if on_path:
        reweigh(penalty, solver.full, solver.shares.l1, l1)
    while True:
        low, intercept, standardize, tol, max_iter = settings
        left = Settings(low, intercept, standardize, tol, max_iter - steps)
        progress, status, taken, found = _solve(
            solver,
            X,
            basis,
            target,
            progress,
            left,
            control,
            upcoming[: len(upcoming) * (steps == 0)],
        )
        change = reweigh(penalty, solver.full, solver.shares.l1, l1) if l1 < np.inf else 0.0
        steps += max(taken, 1)
        allowed = tolerated(found.objective, target.facts[0].deviance, tol, 0.0)
        if status != Status.CONVERGED or change <= allowed:
            break
        if steps >= max_iter or interrupted(control):
            status = Status.MAX_ITER
            break
    found = Certificate(max(found.gap, change), found.objective, found.penalty, found.length, 1.0)
    return Outcome(progress, status, steps, found)


_solve_with = by_class({(L1, Group): _solve_convex, Sloped: _solve_by_tangents})


@inline
def take_rest(
    loss: Loss, structure: Any, memory: Arena, basis: Basis, p: int, per_design: int, low: float
) -> tuple[Targets, Solver | Newton]:
    rows, matrix = min(per_design, _TARGETS) if loss.is_squared() else 1, basis.design.matrix
    scaled = take(memory, (rows, padded(len(matrix), basis.gram)))
    correlations = take(memory, (rows, padded(p, scaled)))
    targets = Targets(scaled, correlations, take(memory, (rows, 1), FACTS))
    structures = take_structures(structure, memory, gram_order(matrix, p), p)
    return targets, _take_solver(loss, memory, basis, p, low, structures)


@kernel
def lasso_words(
    loss: Loss, structure: Any, n: int, p: int, per_design: int, whole: bool
) -> tuple[int, int]:
    """The lengths of the buffers for the basis, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    basis = take_basis(for_x, n, p, whole, not loss.is_squared())
    take_rest(loss, structure, for_rest, basis, p, per_design, 0.0)
    return words_needed(for_x), words_needed(for_rest)


@kernel
def path_chunk(
    loss: Loss,
    penalty: LassoPenalty,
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
    basis = take_basis(arena(for_x), n, p, task.whole, not loss.is_squared())
    targets, solver = take_rest(
        loss, inputs.structure, arena(work), basis, p, task.per_design, settings.low
    )
    run, call = count // designs, (penalty, inputs, settings, task, out)
    for d in range(designs):
        if not _awaited(task, out, d * run, run):
            continue
        own, copy = operand(X[row(X, d, designs)]), repays_copy(task.per_design)
        if not task.loaded:
            weights = inputs.weights[row(inputs.weights, d, designs)]
            load_basis(own, operand(weights), settings.intercept, copy, basis)
        fetches = task.per_design == 1 and not task.whole  # a Gram product has done so already
        members, upcoming = range(d * run, (d + 1) * run), following(own)[: own.size * fetches]
        solve_on_design(*call, own, basis, targets, solver, members, control, upcoming)


@inline
def solve_on_design(
    penalty: LassoPenalty,
    inputs: Inputs,
    settings: Settings,
    task: Task,
    out: Outputs,
    X: Array,
    basis: Basis,
    targets: Targets,
    solver: Solver | Newton,
    members: range,
    control: Array,
    upcoming: Array,
) -> None:
    """The instances that share a loaded basis."""
    count, call = len(out.status), (penalty, X, inputs, settings, task, out, basis, targets, solver)
    for first in range(members.start, members.stop, len(targets.scaled)):
        size = min(len(targets.scaled), members.stop - first)
        if basis.flags[0].finite and _awaited(task, out, first, size):
            for k in range(size):
                y = inputs.y[row(inputs.y, first + k, count)]
                offset = inputs.offset[row(inputs.offset, first + k, count)]
                target = Target(targets.scaled[k], targets.facts[k])
                _load_target(solver, y, offset, basis.design, target)
            correlations(X, basis, targets.scaled[:size], targets.correlations)
        for k in range(size):
            if _awaited(task, out, first + k, 1):
                _follow_path(*call, first + k, k, control, upcoming)


@inline
def _awaited(task: Task, out: Outputs, first: int, count: int) -> bool:
    """Whether any of these instances is yet to be solved."""
    return not task.only_unsolved or any_is(out.status[first : first + count, 0], PENDING)


@inline
def _follow_path(
    penalty: LassoPenalty,
    X: Array,
    inputs: Inputs,
    settings: Settings,
    task: Task,
    out: Outputs,
    basis: Basis,
    targets: Targets,
    solver: Solver | Newton,
    i: int,
    k: int,
    control: Array,
    upcoming: Array,
) -> None:
    """Instance i of the chunk, whose target is the k-th of `targets`."""
    (count, A), target = out.status.shape, Target(targets.scaled[k], targets.facts[k])
    w0, l2s = inputs.w0[row(inputs.w0, i, count)], inputs.l2s[row(inputs.l2s, i, count)]
    facts, l2 = target.facts[0], l2s[0]
    finite, choosing = basis.flags[0].finite and facts.scale > 0, len(out.grid) > 0
    for j in range(len(w0)):
        finite &= abs(w0[j]) < np.inf
    full, factors = solver.full, inputs.factors[row(inputs.factors, i, count)]
    structure, status, any_free = full.structure, Status.NOT_FINITE, False
    if finite:
        any_free = set_shares(basis, factors, settings.standardize, solver.shares)
        instance = Instance(
            i, count, X.shape[1], operand(factors), settings.standardize, facts.scale
        )
        status = structure.prepare(full, basis, solver.shares, instance)
    if status != Status.CONVERGED:
        _give_up(out, i, status)
        return
    progress = begin(basis, full, facts.squares, targets.correlations[k])
    if len(inputs.y) == count:
        for j in range(0, min(len(X), _PREFETCHED_ROWS), 8):
            prefetch(inputs.y, (i + len(targets.scaled), j))

    l1s, order = inputs.l1s[row(inputs.l1s, i, count)], inputs.order[row(inputs.order, i, count)]
    zero_fit = bare_certificate(gap=0.0, objective=0.5 * facts.deviance)

    turn, at_top, needs_start = 0, choosing, len(w0) > 0 or structure.is_box()
    while turn < A:
        # The fit at l1_max, which is yet to be found, is the fit at an infinite penalty.
        a = turn if choosing else order[turn]
        l1 = np.inf if at_top else out.grid[i, a] if choosing else l1s[a]
        if len(l2s) > 1 and l2s[a] != l2:
            l2, progress = l2s[a], Progress(progress.size, STALE)
        outcome = Outcome(progress, Status.CONVERGED, 0, zero_fit)
        if any_free or not at_top or facts.squares == 0 or structure.is_box():
            structure.penalise(full, solver.shares, l1 / facts.scale, l2)
            if needs_start:
                progress, needs_start = _jump_to(solver, X, basis, target, operand(w0)), False
            problem = solver, X, basis, target
            outcome = _solve_with(
                penalty, problem, l1 / facts.scale, turn > 0, progress, settings, control, upcoming
            )
            progress = outcome.progress
        if outcome.status == Status.NOT_FINITE:
            _give_up(out, i, Status.NOT_FINITE)
            return
        if at_top:
            at_top, entry = False, structure.entry_penalty(full, solver.shares)
            if not (SAFE_SQUARE < facts.scale * entry < np.inf or entry == 0):
                _give_up(out, i, Status.NOT_FINITE)  # beyond the range of a penalty
                return
            ratio = task.min_ratio or default_ratio(solver.shares.l1)
            log_grid(facts.scale * entry, ratio, out.grid[i])
            if structure.is_box() and out.coef.size:
                continue  # solve again at l1_max, since the L1 term there is not 0
        out.status[i, a], out.n_iter[i, a], turn = outcome.status, outcome.steps, turn + 1
        if out.coef.size:
            _record(basis, full, facts, outcome, settings, out, i, a)
        report_progress(control, (i + turn / A) / count)
        if interrupted(control):
            return


@inline
def _record(
    basis: Basis,
    full: Problem,
    facts: Any,
    outcome: Outcome,
    settings: Settings,
    out: Outputs,
    i: int,
    a: int,
) -> None:
    """Write the fit in the caller's units and dtype, with a gap that allows for that rounding."""
    design, coef, found = basis.design, out.coef[i, a], outcome.certificate
    gap, slip = found.gap, 0.0
    if coef.itemsize == 4:
        slip = (_EPS32 * found.length) ** 2
        gap += rounding_cost(found.penalty, found.length, _EPS32)
        met = gap <= tolerated(found.objective, facts.deviance, settings.tol, _EPS32)
        if outcome.status in (Status.CONVERGED, Status.PRECISION_LIMIT):
            out.status[i, a] = Status.CONVERGED if met else Status.PRECISION_LIMIT
        if full.structure.is_box():  # constraints leave the objective a slope
            for j in range(len(coef)):
                gap += _EPS32 * abs(full.w[j] * full.correlation[j])
    intercept = full.structure.write_fit(full, basis, facts, coef)
    if intercept != intercept:
        out.status[i, a] = Status.NOT_FINITE
    if settings.intercept:
        shifts = 0.0
        for j in range(len(coef)):
            shifts += abs(design.mean[j] * coef[j])
        weight = facts.curvature * total_weight(design)
        cost = intercept_cost(intercept, shifts, weight, coef, facts.scale)
        gap, slip = gap + cost, slip + cost
    if slip:  # it may line up with the solver's own error
        gap += 2 * np.sqrt(found.gap * slip)
    out.intercept[i, a], out.gap[i, a] = intercept, min(gap / found.objective, 1.0) if gap else 0.0


@helper
def _give_up(out: Outputs, i: int, status: Status) -> None:
    for a in range(out.status.shape[1]):
        fill(out.coef[i, a], np.nan)
        out.intercept[i, a] = out.gap[i, a] = np.nan
        out.status[i, a], out.n_iter[i, a] = status, 0
    if len(out.grid):
        fill(out.grid[i], np.nan)
