"""Exact solves with groups: proximal steps choose the groups, and Newton steps fit them.

Near w, a group's norm is an L1 term along w plus a quadratic across it. So a Newton step is a plain
lasso, whose active set deals with dependent columns and with coefficients that reach 0.
"""

from typing import Any, NamedTuple

import numpy as np

from ...chunks import interrupted
from ...compiler.jit import Array, helper, inline
from ...linalg.arrays import EPS, copy, dot
from ...simd import LANES, any_lane, load, maximum, sqrt, store, total, where, zeros
from ...simd.workspace import Arena, padded, take
from ..accelerated import Momentum, accelerate
from ..active_set import STALE, ActiveSet, Effort, census, descend
from ..factor import skewed
from ..gap import duality_gap, good_enough
from ..problem import HUGE, Problem, keep_clear_pivots, slack
from .base import PLAIN
from .group_norms import group_norms, norms_rise, sum_by_group

# FISTA goes first for this many steps, and then for about as long as a Newton step takes.
_FIRST_STEPS = 10
# Newton steps in a row that may lower neither the objective nor the gap.
_IDLE_STEPS = 3
_HALVINGS = 40
# A group that a Newton step cuts to this share is on its way to 0.
_FADING = 0.9


class GroupModel(NamedTuple):
    """The arrays of a Newton step's lasso."""

    w: Array
    correlation: Array
    first_correlation: Array
    l1: Array
    l2: Array
    radial: Array  # a norm's Hessian is a diagonal, less radial·radialᵀ
    label: Array  # as floats
    gram: Array


@inline
def take_group_model(memory: Arena, order: int, p: int) -> GroupModel:
    rows, gram = take(memory, (7, (p + LANES - 1) & -LANES)), take(memory, (order, skewed(order)))
    return GroupModel(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], gram)


@helper
def descend_in_groups(
    groups: Any, problem: Problem, gram: Array, active: ActiveSet, state: Momentum, effort: Effort
) -> tuple[int, int, bool]:
    """As `active_set.descend`. It keeps no factor."""
    size, steps, idle, least, gain, control = len(gram), 0, 0, np.inf, np.inf, effort.control
    fading = dot(problem.w[:size], problem.w) > 0  # any group of a start may be
    keep_clear_pivots(problem)
    while steps < effort.budget and not interrupted(control):
        found = duality_gap(problem, size)
        # A small gap leaves w an error of its root, unless the last Newton step was small too.
        exact = effort.tol * (gain <= effort.tol * found.objective)
        if not fading and good_enough(problem, found, exact if steps else EPS):
            break
        idle = 0 if found.gap < 0.5 * least or gain > EPS * found.objective else idle + 1
        if idle == _IDLE_STEPS:
            break
        least, (support, violators) = min(found.gap, least), census(problem, size)
        if support + violators > effort.largest_support:
            return STALE, steps, True
        # FISTA cannot certify free columns, and must not mistake their part for a group's.
        if steps or not _has_free_columns(groups, problem, size):
            wanted = (support + violators) ** 2 // (size + size) + (1 if steps else _FIRST_STEPS)
            allowed = min(wanted if violators or not steps else 1, effort.budget - steps)
            steps += accelerate(problem, gram, gram[:0], state, effort.tol, allowed, control)[0]
            if steps == effort.budget:
                break
        model = _pose(groups, problem, gram)
        descend(model, groups.shared.model.gram[:size], active, STALE, effort, problem.w[:0])
        gain, steps = _move_towards(groups, problem, model, size, state), steps + 1
        fading = _some_group_fades(groups, size)
    return STALE, steps, False


@inline
def _some_group_fades(groups: Any, size: int) -> bool:
    """After `norms_rise`. Newton steps only shrink such a group: it takes a proximal step to go."""
    zero, fading = zeros(groups.weight), False
    for j in range(0, size, LANES):
        old, new = (
            load(zero, groups.shared.scratch.norms, j),
            load(zero, groups.shared.scratch.new_norms, j),
        )
        fading |= any_lane(where(new > 0, new, old) < _FADING * old)
    return fading


@inline
def _has_free_columns(groups: Any, problem: Problem, size: int) -> bool:
    zero, free = zeros(problem.w), False
    for j in range(0, size, LANES):
        free |= any_lane(load(zero, problem.l1, j) + load(zero, groups.weight, j) == 0)
    return free


@inline
def _pose(groups: Any, problem: Problem, gram: Array) -> Problem:
    """The lasso that matches the problem to second order at w, with the zero groups held at 0."""
    zero, size, shared = zeros(gram), len(gram), groups.shared
    goal, pulls, first, l1, l2, radial, labels, _ = shared.model
    model = Problem(goal, pulls, l1, l2, problem.w, first, problem.tally, problem.low, PLAIN)
    norms = shared.scratch.norms
    group_norms(groups, problem.w, size, norms)
    for j in range(0, size, LANES):
        w, weight, norm = (
            load(zero, problem.w, j),
            load(zero, groups.weight, j),
            load(zero, norms, j),
        )
        bend = where(norm > 0, 1 / norm, 0)
        cosine = weight * w * bend
        # The whole diagonal of the Hessian goes into l2, so that the columns keep their length.
        diagonal = weight * weight * bend * maximum(1 - cosine * cosine, 0)
        slope = where(norm > 0, weight * abs(cosine), where(weight > 0, HUGE, 0))
        store(w, model.w, j)
        correlation = load(zero, problem.correlation, j) + diagonal * w
        store(correlation, model.correlation, j)
        store(correlation, model.anchor_correlation, j)
        store(load(zero, problem.l1, j) + slope, model.l1, j)
        store(load(zero, problem.l2, j) + diagonal, model.l2, j)
        store(weight * cosine * sqrt(bend), radial, j)
    copy(groups.label[:size], labels)
    for i in range(size):
        if model.l1[i] < HUGE:
            for j in range(0, size, LANES):
                across = where(load(zero, labels, j) == labels[i], load(zero, radial, j), 0)
                store(load(zero, gram, (i, j)) - radial[i] * across, shared.model.gram, (i, j))
            shared.model.gram[i, i] = gram[i, i]
    return model


@helper
def _move_towards(
    groups: Any, problem: Problem, model: Problem, size: int, state: Momentum
) -> float:
    """Halve the move until the objective falls. Returns by how much it does."""
    zero, width, goal, radial = (
        zeros(model.w),
        padded(size, model.w),
        model.w,
        groups.shared.model.radial,
    )
    moved, change, trial, share = state.moved[:width], state.change[:width], state.trial, 1.0
    for j in range(0, width, LANES):
        store(load(zero, goal, j) - load(zero, problem.w, j), moved, j)
        store(load(zero, radial, j) * load(zero, moved, j), change, j)
    # Gram·moved, from the model's correlations: they hold even what is lost in rounding w.
    sum_by_group(groups, change, size)
    for j in range(0, width, LANES):
        across = load(zero, change, j) - load(zero, radial, j) * load(zero, moved, j)
        fall = load(zero, model.anchor_correlation, j) - load(zero, model.correlation, j)
        store(fall + load(zero, radial, j) * across, change, j)
    curvature = dot(moved, change)
    for _ in range(_HALVINGS):
        rise = distance = length = zero
        for j in range(0, width, LANES):
            old = load(zero, problem.w, j)
            new = load(zero, goal, j) if share == 1 else old + share * load(zero, moved, j)
            downhill = load(zero, problem.correlation, j) - 0.5 * load(zero, problem.l2, j) * (
                new + old
            )
            rise += load(zero, problem.l1, j) * (abs(new) - abs(old)) - downhill * (new - old)
            distance, length = distance + abs(new - old), length + abs(new)
            store(new, trial, j)
        gain = (
            -total(rise)
            - 0.5 * share * share * curvature
            - norms_rise(groups, problem.w, trial, size)
        )
        if gain >= -slack(problem) * total(distance) - (EPS * total(length)) ** 2:
            for j in range(0, width, LANES):
                correlation = load(zero, problem.correlation, j) - share * load(zero, change, j)
                store(correlation, problem.correlation, j)
                store(load(zero, trial, j), problem.w, j)
            problem.tally[0].error_scale += total(distance)
            return gain
        share *= 0.5
    return 0.0
