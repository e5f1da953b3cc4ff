"""Bounds on the coefficients, and a total for their sum."""

from typing import Any, NamedTuple

import numpy as np

from ...chunks import row
from ...compiler.jit import Array, helper, inline
from ...compiler.terms import assemble
from ...design.units import to_caller_units
from ...linalg.arrays import EPS, dot, fill
from ...penalties.base import Column
from ...proximal.step import proximal_step
from ...simd import LANES, Vector, load, maximum, minimum, store, total, where, zeros
from ...simd.workspace import Arena, padded, take
from ...status import Status
from ..accelerated import Momentum
from ..active_set import Effort
from ..basis import Basis
from ..problem import HUGE, PENALTY, Problem
from ..units import Shares, set_penalties
from .base import Instance, Structure, plain_problem
from .box_descent import Pieces, descend_in_box, shortfall, take_pieces
from .box_ends import confine_to_cheapest, meet_total, releasing_penalty

_SUM = np.dtype(
    [
        ("total", float),  # Σ rateⱼ·wⱼ must equal this
        ("multiplier", float),  # of that constraint; 0 without it
        ("stiffness", float),  # the factor is of the Gram matrix plus this times rate·rateᵀ
        ("scale", float),  # of the target
        ("fixed", bool),  # whether there is a total
    ],
    align=True,
)
# Enough to bisect the whole range of float64.
_MOST_SEARCHES = 2200
# Moves whose sum is within this share of their size keep the total.
_BALANCED = 1e-6


class Limits(NamedTuple):
    """Blocks of a chunk in the caller's units, each empty where it is absent."""

    low: Array
    high: Array
    total: Array


class Constraints(NamedTuple):
    """What the full problem and its parts have in common."""

    given: Limits
    sum: Array  # one record of _SUM
    low: Array  # these two are the instance's, in the caller's units
    high: Array
    unit: Array  # what a coefficient of 1 is in the caller's units, over the target's scale
    pieces: Pieces
    # Of the relaxed problem:
    correlation: Array
    anchor_correlation: Array
    l1: Array


class Box(Structure):
    """low ≤ w ≤ high and Σ rateⱼ·wⱼ = total. The padding has zeros in all three."""

    low: Array
    high: Array
    rate: Array
    shared: Constraints

    def is_plain(self) -> bool:
        return False

    def is_box(self) -> bool:
        return True

    def prepare(self, full: Problem, basis: Basis, shares: Shares, instance: Instance) -> Status:
        return _prepare(self, full.low, basis, shares, instance)

    def penalise(self, full: Problem, shares: Shares, l1: float, l2: float) -> None:
        set_penalties(full, shares, l1 if l1 < np.inf else 0.0, l2)
        _scale_bounds(self)
        zero = zeros(full.w)
        for j in range(0, len(full.w), LANES):  # bounds hold a column that is left out
            store(where(load(zero, shares.l1, j) > 0, load(zero, full.l1, j), 0), full.l1, j)
        if l1 == np.inf:
            confine_to_cheapest(self, shares.l1)

    def make_feasible(self, full: Problem) -> float:
        return meet_total(self, full)

    def restrict(self, part: Problem, members: Array, lengths: Array) -> None:
        box = part.structure
        for k in range(len(members)):
            j, length = members[k], lengths[k] if len(lengths) else 1.0
            box.low[k], box.high[k] = self.low[j] * length, self.high[j] * length
            box.rate[k] = self.rate[j] / length
        for k in range(len(members), padded(len(members), part.w)):
            box.low[k] = box.high[k] = box.rate[k] = 0.0

    def snap(self, full: Problem, part: Problem, members: Array) -> None:
        for k in range(len(members)):
            j = members[k]
            full.w[j] = _snapped(part, k, full.w[j], self.low[j], self.high[j])

    def relaxed(self, problem: Problem, size: int) -> tuple[Problem, float, float]:
        """Multipliers take the place of the total, and of the bounds that w has reached."""
        zero = constant = zeros(problem.w)
        shared, multiplier = self.shared, self.shared.sum[0].multiplier
        for j in range(0, size, LANES):
            w, correlation = load(zero, problem.w, j), load(zero, problem.correlation, j)
            low, high, l1 = (
                load(zero, self.low, j),
                load(zero, self.high, j),
                load(zero, problem.l1, j),
            )
            net, ridge = (
                correlation - multiplier * load(zero, self.rate, j),
                load(zero, problem.l2, j) * w,
            )
            balance = ridge + where(w > 0, l1, where(w < 0, -l1, 0))
            left = where(w <= low, maximum(net, balance), net)
            left = where(w >= high, minimum(left, balance), left)
            # Where a bound keeps w from 0, the L1 term is a constant that no fit can save.
            forced = where(left == balance, where(w == where(w > 0, low, high), l1 * abs(w), 0), 0)
            left, l1, constant = (
                where(forced > 0, ridge, left),
                where(forced > 0, 0, l1),
                constant + forced,
            )
            store(left, shared.correlation, j)
            store(
                load(zero, problem.anchor_correlation, j) + (correlation - left),
                shared.anchor_correlation,
                j,
            )
            store(where(w == 0, where(low == high, HUGE, l1 + abs(left - net)), l1), shared.l1, j)
        loose = abs(multiplier * shortfall(self, problem.w, size)[0])
        return (
            plain_problem(problem, shared.correlation, shared.anchor_correlation, shared.l1),
            total(constant),
            loose,
        )

    def ranked(self, problem: Problem, size: int) -> Problem:
        return self.relaxed(problem, size)[0]

    def propose(self, problem: Problem, state: Momentum, size: int, L: float) -> None:
        _propose(self, problem, state, size, L)

    def descend(
        self, problem: Problem, gram: Array, solver: Any, k: int, effort: Effort, upcoming: Array
    ) -> tuple[int, int, bool]:
        return descend_in_box(self, problem, gram, solver.active, k, effort)

    def entry_penalty(self, full: Problem, shares: Shares) -> float:
        _scale_bounds(self)
        return releasing_penalty(self, full, shares.l1)

    def rise(self, problem: Problem, size: int) -> float:
        """A move keeps the total only to rounding, which the loss's steep slope would magnify."""
        zero = drift = zeros(problem.w)
        for j in range(0, size, LANES):
            moved = load(zero, problem.w, j) - load(zero, problem.anchor_w, j)
            drift += moved * load(zero, self.rate, j)
        return self.shared.sum[0].multiplier * total(drift)

    def unopposed(self, problem: Problem, j: int, move: Vector) -> Vector:
        zero = zeros(problem.w)
        cost = load(zero, problem.l1, j) + load(zero, problem.l2, j)
        room = where(move > 0, load(zero, self.high, j), -load(zero, self.low, j))
        return where(cost > 0, 0, where(room < np.inf, 0, move))

    def permits(self, moves: Array) -> bool:
        size = 0.0
        for k in range(len(moves)):
            size += abs(moves[k]) * self.rate[k]
        return not self.shared.sum[0].fixed or abs(dot(moves, self.rate)) <= _BALANCED * size

    def write_fit(self, full: Problem, basis: Basis, facts: Any, coef: Array) -> float:
        units, shared = self.shared.unit, self.shared
        intercept = to_caller_units(basis.design, full.w, units, facts.scale, facts.mean, coef)
        for j in range(len(coef)):
            coef[j] = _snapped(full, j, coef[j], shared.low[j], shared.high[j])
        j, moved = _mend_total(self, full.w, facts.scale, coef)
        return intercept - basis.design.mean[j] * moved if moved else intercept


@inline
def take_boxes(given: Limits, memory: Arena, order: int, p: int) -> tuple[Box, ...]:
    facts, rows = take(memory, 1, _SUM), take(memory, (6, (p + LANES - 1) & -LANES))
    pieces = take_pieces(memory, p)
    shared = Constraints(given, facts, rows[0], rows[1], rows[2], pieces, rows[3], rows[4], rows[5])
    return _take_box(memory, shared), _take_box(memory, shared), _take_box(memory, shared)


@inline
def _take_box(memory: Arena, shared: Constraints) -> Box:
    rows = take(memory, (3, len(shared.unit)))
    return assemble(Box, (rows[0], rows[1], rows[2], shared))


@inline
def _snapped(problem: Problem, k: int, value: float, low: float, high: float) -> float:
    """A coefficient in other units stays within its bounds, or exactly on one."""
    if problem.w[k] <= problem.structure.low[k]:
        return low
    return high if problem.w[k] >= problem.structure.high[k] else minimum(high, maximum(low, value))


@helper
def _mend_total(box: Box, w: Array, scale: float, coef: Array) -> tuple[int, float]:
    """Long steps leave the sum an error. The shortest free column takes it; returns that move."""
    (missing, rounding), shared, best, move = shortfall(box, w, len(coef)), box.shared, -1, 0.0
    for j in range(len(coef) * (abs(missing) > rounding)):
        change = scale * shared.unit[j] * missing / box.rate[j]
        free = abs(change) < min(abs(coef[j]), coef[j] - shared.low[j], shared.high[j] - coef[j])
        if free and (best < 0 or box.rate[j] > box.rate[best]):
            best, move = j, change
    if best < 0:
        return 0, 0.0
    old, coef[best] = coef[best], coef[best] + move
    return best, coef[best] - old


@helper
def _prepare(box: Box, floor: float, basis: Basis, shares: Shares, instance: Instance) -> Status:
    shared, (i, count, p, factors, standardize, scale) = box.shared, instance
    given, facts, widest = shared.given, shared.sum[0], 0.0
    lows, highs = given.low[row(given.low, i, count)], given.high[row(given.high, i, count)]
    for unit in basis.inverse_norm:
        widest = max(unit, widest)
    widest = widest or 1.0
    fill(box.rate, 0.0)
    least, most, least_size, most_size, ordered, known = 0.0, 0.0, 0.0, 0.0, True, True
    for j in range(len(box.rate)):
        factor = np.inf if j >= p else factors[j] if len(factors) else 1.0
        shared.unit[j], low, high = basis.inverse_norm[j] or widest, 0.0, 0.0
        if factor < np.inf:
            low, high = lows[j] if len(lows) else -np.inf, highs[j] if len(highs) else np.inf
            known &= low < np.inf and high > -np.inf
            low, box.rate[j] = max(low, floor), shared.unit[j] / widest
            if not (basis.inverse_norm[j] or standardize):  # an empty column can take up the total
                shares.l1[j], shares.l2_root[j] = widest * factor, widest
        shared.low[j], shared.high[j], ordered = low, high, ordered and low <= high
        least, least_size = least + low, least_size + abs(low)
        most, most_size = most + high, most_size + abs(high)
    facts.fixed, facts.multiplier, facts.scale = len(given.total) > 0, 0.0, scale
    wanted = given.total[row(given.total, i, count)] if facts.fixed else 0.0
    facts.total = wanted / scale / widest
    if not (known and abs(facts.total) < np.inf):
        return Status.NOT_FINITE
    # Ten bounds of 0.1 reach a total of 1.
    reached = least - p * EPS * least_size <= wanted <= most + p * EPS * most_size
    return Status.CONVERGED if ordered and (reached or not facts.fixed) else Status.NO_SOLUTION


@helper
def _scale_bounds(box: Box) -> None:
    zero, shared = zeros(box.low), box.shared
    for j in range(0, len(box.low), LANES):
        unit = shared.sum[0].scale * load(zero, shared.unit, j)
        store(load(zero, shared.low, j) / unit, box.low, j)
        store(load(zero, shared.high, j) / unit, box.high, j)


@helper
def _propose(box: Box, problem: Problem, state: Momentum, size: int, L: float) -> None:
    """The sum of the step falls with the multiplier, in straight pieces: Newton's method suits."""
    zero, facts, below, above, stride = zeros(problem.w), box.shared.sum[0], -np.inf, np.inf, 0.0
    for _ in range(_MOST_SEARCHES):
        slopes = zero
        for j in range(0, size, LANES):
            l1, l2, rate = (
                load(zero, problem.l1, j),
                load(zero, problem.l2, j),
                load(zero, box.rate, j),
            )
            low, high, step = load(zero, box.low, j), load(zero, box.high, j), 1 / (L + l2)
            gradient = facts.multiplier * rate - load(zero, state.point_correlation, j)
            column = Column(l1, 1.0, low, high, True)
            w = proximal_step(PENALTY, load(zero, state.point, j), gradient, step, l2, column)
            store(w, state.trial, j)
            slopes += where(w == 0, 0, where(w > low, where(w < high, step * rate * rate, 0), 0))
        missing, rounding = shortfall(box, state.trial, size)
        if not abs(missing) > rounding:
            return
        now, stride = facts.multiplier, max(2 * stride, L * abs(missing))
        below, above = (below, now) if missing > 0 else (now, above)
        facts.multiplier -= missing / total(slopes)
        if facts.multiplier == now:
            return
        if not below < facts.multiplier < above:
            far = now - stride if missing > 0 else now + stride
            facts.multiplier = 0.5 * (below + above) if above - below < np.inf else far
            if facts.multiplier in (below, above) and above - below < np.inf:
                return
