"""The group lasso for a register's worth of instances, by proximal gradient steps.

It works on v = w·l2_root, in which the penalty is the caller's own and so has its proximal step.
Step lengths are Barzilai and Borwein's (1988): they promise nothing, but take two thirds as many
steps as FISTA. Each lane stops by itself, so that no instance changes another.
"""

from typing import NamedTuple

import numpy as np

from ...compiler.jit import Array, helper, inline
from ...linalg.arrays import fill
from ...linalg.lane_algebra import Upcoming, fetch, get, put
from ...linalg.products import matmul
from ...linalg.row_sums import combine
from ...penalties import Group
from ...penalties.base import Column, Columns
from ...proximal.step import proximal_step
from ...simd import (
    LANES,
    bits,
    load_at,
    load_down,
    maximum,
    minimum,
    sqrt,
    store,
    where,
    zeros,
)
from ...simd.views import shaped
from ...simd.workspace import arena, take
from ..gap import Sums
from ..problem import Settings, pull
from .optimality import Precision, judge
from .state import MOST_MOVES, Problems, State

# In units of the step that would suit orthogonal columns.
_FIRST_LENGTH = 0.5
_LINES_A_STEP = 16


class Scaled(NamedTuple):
    """Arrays of (p, LANES), but for the first two."""

    gram: Array  # (p, p·LANES); or its start as (p, p), if all lanes share a design
    columns: Array  # 0, 1, 2, ...
    unit: Array  # w for a v of 1, or 0 for a column that is empty
    target: Array  # Xᵀy
    step: Array
    curvature: Array  # 1 / step
    threshold: Array  # step·l1
    gradient: Array  # of the loss, at v
    trial: Array
    fit: Array


@helper
def minimise_groups(
    penalty: Group,
    state: State,
    awaited: int,
    settings: Settings,
    precision: Precision,
    upcoming: Upcoming,
) -> tuple[int, int]:
    """As `cohort._minimise_lasso`, with a slot for each column."""
    problems, supports, inverse, standing = state
    p, memory = problems.gram.shape[1], arena(shaped(inverse.vectors, (inverse.vectors.size,)))
    rows, gram, columns = (
        take(memory, (8, p | 1, LANES)),
        take(memory, (p, p * LANES)),
        take(memory, p, np.uint32),
    )
    scaled = Scaled(
        gram, columns, rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]
    )
    _scale(penalty, problems, scaled)
    zero, l1, l2, v = zeros(gram), get(problems.l1, 0), get(problems.l2, 0), supports.w
    thresholds = Columns(scaled.threshold, scaled.unit, scaled.unit, scaled.unit, False)
    column = Column(l1, zero + 1, zero + settings.low, zero + np.inf, settings.low == 0)
    length, moves, live = zero + _FIRST_LENGTH, zero, zero + 1
    for j in range(p):
        put(v, j, zero)
        put(scaled.gradient, j, zero - get(scaled.target, j))
    for _ in range(MOST_MOVES):
        fetch(upcoming, _LINES_A_STEP)
        for j in range(p):
            step = length * get(scaled.step, j)
            put(
                scaled.trial,
                j,
                proximal_step(penalty, get(v, j), get(scaled.gradient, j), step, l2, column),
            )
        penalty.prox_jointly(scaled.trial, length, thresholds, scaled.fit)
        _multiply(problems, scaled, scaled.trial)
        distance = curvature = squares = zero
        inverse_length = 1 / length
        for j in range(p):
            change, gradient = (
                get(scaled.trial, j) - get(v, j),
                get(scaled.fit, j) - get(scaled.target, j),
            )
            assumed, actual = (
                change * get(scaled.curvature, j),
                gradient - get(scaled.gradient, j) + l2 * change,
            )
            breach = assumed * inverse_length - actual
            distance, curvature = distance + change * assumed, curvature + change * actual
            squares += breach * breach
            put(scaled.gradient, j, gradient)
            put(v, j, where(live > 0, get(scaled.trial, j), get(v, j)))
        moves, live = moves + live, where(sqrt(squares) > settings.tol * l1, live, 0)
        length = where(curvature > 0, live * distance / curvature, live) + (1 - live)
        if not awaited & bits(live > 0):
            break
    put(standing.moves, 0, moves)
    return awaited & bits(live == 0) & _certify(penalty, state, scaled, settings, precision), p


@inline
def _scale(penalty: Group, problems: Problems, scaled: Scaled) -> None:
    """Each group's step is that of its longest column."""
    zero, p, design = zeros(scaled.gram), len(scaled.gram), problems.design
    for j in range(p):
        root = load_at(zero, problems.l2_root[:, j], design)
        put(scaled.unit, j, where(root > 0, 1 / root, 0))
        put(
            scaled.target, j, where(root > 0, load_down(zero, problems.correlation, 0, j) / root, 0)
        )
        scaled.columns[j] = j
    shared = shaped(scaled.gram, (p, p))
    for i in range(p):
        if len(problems.gram) == 1:
            for j in range(p):
                shared[i, j] = problems.gram[0, i, j] * scaled.unit[i, 0] * scaled.unit[j, 0]
            continue
        for j in range(i + 1):
            entry = (
                load_at(zero, problems.gram[:, i, j], design)
                * get(scaled.unit, i)
                * get(scaled.unit, j)
            )
            store(entry, scaled.gram, (i, j * LANES))
            store(entry, scaled.gram, (j, i * LANES))
    for group in range(len(penalty.starts) - 1):
        members, most = penalty.members[penalty.starts[group] : penalty.starts[group + 1]], zero
        for j in members:
            most = maximum(get(scaled.unit, j) * get(scaled.unit, j), most)
        curvature = where(most > 0, most + get(problems.l2, 0), 1)
        for j in members:
            put(scaled.curvature, j, curvature)
            put(scaled.step, j, 1 / curvature)
            put(scaled.threshold, j, get(problems.l1, 0) / curvature)


@helper
def _multiply(problems: Problems, scaled: Scaled, v: Array) -> None:
    p = len(scaled.gram)
    if len(problems.gram) == 1:
        matmul(shaped(scaled.gram, (p, p)), v[:p], scaled.fit[:p])
    else:
        combine(scaled.gram, v, scaled.columns, shaped(scaled.fit, (p * LANES,)))


@inline
def _certify(
    penalty: Group, state: State, scaled: Scaled, settings: Settings, precision: Precision
) -> int:
    """Turn v into w, and record each lane's gap. Returns the optimal lanes, as bits."""
    problems, supports, _, standing = state
    l1, l2, squares = get(problems.l1, 0), get(problems.l2, 0), get(problems.squares, 0)
    zero = length = term = ridge = fit = explained = worst = zeros(scaled.gram)
    _multiply(problems, scaled, supports.w)
    for j in range(len(scaled.gram)):
        length += abs(get(supports.w, j) * get(scaled.unit, j))
    slack, own = precision.noise * (sqrt(squares) + length), penalty.l1_share * l1
    for group in range(len(penalty.starts) - 1):
        members = penalty.members[penalty.starts[group] : penalty.starts[group + 1]]
        norm = needed = zero
        for j in members:
            v, unit, correlation = (
                get(supports.w, j),
                get(scaled.unit, j),
                get(scaled.target, j) - get(scaled.fit, j),
            )
            downhill = correlation - l2 * v
            excess = maximum(pull(downhill, settings.low) + slack * unit - own, 0)
            norm, needed = norm + v * v, needed + excess * excess
            term, ridge, fit = term + own * abs(v), ridge + l2 * v * v, fit + downhill * v
            explained += v * (correlation + get(scaled.target, j))
            put(supports.w, j, v * unit)
            fill(supports.column[j], j)
        weight = (l1 - own) * np.sqrt(len(members))
        term, worst = term + weight * sqrt(norm), maximum(worst, sqrt(needed) / weight)
    # The residual times this is feasible, rounding included.
    scale = minimum(1, 1 / worst)
    dual = scale * fit - 0.5 * (1 - scale) * (1 - scale) * squares
    sums = Sums(length, term, ridge, dual, zero)
    gap, objective = judge(sums, squares, explained, slack, zero + np.inf, settings.tol, precision)
    put(standing.gap, 0, gap)
    put(standing.objective, 0, objective)
    return bits(gap < np.inf)
