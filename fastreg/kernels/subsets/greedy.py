"""Orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad, 1993) and forward stepwise.

Both add the column of greatest correlation² · priority. In forward stepwise the priority is one
over the squared length of the column's part outside the span, which makes that the fall in rss.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.dense import total_weight
from ..linalg.arrays import SAFE_SQUARE
from ..linalg.magnitudes import peak
from ..simd import LANES, any_lane, load, maximum, store, where, zeros
from ..status import Status
from .gram_rows import correlate_vector
from .instances import Data, Outputs, Task, Units
from .pursuit import (
    Pursuit,
    correlate_residual,
    examine_vector,
    for_each_instance,
    nears_zero,
    record_fit,
    use_vectors,
)
from .span import add_multiple, exact_rss, extend, is_full, size_of
from .sweep_operator import STALE, best_column, gains_of, new_direction, record_sweep, sweep


class Rule(IntEnum):
    """Which column comes next."""

    ANGLE = 0  # the one that is most correlated with the residual
    PRODUCT = 1  # as scikit-learn: the one whose product with it is largest, in the caller's units
    GAIN = 2  # the one that lowers the rss most


class Steps(NamedTuple):
    """The arrays are blocks of a chunk."""

    rule: int
    sizes: Array
    order: Array  # sorts each row of sizes
    deviation: Array  # of y's errors; may be empty


@inline
def _set_priorities(pursuit: Pursuit, rule: int) -> None:
    norm, zero = pursuit.basis.design.norm, zeros(pursuit.start)
    longest = peak(norm) if rule == Rule.PRODUCT else 0.0
    outside, stale_below, _ = gains_of(pursuit)
    for j in range(0, len(norm), LANES):
        length, priority = load(zero, norm, j), zero + 1
        if longest:
            priority = maximum((length / longest) * (length / longest), SAFE_SQUARE)
        store(where(length > 0, priority, 0), pursuit.priority, j)
        if rule == Rule.GAIN:
            store(zero + 1, outside, j)
            store(zero + STALE, stale_below, j)


@inline
def _update_gains(X: Array, pursuit: Pursuit) -> None:
    """Take the last direction out of each column's correlation and length."""
    span, last, zero = pursuit.span, size_of(pursuit.span) - 1, zeros(pursuit.start)
    outside, stale_below, along = gains_of(pursuit)
    correlate_vector(X, pursuit.basis, span.directions[last], along)
    add_multiple(-span.shares[last], along, pursuit.correlation)
    stale = False
    for j in range(0, len(along), LANES):
        left = load(zero, outside, j) - load(zero, along, j) * load(zero, along, j)
        live = load(zero, pursuit.priority, j) > 0
        store(left, outside, j)
        store(where(live, 1 / maximum(left, SAFE_SQUARE), 0), pursuit.priority, j)
        stale |= any_lane(where(live, left, np.inf) < load(zero, stale_below, j))
    if stale or nears_zero(span):
        _measure_again(X, pursuit)


@helper
def _measure_again(X: Array, pursuit: Pursuit) -> None:
    outside, stale_below, _ = gains_of(pursuit)
    for j in range(len(outside)):
        if pursuit.priority[j] > 0 and outside[j] < stale_below[j]:
            outside[j] = pivot = examine_vector(X, pursuit, j)
            stale_below[j], pursuit.priority[j] = STALE * pivot, 1 / pivot if pivot else 0.0
    correlate_residual(X, pursuit)


@inline
def _helps(pursuit: Pursuit, correlation: float, pivot: float) -> bool:
    """Whether a column would lower the rss by more than rounding."""
    tally = pursuit.span.tally[0]
    return correlation**2 > tally.noise**2 * tally.squares * pivot > 0


@inline
def _step_on_vectors(X: Array, pursuit: Pursuit, rule: int, first: bool) -> bool:
    """Add a column, unless none helps. `first` says that the last step was a sweep."""
    if rule != Rule.GAIN:
        correlate_residual(X, pursuit)
    elif first:
        _measure_again(X, pursuit)
    else:
        _update_gains(X, pursuit)
    while True:
        column = best_column(pursuit)
        if column < 0:
            return False
        pursuit.priority[column] = 0.0
        pivot = examine_vector(X, pursuit, column)
        if _helps(pursuit, pursuit.correlation[column], pivot):
            extend(pursuit.span, column, pivot)
            return True


@inline
def _follow_path(
    X: Array, pursuit: Pursuit, units: Units, steps: Steps, out: Outputs, i: int, control: Array
) -> None:
    count, span = len(out.status), pursuit.span
    sizes, order = steps.sizes[row(steps.sizes, i, count)], steps.order[row(steps.order, i, count)]
    enough, going, met = 0.0, True, False
    if len(steps.deviation):
        deviation = steps.deviation[row(steps.deviation, i, count)]
        enough = total_weight(pursuit.basis.design) * (deviation / units.scale) ** 2
    _set_priorities(pursuit, steps.rule)
    column, first = best_column(pursuit), True
    for a in order:
        while going and size_of(span) < sizes[a]:
            may_stop = size_of(span) > 0 or steps.rule != Rule.PRODUCT  # scikit-learn takes one
            met = span.tally[0].rss <= max(enough if may_stop else 0.0, exact_rss(span))
            going = not (met or is_full(span) or interrupted(control))
            if going and pursuit.orthogonal[0]:
                going, first = _step_on_vectors(X, pursuit, steps.rule, first), False
            elif going and column >= 0:
                pivot = new_direction(X, pursuit, column)
                sound = _helps(pursuit, pursuit.correlation[column], pivot)
                if sound:
                    column = sweep(pursuit, column, pivot, steps.rule == Rule.GAIN)
                if not sound or nears_zero(span):
                    use_vectors(X, pursuit)
            else:
                going = False
        if pursuit.orthogonal[0]:
            record_fit(pursuit, units, out, (i, a))
        else:
            record_sweep(pursuit, units, out, (i, a))
        if len(steps.deviation) and not (going or met or out.status[i, a]):
            out.status[i, a] = Status.RULE_NOT_MET


_each = for_each_instance(_follow_path)


@kernel
def greedy_chunk(
    data: Data, steps: Steps, task: Task, out: Outputs, for_x: Array, work: Array, control: Array
) -> None:
    _each(data, steps, task, out, for_x, work, control)
