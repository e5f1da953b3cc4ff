"""Lasso paths for a chunk of a batch. A single solve is a path of one penalty."""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, report_progress, row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.dense import fitted_intercept
from ..linalg.arrays import SAFE_SQUARE, fill
from ..selection import log_grid
from ..simd import prefetch
from ..simd.views import following, operand
from ..simd.workspace import Arena, arena, measuring_arena, padded, take, words_needed
from ..status import Status
from .basis import Basis, correlations, is_finite, load_basis, reads_x, take_basis, wants_whole_gram
from .problem import TARGET_SQUARES, Settings, tolerated_when_rounded
from .solver import Solver, begin, jump_to, solve, take_solver
from .units import (
    default_ratio,
    entry_penalty,
    intercept_cost,
    rounding_cost,
    scale_target,
    set_penalties,
    set_units,
    unscale,
)

DEFAULT_MAX_ITER = 100_000
_EPS32 = float(np.finfo(np.float32).eps)
# Targets of one design whose correlations come from one matrix product.
_TARGETS = 16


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
    """Each is (count, A), but `coef`, which is (count, A, p), and `top`."""

    coef: Array
    intercept: Array
    gap: Array
    n_iter: Array
    status: Array
    top: Array  # (count, 2) for each l1_max and its status, or empty
    grid: Array  # if not empty, the penalties are chosen here and `l1s` is not read


class Task(NamedTuple):
    per_design: int  # instances that share a design
    min_ratio: float  # where a chosen grid ends; 0 for the default
    loaded: bool  # the basis is ready
    only_unsolved: bool  # skip instances whose status is CONVERGED; each has its own design


class Scratch(NamedTuple):
    solver: Solver
    targets: Array
    correlations: Array
    scales: Array  # (targets, 3): what `scale_target` returns


@inline
def _take_all(
    for_x: Arena, for_rest: Arena, n: int, p: int, per_design: int, penalties: int
) -> tuple[Basis, Scratch]:
    whole = wants_whole_gram(n, p, per_design, penalties)
    basis, rows = take_basis(for_x, n, p, whole), min(per_design, _TARGETS)
    scales = take(for_rest, (rows, 3))
    targets = take(for_rest, (rows, padded(n, scales)))
    correlations = take(for_rest, (rows, padded(p, scales)))
    return basis, Scratch(take_solver(for_rest, n, p, whole), targets, correlations, scales)


@kernel
def lasso_words(n: int, p: int, per_design: int, penalties: int) -> tuple[int, int]:
    """The lengths of the buffers for the basis, and for the rest."""
    for_x, for_rest = measuring_arena(), measuring_arena()
    _take_all(for_x, for_rest, n, p, per_design, penalties)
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
    (count, A), (_, n, p) = out.status.shape, X.shape
    basis, scratch = _take_all(arena(for_x), arena(work), n, p, task.per_design, A)
    designs = max(len(X), len(inputs.weights))
    run = count // designs
    for d in range(designs):
        if task.only_unsolved and out.status[d, 0] == Status.CONVERGED:
            continue
        own = operand(X[row(X, d, designs)])
        if not task.loaded:
            weights = inputs.weights[row(inputs.weights, d, designs)]
            load_basis(own, operand(weights), settings.intercept, task.per_design > 4, basis)
        for first in range(d * run, (d + 1) * run, len(scratch.targets)):
            members = min(len(scratch.targets), (d + 1) * run - first)
            if is_finite(basis):
                _load_targets(own, inputs.y, first, members, count, basis, scratch)
            for k in range(members):
                _follow_path(
                    own, inputs, settings, task, out, basis, scratch, first + k, k, control
                )


@inline
def _load_targets(
    X: Array, y: Array, first: int, members: int, count: int, basis: Basis, scratch: Scratch
) -> None:
    for k in range(members):
        scale, mean, squares = scale_target(y[row(y, first + k, count)], basis, scratch.targets[k])
        scratch.scales[k, 0], scratch.scales[k, 1], scratch.scales[k, 2] = scale, mean, squares
    correlations(X, basis, scratch.targets[:members], scratch.correlations)


@inline
def _follow_path(
    X: Array,
    inputs: Inputs,
    settings: Settings,
    task: Task,
    out: Outputs,
    basis: Basis,
    scratch: Scratch,
    i: int,
    k: int,
    control: Array,
) -> None:
    """Instance i of the chunk, whose target is the k-th in the scratch."""
    (count, A), solver, target = out.status.shape, scratch.solver, scratch.targets[k]
    scale, mean = scratch.scales[k, 0], scratch.scales[k, 1]
    w0, l2 = inputs.w0[row(inputs.w0, i, count)], inputs.l2[row(inputs.l2, i, count)]
    poison = 0.0 * scale
    for j in range(len(w0)):
        poison += 0.0 * w0[j]
    if poison != 0 or not is_finite(basis):
        _give_up(out, i)
        return
    factors = inputs.factors[row(inputs.factors, i, count)]
    any_free = set_units(basis, factors, settings.standardize, solver.unit)
    progress = begin(basis, solver, scratch.scales[k, 2], scratch.correlations[k])
    if len(w0) and not len(out.top):
        progress = jump_to(X, basis, solver, target, operand(w0), scale, settings.positive)
    for j in range(0, min(len(target), 1024) if len(inputs.y) == count else 0, 8):
        prefetch(inputs.y, (i + len(scratch.targets), j))
    # The Gram product has fetched the next X already, if there was one on X itself.
    fetches = task.per_design == 1 and not (len(basis.gram) and reads_x(basis))
    upcoming = following(X)[: X.size * fetches]
    l1s, order = inputs.l1s[row(inputs.l1s, i, count)], inputs.order[row(inputs.order, i, count)]

    # Turn -1 finds l1_max: an infinite penalty leaves only the unpenalised columns to fit.
    for turn in range(-len(out.top[:1]), A):
        a = turn if turn < 0 or len(out.grid) else order[turn]
        l1 = np.inf if turn < 0 else out.grid[i, a] if len(out.grid) else l1s[a]
        status, steps, gap, objective = Status.CONVERGED, 0, 0.0, 0.0
        if turn >= 0 or any_free:
            set_penalties(solver.full, solver.unit, l1 / scale, l2)
            progress, status, steps, gap, objective = solve(
                X, basis, solver, target, progress, settings, control, upcoming
            )
        if turn < 0:
            entry = entry_penalty(solver.full, solver.unit, settings.positive)
            top = scale * entry
            out.top[i, 0], out.top[i, 1] = top, status.value
            if not (SAFE_SQUARE < top < np.inf or entry == 0):  # beyond the range of a penalty
                _give_up(out, i)
                return
            if len(out.grid):
                log_grid(top, task.min_ratio or default_ratio(solver.unit), out.grid[i])
            continue
        if out.coef.itemsize == 4:
            gap += rounding_cost(solver.full, _EPS32)
            squares = solver.full.tally[TARGET_SQUARES]
            met = gap <= tolerated_when_rounded(objective, squares, settings.tol, _EPS32)
            if status != Status.MAX_ITER:
                status = Status.CONVERGED if met else Status.PRECISION_LIMIT
        out.status[i, a], out.n_iter[i, a] = status, steps
        if not unscale(solver.full, basis, scale, out.coef[i, a]):
            out.status[i, a] = Status.NOT_FINITE
        out.intercept[i, a] = offset = fitted_intercept(basis.design, mean, out.coef[i, a])
        if settings.intercept:
            gap += intercept_cost(basis.design, offset, out.coef[i, a], scale)
        out.gap[i, a] = min(gap / objective, 1.0) if gap else 0.0
        report_progress(control, (i + (turn + 1) / A) / count)
        if interrupted(control):
            return


@helper
def _give_up(out: Outputs, i: int) -> None:
    for a in range(out.status.shape[1]):
        fill(out.coef[i, a], np.nan)
        out.intercept[i, a] = out.gap[i, a] = np.nan
        out.status[i, a], out.n_iter[i, a] = Status.NOT_FINITE, 0
    if len(out.top):
        out.top[i, 0], out.top[i, 1] = np.nan, Status.NOT_FINITE.value
    if len(out.grid):
        fill(out.grid[i], np.nan)
