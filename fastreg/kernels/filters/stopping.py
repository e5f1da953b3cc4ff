"""Where to stop gradient descent, found from the spectrum without walking through the steps.

After k steps the share tᵏ of each coordinate c = Uᵀy is still unfitted, so every rule is a cheap
function of k. It is minimised over a geometric grid of steps, and then between the best point's
neighbours, with several values of k in the vector lanes.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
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
from ..simd.workspace import Arena, arena, buffer, take
from ..status import Status
from .descent import Rate, powers_of, rate_of, spread, stability
from .horizon import Path, safe_range, take_path, weakest

GCV, DISCREPANCY, HOLDOUT, GIVEN = range(4)
# Steps tried at once.
_WIDTH = 8
# Two points to each doubling, to beyond the largest int64.
_GRID = np.concatenate([np.arange(4.0), np.floor(2 ** np.arange(2, 64, 0.5))])
# After this many time constants, tᵏ is below rounding.
_SETTLED = 40.0


class Runs(NamedTuple):
    """Blocks of a chunk. Each spectrum is divided by its largest value."""

    s: Array
    step_size: Array
    coordinates: Array
    outside: Array  # the squared residual that no number of steps removes
    max_steps: float


class Rule(NamedTuple):
    """Blocks of a chunk, or their rows for one instance. Each rule reads only its own."""

    kind: int
    rows: Array
    allowance: Array  # GCV: the rows that least squares leaves free; discrepancy: the threshold
    curvature: Array  # hold-out: the error is fᵀ·curvature·f − 2·slope·f for fitted coordinates f
    slope: Array


class Safe(NamedTuple):
    """For each instance, the first step whose GCV is good, and the horizon."""

    first: Array
    last: Array


class Tables(NamedTuple):
    rates: Rate
    powers: Array  # tᵏ (r, _WIDTH) for each block of the grid, and last for `steps`
    steps: Array
    values: Array  # of the rule, at `steps`
    path: Path  # along the grid
    filled: Array  # one number: the blocks of the grid that have their powers


def stopping_workspace(r: int) -> Array:
    return buffer((len(_GRID) + _WIDTH + 4) * (r + LANES + 4))


@kernel
def stop_chunk(
    runs: Runs, rules: Rule, safe: Safe, steps: Array, status: Array, work: Array
) -> None:
    """Choose each instance's step within its `safe` range, which GCV itself sets."""
    count, r, scratch = len(steps), runs.s.shape[1], arena(work)
    tables = Tables(
        _take_rates(scratch, r),
        take(scratch, (len(_GRID) // _WIDTH + 1, r, _WIDTH)),
        take(scratch, _WIDTH),
        take(scratch, _WIDTH),
        take_path(scratch, len(_GRID)),
        take(scratch, 1, np.intp),
    )
    known, settled, rank = (-1, 0.0), 0.0, 0
    for i in range(count):
        d, at = row(runs.s, i, count), row(runs.outside, i, count)
        s, step_size, outside = runs.s[d], runs.step_size[i], runs.outside[at]
        if known != (d, step_size):
            known, tables.filled[0], rank = (d, step_size), 0, weakest(s) + (s[0] > 0)
            settled = _tabulate_rates(s[:rank], step_size, tables.rates)
        steps[i], status[i] = 0, stability(s[0], step_size, 0.0)[0]
        if not outside < np.inf:
            status[i] = Status.NOT_FINITE
        if status[i] != Status.CONVERGED:
            continue
        rule, c = rule_of(rules, i, count), runs.coordinates[at, :rank]
        last = min(settled, runs.max_steps)
        scanned = _scan(rule, c, outside, tables, last)
        if rule.kind == GCV:
            safe.first[i], safe.last[i] = _safe_steps(rule, c, tables, scanned, step_size)
        first, last = min(safe.first[i], runs.max_steps), min(last, safe.last[i])
        best = _refine(rule, c, outside, tables, tables.path.scores[:scanned], last)
        if rule.kind == HOLDOUT:  # a few rows cannot see all that there is to fit
            best = max(best, first)
        steps[i] = last if best < 0 else best
        if best < 0 or (rule.kind != DISCREPANCY and best == runs.max_steps < settled):
            status[i] = Status.RULE_NOT_MET


@inline
def rule_of(rules: Rule, i: int, count: int) -> Rule:
    return Rule(
        rules.kind,
        rules.rows[row(rules.rows, i, count)],
        rules.allowance[row(rules.allowance, i, count)],
        rules.curvature[row(rules.curvature, i, count)],
        rules.slope[row(rules.slope, i, count)],
    )


@helper
def _safe_steps(
    rule: Rule, c: Array, tables: Tables, scanned: int, step_size: float
) -> tuple[float, float]:
    """The first step whose GCV is good, and the last that is safe."""
    path, zero = tables.path, zeros(tables.steps)
    for at in range(0, scanned, LANES):
        free, squares = zero + rule.allowance, zero
        for j in range(len(c)):
            power = load(zero, tables.powers, (at // _WIDTH, j, at % _WIDTH))
            coef = c[j] * tables.rates.limit[j] * (1 - power)
            free, squares = free + power, squares + coef * coef
        store(step_size * load(zero, _GRID, at), path.times, at)
        store(free, path.free_rows, at)
        store(squares, path.squares, at)
    first, last = safe_range(path, scanned, len(c), rule.rows)
    return _GRID[first], _GRID[last] if last + 1 < scanned else np.inf


@inline
def _take_rates(scratch: Arena, r: int) -> Rate:
    return Rate(take(scratch, r + LANES), take(scratch, r + LANES), take(scratch, r + LANES))


@inline
def _tabulate_rates(s: Array, step_size: float, rates: Rate) -> float:
    """Returns the step after which nothing moves."""
    for j in range(0, len(s), LANES):
        rate = rate_of(load_first(zeros(s), s, j, len(s) - j), step_size, 0.0)
        store(rate.decay, rates.decay, j)
        store(rate.log, rates.log, j)
        store(rate.limit, rates.limit, j)
    slowest = min(abs(rates.log[0]), abs(rates.log[len(s) - 1])) if len(s) else np.inf
    return np.ceil(_SETTLED / slowest)


@helper
def _scan(rule: Rule, c: Array, outside: float, tables: Tables, last: float) -> int:
    """Evaluate the rule along the grid, which stops at `last`. Returns how many steps it took."""
    for block, start in enumerate(range(0, len(_GRID), _WIDTH)):
        for w in range(_WIDTH):
            tables.steps[w] = min(_GRID[start + w], last)
        powers = tables.powers[block, : len(c)]
        if block == tables.filled[0]:
            _tabulate_powers(tables, powers)
            tables.filled[0] += 1
        _evaluate(rule, c, outside, powers, tables.steps, tables.path.scores[start:])
        met = rule.kind == DISCREPANCY and tables.path.scores[start + _WIDTH - 1] < np.inf
        if met or tables.steps[-1] == last:
            return start + _WIDTH
    return len(_GRID)


@helper
def _refine(
    rule: Rule, c: Array, outside: float, tables: Tables, values: Array, last: float
) -> float:
    """The best step up to `last`, or −1, given the `values` along the grid."""
    best, least, low, high = -1.0, np.inf, 0.0, 0.0
    for at in range(len(values)):
        if values[at] < least:
            best, least = min(_GRID[at], last), values[at]
            low, high = _GRID[max(at - 1, 0)], min(_GRID[at + 1], last)
        if _GRID[at] >= last:
            break
    if rule.kind == DISCREPANCY:
        high = best
    steps, values, powers = tables.steps, tables.values, tables.powers[-1, : len(c)]
    # Until no untried step lies between low and high, or none that a float can tell apart.
    while high - low > max(1.0 + (low < best < high), 1e-14 * high):
        for w in range(_WIDTH):
            offset = np.floor((high - low) * (w + 1) / (_WIDTH + 1))
            steps[w] = min(low + max(w + 1.0, offset), high)
        _tabulate_powers(tables, powers)
        _evaluate(rule, c, outside, powers, steps, values)
        for w in range(_WIDTH):
            if values[w] < least:
                best, least = steps[w], values[w]
        for step in steps:
            low = step if low < step < best else low
            high = step if best < step < high else high
    return best


@helper
def _tabulate_powers(tables: Tables, powers: Array) -> None:
    zero = zeros(powers)
    for j in range(len(powers)):
        rate = Rate(splat(zero, tables.rates.decay[j]), splat(zero, tables.rates.log[j]), zero)
        for w in range(0, _WIDTH, LANES):
            store(powers_of(rate, load(zero, tables.steps, w))[0], powers, (j, w))


@helper
def _evaluate(
    rule: Rule, c: Array, outside: float, powers: Array, steps: Array, values: Array
) -> None:
    """The rule's value at each step: the lower the better, and infinite where it rules one out."""
    zero = zeros(powers)
    for w in range(0, _WIDTH, LANES):
        if rule.kind == HOLDOUT:
            store(_held_out_error(rule, c, powers, w), values, w)
            continue
        residual, freedom = zero + outside, zero + rule.allowance
        for j in range(len(c)):
            power = load(zero, powers, (j, w))
            residual += (c[j] * power) * (c[j] * power)
            freedom += power
        if rule.kind == GCV:
            # With under one degree of freedom left, the ratio tends to 0/0 and estimates nothing.
            value = where(freedom >= 1, residual / (freedom * freedom), np.inf)
        else:
            value = where(residual <= rule.allowance, load(zero, steps, w), np.inf)
        store(value, values, w)


@inline
def _held_out_error(rule: Rule, c: Array, powers: Array, w: int) -> Vector:
    """Up to a constant."""
    error = zero = zeros(powers)
    for j in range(len(powers)):
        fitted = c[j] * (1 - load(zero, powers, (j, w)))
        half = 0.5 * rule.curvature[j, j] * fitted - rule.slope[j]
        for i in range(j):
            half += rule.curvature[j, i] * (c[i] * (1 - load(zero, powers, (i, w))))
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
    rates = _take_rates(arena(work), r)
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
            decay, log = load(zero, rates.decay, j), load(zero, rates.log, j)
            value = powers_of(Rate(decay, log, load(zero, rates.limit, j)), splat(zero, steps[i]))[
                1
            ]
            place, size = iota(zero) + j, abs(value)
            high, low = maximum(size, high), minimum(where(place > last, low, size), low)
            weak, strong = where(place == last, value, weak), where(place == 0, value, strong)
            value *= np.nan if failed else 1.0
            store_first(value * load_first(zero, c, j, r - j), z, j, r - j)
        ratio = total(weak) / total(strong)
        conditions[i] = ratio if weak_strong else spread(largest(high), smallest(low))
