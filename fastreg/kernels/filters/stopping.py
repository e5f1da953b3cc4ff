"""Where to stop gradient descent, found from the spectrum without walking through the steps.

After k steps the share tᵏ of each coordinate c = Uᵀy is still unfitted, so every rule is a cheap
function of k. It is minimised over a geometric grid of steps, and then between the best point's
neighbours, with several values of k in the vector lanes.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.dense import row_count, total_weight
from ..design.staging import stored_design
from ..least_squares.leave_one_out import weakest
from ..simd import (
    LANES,
    Vector,
    iota,
    largest,
    load,
    load_first,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    store_first,
    total,
    where,
    zeros,
)
from ..simd.workspace import arena, buffer, padded, take
from ..status import Status
from .descent import Rate, powers_of, rate_of, spread, stability

GCV, DISCREPANCY, HOLDOUT = range(3)
# Steps tried at once.
_WIDTH = 8
# Two points to each doubling, to beyond the largest int64.
_GRID = np.concatenate([np.arange(4.0), np.floor(2 ** np.arange(2, 64, 0.5))])
# After this many time constants, tᵏ is below rounding.
_SETTLED = 40.0
_FEW = 10.0


class Problem(NamedTuple):
    """What a rule needs to know of one instance."""

    rule: int
    coordinates: Array
    outside: float  # the squared residual that no number of steps removes
    allowance: float  # GCV: the rows, less the intercept and the rank; discrepancy: the threshold
    few: float  # GCV: degrees of freedom below which it is unreliable
    curvature: Array  # hold-out: the error is fᵀ·curvature·f − 2·slope·f for fitted coordinates f
    slope: Array


class Tables(NamedTuple):
    rates: Array  # the three parts of a `Rate`
    powers: Array  # tᵏ (r, _WIDTH) for each block of the grid, and last for `steps`
    steps: Array
    values: Array


def stopping_workspace(r: int) -> Array:
    return buffer((len(_GRID) + _WIDTH + 4) * (r + LANES))


@kernel
def stop_chunk(
    rule: int,
    s: Array,
    designs: Array,
    shape: tuple[int, int],
    intercept: bool,
    step_size: Array,
    noise: Array,
    max_steps: float,
    outside: Array,
    coordinates: Array,
    curvature: Array,
    slope: Array,
    steps: Array,
    status: Array,
    work: Array,
) -> None:
    """Choose each instance's step. Each spectrum is divided by its largest value."""
    count, r, (n, p), scratch = len(steps), s.shape[1], shape, arena(work)
    tables = Tables(
        take(scratch, (3, padded(r, work))),
        take(scratch, (len(_GRID) // _WIDTH + 1, r, _WIDTH)),
        take(scratch, _WIDTH),
        take(scratch, _WIDTH),
    )
    known, tabulated, settled, rank = (-1, 0.0), 0, 0.0, 0
    for i in range(count):
        d, at, a = (
            row(s, i, count),
            row(outside, i, count),
            float(step_size[row(step_size, i, count)]),
        )
        if known != (d, a):
            rank = weakest(s[d]) + (s[d, 0] > 0)
            known, tabulated, settled = (d, a), 0, _tabulate_rates(s[d, :rank], a, tables.rates)
        design, c = stored_design(designs[row(designs, i, count)], n, p), coordinates[at, :rank]
        allowance = float(row_count(design) - intercept - rank)
        steps[i], status[i] = 0, stability(s[d, 0], a, 0.0)[0]
        if not outside[at] < np.inf:
            status[i] = Status.NOT_FINITE
        if status[i] != Status.CONVERGED:
            continue
        if rule == DISCREPANCY:
            allowance = total_weight(design) * noise[row(noise, i, count)] ** 2
        held = curvature[row(curvature, i, count)], slope[row(slope, i, count)]
        last = min(settled, max_steps)
        best, tabulated = _search(
            Problem(rule, c, outside[at], allowance, min(row_count(design) / 3, _FEW), *held),
            tables,
            last,
            tabulated,
        )
        steps[i] = last if best < 0 else best
        if best < 0 or (rule != DISCREPANCY and best == max_steps < settled):
            status[i] = Status.RULE_NOT_MET


@inline
def _tabulate_rates(s: Array, step_size: float, rates: Array) -> float:
    """Returns the step after which nothing moves."""
    for j in range(0, len(s), LANES):
        rate = rate_of(load_first(zeros(rates), s, j, len(s) - j), step_size, 0.0)
        store(rate.decay, rates, (0, j))
        store(rate.log, rates, (1, j))
        store(rate.limit, rates, (2, j))
    slowest = min(abs(rates[1, 0]), abs(rates[1, len(s) - 1])) if len(s) else np.inf
    return np.ceil(_SETTLED / slowest)


@helper
def _search(problem: Problem, tables: Tables, last: float, tabulated: int) -> tuple[float, int]:
    """The best step up to `last`, or −1; and how many blocks of the grid now have their powers."""
    steps, values, rank = tables.steps, tables.values, len(problem.coordinates)
    best, least, low, high = -1.0, np.inf, 0.0, 0.0
    for block in range(len(_GRID) // _WIDTH):
        for w in range(_WIDTH):
            steps[w] = min(_GRID[block * _WIDTH + w], last)
        if block == tabulated:
            _tabulate_powers(tables, tables.powers[block, :rank])
            tabulated += 1
        _evaluate(problem, tables.powers[block, :rank], steps, values)
        for w in range(_WIDTH):
            if values[w] < least:
                at = block * _WIDTH + w
                best, least = steps[w], values[w]
                low, high = _GRID[max(at - 1, 0)], min(_GRID[at + 1], last)
        if steps[-1] == last or (problem.rule == DISCREPANCY and best >= 0):
            break
    if problem.rule == DISCREPANCY:
        high = best
    # Until no untried step lies between low and high, or none that a float can tell apart.
    while high - low > max(1.0 + (low < best < high), 1e-14 * high):
        for w in range(_WIDTH):
            steps[w] = min(
                low + max(w + 1.0, np.floor((high - low) * (w + 1) / (_WIDTH + 1))), high
            )
        _tabulate_powers(tables, tables.powers[-1, :rank])
        _evaluate(problem, tables.powers[-1, :rank], steps, values)
        for w in range(_WIDTH):
            if values[w] < least:
                best, least = steps[w], values[w]
        for w in range(_WIDTH):
            low = steps[w] if low < steps[w] < best else low
            high = steps[w] if best < steps[w] < high else high
    return best, tabulated


@helper
def _tabulate_powers(tables: Tables, powers: Array) -> None:
    zero = zeros(powers)
    for j in range(len(powers)):
        rate = Rate(splat(zero, tables.rates[0, j]), splat(zero, tables.rates[1, j]), zero)
        for w in range(0, _WIDTH, LANES):
            store(powers_of(rate, load(zero, tables.steps, w))[0], powers, (j, w))


@helper
def _evaluate(problem: Problem, powers: Array, steps: Array, values: Array) -> None:
    """The rule's value at each step: the lower the better, and infinite where it rules one out."""
    zero, c = zeros(powers), problem.coordinates
    for w in range(0, _WIDTH, LANES):
        if problem.rule == HOLDOUT:
            store(_held_out_error(problem, powers, w), values, w)
            continue
        residual, freedom = zero + problem.outside, zero + problem.allowance
        for j in range(len(c)):
            power = load(zero, powers, (j, w))
            residual += (c[j] * power) * (c[j] * power)
            freedom += power
        if problem.rule == GCV:
            # With under one degree of freedom left, the ratio tends to 0/0 and estimates nothing.
            # With few, it is often low by chance, so there it must be lower to win.
            doubt = maximum(problem.few / freedom, 1) / freedom
            value = where(freedom >= 1, residual * doubt * doubt, np.inf)
        else:
            value = where(residual <= problem.allowance, load(zero, steps, w), np.inf)
        store(value, values, w)


@inline
def _held_out_error(problem: Problem, powers: Array, w: int) -> Vector:
    """Up to a constant."""
    error = zero = zeros(powers)
    for j in range(len(powers)):
        fitted = problem.coordinates[j] * (1 - load(zero, powers, (j, w)))
        half = 0.5 * problem.curvature[j, j] * fitted - problem.slope[j]
        for i in range(j):
            half += problem.curvature[j, i] * (
                problem.coordinates[i] * (1 - load(zero, powers, (i, w)))
            )
        error += fitted * half
    return error


@kernel
def filter_at_stop(
    s: Array,
    step_size: Array,
    steps: Array,
    weak_strong: bool,
    coordinates: Array,
    out: Array,
    conditions: Array,
    status: Array,
    work: Array,
) -> None:
    """Apply each instance's filter, and find its condition number over the values of s above 0."""
    (count, r), zero, known, last = out.shape, zeros(out), (-1, 0.0), 0
    rates = take(arena(work), (3, padded(r, work)))
    for i in range(count):
        d, z = row(s, i, count), out[i]
        if known != (d, step_size[i]):
            known, last = (d, step_size[i]), weakest(s[d])
            _tabulate_rates(s[d], step_size[i], rates)
        if stability(s[d, 0], step_size[i], 0.0)[0] == Status.DIVERGED:
            status[i] = Status.DIVERGED
        failed = status[i] == Status.DIVERGED or status[i] == Status.NOT_FINITE
        c, high, low = coordinates[row(coordinates, i, count)], zero, splat(zero, np.inf)
        weak = strong = zero
        for j in range(0, r, LANES):
            rate = Rate(
                load(zero, rates, (0, j)), load(zero, rates, (1, j)), load(zero, rates, (2, j))
            )
            value, place = powers_of(rate, splat(zero, steps[i]))[1], iota(zero) + j
            high, low = (
                maximum(abs(value), high),
                minimum(where(place > last, low, abs(value)), low),
            )
            weak, strong = where(place == last, value, weak), where(place == 0, value, strong)
            store_first(
                value * (np.nan if failed else 1.0) * load_first(zero, c, j, r - j), z, j, r - j
            )
        ratio = total(weak) / total(strong)
        conditions[i] = ratio if weak_strong else spread(largest(high), smallest(low))
