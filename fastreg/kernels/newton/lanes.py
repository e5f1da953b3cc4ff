"""A chunk of small fits and their errors, with one instance in each vector lane."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline, kernel
from ..design.lanes import gather
from ..linalg.lane_algebra import from_lanes, get, put
from ..losses import Loss
from ..simd import LANES, Vector, bits, sqrt, store_first, where, zeros
from ..simd.workspace import Arena, arena, measuring_arena, stack, take, words_needed
from ..status import Status
from .columns import Shared
from .errors import form_meat, holds_constant, inverse_form, null_deviance, sandwich_form
from .fit import deviance, factor_hessian, fit_group, linearise, mean_of_y
from .group import LaneGroup, Options, Problems, load_group, take_group, upcoming_designs

CLASSICAL, SANDWICH, HC3 = range(3)


class Solutions(NamedTuple):
    coef: Array
    intercept: Array
    deviance: Array
    n_iter: Array
    status: Array


class Spreads(NamedTuple):
    """Standard errors of one `kind`, and what R² is made from."""

    kind: int
    stderr: Array
    intercept_stderr: Array
    dof: Array
    null_deviance: Array


class Extras(NamedTuple):
    l2: Array
    steps: Array
    contrasts: Array
    meat: Array
    stderr: Array  # of each contrast, and last of the intercept


@inline
def _take_all(
    memory: Arena, shared: Shared | None, n: int, p: int, q: int, C: int, given: bool
) -> tuple[LaneGroup, Extras]:
    l2, steps = take(memory, (1, LANES)), take(memory, (1, LANES))
    contrasts, meat = take(memory, (C * p * given, LANES)), take(memory, (q * q, LANES))
    extras = Extras(l2, steps, contrasts, meat, take(memory, (C + 1, LANES)))
    return take_group(memory, shared, n, p, q), extras


@kernel
def newton_words(shared: Shared | None, n: int, p: int, C: int, given_contrasts: bool) -> int:
    memory = measuring_arena()
    _take_all(memory, shared, n, p, p + 1, C, given_contrasts)
    return words_needed(memory)


@kernel
def newton_in_lanes(
    loss: Loss,
    shared: Shared | None,
    problems: Problems,
    options: Options,
    out: Solutions,
    spreads: Spreads | None,
    work: Array,
) -> None:
    """Solve the instances that are easy. The status of the others stays as it is."""
    (count, p), n, place = out.coef.shape, problems.y.shape[1], stack(1, np.intp)
    C = 0 if spreads is None else spreads.stderr.shape[1]
    q, uniform = p + options.intercept, loss.is_squared() and not problems.weights.size
    group, extras = _take_all(arena(work), shared, n, p, q, C, problems.contrasts.size > 0)
    for first in range(0, count, LANES):
        members = min(LANES, count - first)
        upcoming = upcoming_designs(problems, first, count, place)
        load_group(problems, options, first, count, group, upcoming)
        gather(problems.l2, 0.0, first, count, extras.l2, upcoming)
        mean, l2 = mean_of_y(loss, group), get(extras.l2, 0)
        steps = fit_group(loss, group, mean, l2, uniform, upcoming)
        misfit, intercept = deviance(loss, group), get(group.w, p) if options.intercept else 0 * l2
        checks = 0 * (steps + misfit)
        for j in range(p):
            intercept -= get(group.means, j) * get(group.w, j)
            checks += where(abs(get(group.w, j)) < np.finfo(out.coef.dtype).max, 0, np.nan)
        from_lanes(group.w[:p], out.coef[first : first + members])
        store_first(intercept, out.intercept, first, members)
        store_first(misfit, out.deviance, first, members)
        if spreads is not None:
            gather(problems.contrasts, 0.0, first, count, extras.contrasts, upcoming)
            if not loss.is_squared():
                linearise(loss, group, 1 + 0 * l2)
                checks += 0 * factor_hessian(group, l2, uniform, upcoming)
            checks += _add_errors(loss, group, extras, options, misfit, spreads, first)
            constant = 1 + 0 * l2 if options.intercept else holds_constant(group)
            null = null_deviance(loss, group, mean, constant, problems.offset.size > 0)
            store_first(null, spreads.null_deviance, first, members)
            checks += 0 * null
        solved = bits(checks + 0 * intercept == 0)
        put(extras.steps, 0, steps)
        for lane in range(members):
            if solved >> lane & 1:
                out.status[first + lane] = Status.CONVERGED
                out.n_iter[first + lane] = extras.steps[0, lane]


@helper
def _add_errors(
    loss: Loss,
    group: LaneGroup,
    extras: Extras,
    options: Options,
    misfit: Vector,
    out: Spreads,
    first: int,
) -> Vector:
    """Fill in the errors and `dof`. Returns 0, or NaN where that has failed."""
    q, C, a = len(group.w), len(extras.stderr) - 1, group.step
    p, members = q - options.intercept, min(LANES, len(out.dof) - first)
    dof = checks = zero = zeros(a)
    for i in range(len(group.y)):
        dof += where(get(group.weights, i) > 0, 1, zero)
    for j in range(q):
        dof -= get(group.used, j)
    dispersion = misfit / dof if loss.is_squared() else zero + 1
    if out.kind != CLASSICAL:
        form_meat(loss, group, out.kind == HC3, extras.meat)
    put(extras.stderr, C, zero + np.nan)
    for c in range(C + options.intercept):
        start, size = c if c < C and not len(extras.contrasts) else 0, zero
        for j in range(q):
            put(a, j, _functional(group, extras.contrasts, p, C, c, j))
            size += abs(get(a, j))
        if out.kind == CLASSICAL:
            variance = dispersion * inverse_form(group.hessian, a, start)
        else:
            variance = sandwich_form(group.hessian, extras.meat, a)
        put(extras.stderr, c, where(size == 0, np.nan, sqrt(variance)))  # nothing of it is fitted
        checks += where(variance >= 0, 0 * variance, np.nan)
    from_lanes(extras.stderr[:C], out.stderr[first : first + members])
    store_first(get(extras.stderr, C), out.intercept_stderr, first, members)
    store_first(dof, out.dof, first, members)
    return where(dof > 0, checks, np.nan)


@inline
def _functional(group: LaneGroup, contrasts: Array, p: int, C: int, c: int, j: int) -> Vector:
    """What unknown j adds to contrast c or, for c = C, to the caller's intercept."""
    zero = zeros(group.w)
    if c == C:
        return zero + 1 if j == p else -get(group.means, j)
    if j == p:
        return zero
    return get(group.used, j) * (
        get(contrasts, c * p + j) if len(contrasts) else zero + int(j == c)
    )
