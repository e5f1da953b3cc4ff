"""The norms of groups of coefficients, beside the L1 term."""

from typing import Any, NamedTuple

import numpy as np

from ...compiler.jit import Array, helper, inline
from ...compiler.terms import assemble
from ...linalg.arrays import fill
from ...penalties import Group
from ...penalties.group import kept_share
from ...proximal.step import proximal_step
from ...simd import (
    LANES,
    Vector,
    any_lane,
    largest,
    load,
    maximum,
    sqrt,
    store,
    total,
    where,
    zeros,
)
from ...simd.workspace import Arena, padded, take
from ...status import Status
from ..accelerated import Momentum
from ..active_set import Effort
from ..basis import Basis
from ..problem import HUGE, PENALTY, Problem, pull, slack, unit_column
from ..units import Shares, set_penalties
from .base import Instance, Structure, plain_problem
from .group_descent import GroupModel, descend_in_groups, take_group_model
from .group_norms import group_norms, norms_rise, sum_by_group

# Beyond this a weight holds its coefficient at 0, and below its reciprocal it does nothing. Squares
# then stay in range.
_HEAVY = 1e100
# Newton's method for l1_max ends in a few; this bounds it if rounding makes it dither.
_MOST_PASSES = 100


class Scratch(NamedTuple):
    """By column. A figure that belongs to a group stands at each of its members."""

    norms: Array  # of the group
    new_norms: Array
    ratios: Array  # the group's pull, over what holds it at 0
    excess: Array  # the column's own pull beyond its l1
    l1: Array  # of a plain problem
    squares: Array
    thresholds: Array
    slopes: Array


class Grouping(NamedTuple):
    """What the full problem and its parts have in common."""

    given: Group
    weight_share: Array  # of each column, for an l1 of 1
    by_group: Array
    scratch: Scratch
    model: GroupModel


class Groups(Structure):
    """The term is the sum over the groups of ‖weight·w‖. The padding has a weight of 0."""

    label: Array
    weight: Array
    #: A proximal step is shorter by this factor, so that its threshold is the same across a group.
    inertia: Array
    shared: Grouping

    def is_plain(self) -> bool:
        return False

    def prepare(self, full: Problem, basis: Basis, shares: Shares, instance: Instance) -> Status:
        given, weight_share, factors = self.shared.given, self.shared.weight_share, instance.factors
        fill(weight_share, 0.0)
        for group in range(len(given.starts) - 1):
            members, squares = given.members[given.starts[group] : given.starts[group + 1]], 0.0
            for j in members:
                squares += (
                    1.0 if not len(factors) else factors[j] ** 2 if factors[j] < np.inf else 0
                )
            for j in members:
                self.label[j] = group
                weight_share[j] = (1 - given.l1_share) * np.sqrt(squares) * shares.l2_root[j]
        return Status.CONVERGED

    def penalise(self, full: Problem, shares: Shares, l1: float, l2: float) -> None:
        l1_share, zero = self.shared.given.l1_share, zeros(full.w)
        set_penalties(full, shares, l1 * l1_share if l1_share else 0.0, l2)
        for j in range(0, len(full.w), LANES):
            weight = l1 * load(zero, self.shared.weight_share, j)
            store(where(weight > _HEAVY, HUGE, load(zero, full.l1, j)), full.l1, j)
            store(where(weight > _HEAVY, 0, where(weight > 1 / _HEAVY, weight, 0)), self.weight, j)
        _set_inertia(self, len(self.shared.given.members))

    def restrict(self, part: Problem, members: Array, lengths: Array) -> None:
        groups, size = part.structure, len(members)
        for k in range(size):
            groups.label[k] = self.label[members[k]]
            groups.weight[k] = self.weight[members[k]] / (lengths[k] if len(lengths) else 1.0)
        fill(groups.weight[size : padded(size, part.w)], 0.0)
        _set_inertia(groups, size)

    def relaxed(self, problem: Problem, size: int) -> tuple[Problem, float, float]:
        """A group's norm is at least its projection on any direction: here that of the pulls."""
        zero = lower = zeros(problem.w)
        scratch = self.shared.scratch
        norms, ratios, excess, l1s = scratch.norms, scratch.ratios, scratch.excess, scratch.l1
        _compare_pulls(self, problem, size, slack(problem) + problem.tally[0].inherited)
        for j in range(0, size, LANES):
            ratio, w, norm = load(zero, ratios, j), load(zero, problem.w, j), load(zero, norms, j)
            added, term = (
                where(ratio > 0, load(zero, excess, j) / ratio, 0),
                load(zero, self.weight, j) * w,
            )
            store(load(zero, problem.l1, j) + added, l1s, j)
            lower += where(norm > 0, term * (term / norm), 0) - added * abs(w)
        plain = plain_problem(problem, problem.correlation, problem.anchor_correlation, l1s)
        return plain, 0.0, max(total(lower), 0.0)

    def ranked(self, problem: Problem, size: int) -> Problem:
        zero, scratch = zeros(problem.w), self.shared.scratch
        _compare_pulls(self, problem, size, 0.0)
        for j in range(0, size, LANES):
            l1, needed = (
                load(zero, problem.l1, j),
                pull(load(zero, problem.correlation, j), problem.low),
            )
            weight = load(zero, self.weight, j)
            held = maximum(needed - (load(zero, scratch.ratios, j) - 1) * weight, l1)
            store(
                where(weight > 0, where(load(zero, scratch.norms, j) > 0, l1, held), l1),
                scratch.l1,
                j,
            )
        return plain_problem(problem, problem.correlation, problem.anchor_correlation, scratch.l1)

    def propose(self, problem: Problem, state: Momentum, size: int, L: float) -> None:
        zero, squares, thresholds = (
            zeros(problem.w),
            self.shared.scratch.squares,
            self.shared.scratch.thresholds,
        )
        for j in range(0, size, LANES):
            point, gradient = load(zero, state.point, j), -load(zero, state.point_correlation, j)
            l1, l2, weight = (
                load(zero, problem.l1, j),
                load(zero, problem.l2, j),
                load(zero, self.weight, j),
            )
            step = 1 / (L * load(zero, self.inertia, j) + l2)
            w = proximal_step(PENALTY, point, gradient, step, l2, unit_column(l1, problem.low))
            store(w, state.trial, j)
            store((weight * w) * (weight * w), squares, j)
            store(step * weight * weight, thresholds, j)
        sum_by_group(self, squares, size)
        for j in range(0, size, LANES):
            threshold = load(zero, thresholds, j)
            share = kept_share(threshold * threshold, load(zero, squares, j))
            store(share * load(zero, state.trial, j) + 0, state.trial, j)

    def descend(
        self, problem: Problem, gram: Array, solver: Any, k: int, effort: Effort, upcoming: Array
    ) -> tuple[int, int, bool]:
        return descend_in_groups(self, problem, gram, solver.active, solver.momentum, effort)

    def entry_penalty(self, full: Problem, shares: Shares) -> float:
        return _entry_penalty(self, full, shares)

    def rise(self, problem: Problem, size: int) -> float:
        return norms_rise(self, problem.anchor_w, problem.w, size)

    def unopposed(self, problem: Problem, j: int, move: Vector) -> Vector:
        zero = zeros(problem.w)
        cost = load(zero, problem.l1, j) + load(zero, problem.l2, j) + load(zero, self.weight, j)
        return where(cost > 0, 0, maximum(problem.low, move))


@inline
def take_groups(given: Group, memory: Arena, order: int, p: int) -> tuple[Groups, ...]:
    rows = take(memory, (10, (p + LANES - 1) & -LANES))
    scratch = Scratch(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7])
    shared = Grouping(given, rows[8], rows[9], scratch, take_group_model(memory, order, p))
    return _take_one(memory, shared), _take_one(memory, shared), _take_one(memory, shared)


@inline
def _take_one(memory: Arena, shared: Grouping) -> Groups:
    width = len(shared.by_group)
    rows = take(memory, (2, width))
    return assemble(Groups, (take(memory, width, np.uint32), rows[0], rows[1], shared))


@helper
def _set_inertia(groups: Groups, size: int) -> None:
    label, weight, lightest = groups.label, groups.weight, groups.shared.by_group
    for j in range(size):
        lightest[label[j]] = np.inf
    for j in range(size):
        lightest[label[j]] = min(weight[j] or np.inf, lightest[label[j]])
    for j in range(size):
        groups.inertia[j] = min(max(weight[j] / lightest[label[j]], 1.0), _HEAVY) ** 2
    fill(groups.inertia[size : padded(size, weight)], 1.0)


@helper
def _compare_pulls(groups: Groups, problem: Problem, size: int, allowance: float) -> None:
    """Fill `norms`, `ratios` and `excess`."""
    zero, scratch = zeros(problem.w), groups.shared.scratch
    group_norms(groups, problem.w, size, scratch.norms)
    for j in range(0, size, LANES):
        w, weight = load(zero, problem.w, j), load(zero, groups.weight, j)
        downhill = load(zero, problem.correlation, j) - load(zero, problem.l2, j) * w
        excess = maximum(pull(downhill, problem.low) - load(zero, problem.l1, j) - allowance, 0)
        ratio = where(weight > 0, excess / weight, 0)
        store(ratio * ratio, scratch.ratios, j)
        store(where(weight > 0, excess, 0), scratch.excess, j)
    sum_by_group(groups, scratch.ratios, size)
    for j in range(0, size, LANES):
        store(sqrt(load(zero, scratch.ratios, j)), scratch.ratios, j)


@helper
def _entry_penalty(groups: Groups, full: Problem, shares: Shares) -> float:
    """A group's pull less its threshold is convex in l1, so Newton's method rises to the root."""
    zero, shared, size = zeros(full.w), groups.shared, len(groups.shared.given.members)
    squares, slopes, l1s, top = (
        shared.scratch.squares,
        shared.scratch.slopes,
        shared.scratch.l1,
        zero,
    )
    fill(l1s, 0.0)
    for _ in range(_MOST_PASSES):
        for j in range(0, size, LANES):
            needed, root = (
                pull(load(zero, full.correlation, j), full.low),
                load(zero, shares.l2_root, j),
            )
            own = shared.given.l1_share * load(zero, shares.l1, j)
            excess = maximum(where(needed > slack(full), needed, 0) - load(zero, l1s, j) * own, 0)
            counts = own + load(zero, shared.weight_share, j) > 0
            store(where(counts, (excess / root) * (excess / root), 0), squares, j)
            store(where(counts, (excess / root) * (own / root), 0), slopes, j)
        sum_by_group(groups, squares, size)
        sum_by_group(groups, slopes, size)
        rising = False
        for j in range(0, size, LANES):
            l1, length, root = (
                load(zero, l1s, j),
                sqrt(load(zero, squares, j)),
                load(zero, shares.l2_root, j),
            )
            weight = load(zero, shared.weight_share, j) / root
            step = (length - l1 * weight) / (load(zero, slopes, j) / length + weight)
            higher = where(step > 0, l1 + step, l1)
            store(higher, l1s, j)
            top, rising = maximum(higher, top), rising | any_lane(higher > l1)
        if not rising:
            break
    return largest(top)
