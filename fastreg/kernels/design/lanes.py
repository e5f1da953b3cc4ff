"""Weights, centring and scaling as in `dense`, with one instance in each vector lane.

Absent rows keep their places, as zeros.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import SAFE_SQUARE
from ..linalg.lane_algebra import (
    Layout,
    Places,
    Upcoming,
    fetch,
    four,
    get,
    get_four,
    layout_of,
    put,
    put_four,
    to_lanes,
)
from ..simd import LANES, Vector, any_lane, load, maximum, minimum, sqrt, store, where, zeros
from ..simd.registers import joined, parted
from ..simd.workspace import Arena, stack, take


class Staging(NamedTuple):
    weights: Array  # a block of a chunk, with empty rows for ones
    intercept: bool
    standardize: bool


class LaneDesign(NamedTuple):
    """Each array is (size, LANES)."""

    X: Array
    y: Array
    weights: Array
    roots: Array  # of the weights
    means: Array  # of each column, and last of y
    factors: Array  # what each column was multiplied by, if `standardize`; and one spare row


@inline
def take_lane_design(memory: Arena, n: int, p: int) -> LaneDesign:
    X, rows = take(memory, (n * p, LANES)), take(memory, (3, n, LANES))
    columns = take(memory, (2, p + 1, LANES))
    return LaneDesign(X, rows[0], rows[1], rows[2], columns[0], columns[1])


@helper
def gather(
    block: Array, absent: float, first: int, count: int, out: Array, upcoming: Upcoming
) -> None:
    """Put a block's rows for the instances from `first` into lanes. One for all stays there."""
    if block.size and len(block) == count:
        to_lanes(block[first : first + LANES], out, upcoming)
    elif first and (len(block) == 1 or not block.size):
        return
    elif not block.size:
        for j in range(len(out)):
            put(out, j, zeros(out) + absent)
    else:
        for lane in range(LANES):
            own = block[row(block, min(first + lane, count - 1), count)]
            for j in range(len(own)):
                out[j, lane] = own[j]


@inline
def load_lane_design(
    X: Array,
    y: Array,
    staging: Staging,
    layout: Layout,
    first: int,
    design: LaneDesign,
    upcoming: Upcoming,
) -> Vector:
    """Make plain problems of the instances from `first`. X, flattened, and y have a row for each.

    Returns how far centring has enlarged the columns' relative errors, or NaN in a lane that needs
    the care of `dense`.
    """
    to_lanes(X[first : first + LANES], design.X, upcoming)
    to_lanes(y[first : first + LANES], design.y, upcoming)
    if not (staging.weights.size or staging.intercept or staging.standardize):
        return zeros(design.y) + 1
    gather(staging.weights, 1.0, first, len(y), design.weights, upcoming)
    return _stage(design, staging, layout, upcoming)


@helper
def _stage(design: LaneDesign, staging: Staging, layout: Layout, upcoming: Upcoming) -> Vector:
    (n, p, _, _), zero = layout, zeros(design.y)
    weight = _weigh_rows(design, layout) if staging.weights.size else _unit_rows(design, layout)
    growth, doubt = zero, 0 * (weight + 1 / weight)
    for values, shape, j in (design.X, layout, 0 * p), (design.y, layout_of(n, 1, False), p):
        _centre(values, shape, design, weight, staging.intercept, j, upcoming)
    for j in range(p):
        mean, squares = get(design.means, j), get(design.factors, j)
        growth = maximum(where(squares > 0, mean * mean / squares, 0), growth)
        if staging.standardize:
            put(design.factors, j, where(squares > SAFE_SQUARE, sqrt(weight / squares), 1))
            doubt += 0 * squares
            if any_lane(squares <= SAFE_SQUARE):  # empty, or too small to square
                for i in range(n):
                    value = get(design.X, i * layout[2] + j * layout[3])
                    doubt += where(squares > SAFE_SQUARE, 0, where(value == 0, zero, np.nan))
    if staging.standardize:
        _scale_columns(design.X, layout, design.factors)
    return 1 + sqrt(growth * weight) + doubt


@inline
def _unit_rows(design: LaneDesign, layout: Layout) -> Vector:
    """As `_weigh_rows`, for weights of 1."""
    n, p, _, across = layout
    for i in range(n):
        put(design.roots, i, zeros(design.y) + 1)
    for j in range(p):
        put(design.means, j, get(design.X, j * across))
    put(design.means, p, get(design.y, 0))
    return zeros(design.y) + n


@inline
def _weigh_rows(design: LaneDesign, layout: Layout) -> Vector:
    """Take the roots, clear absent rows and leave the heaviest in `means`. Returns the total."""
    (n, p, down, across), X, rows = layout, design.X, stack(LANES, np.float64)
    total = heaviest = most = zeros(X)
    least = total + 1
    for i in range(n):
        weight = get(design.weights, i)
        put(design.roots, i, sqrt(weight))
        total, heaviest = total + weight, where(weight > most, i, heaviest)
        most, least = maximum(weight, most), minimum(weight, least)
    store(heaviest, rows, 0)
    for lane in range(LANES):
        i = int(rows[lane])
        for j in range(p):
            design.means[j, lane] = X[np.uintp(i * down + j * across), lane]
        design.means[p, lane] = design.y[i, lane]
    if any_lane(least == 0):
        for i in range(n):
            present = get(design.weights, i) > 0
            put(design.y, i, where(present, get(design.y, i), 0))
            for j in range(p):
                put(X, i * down + j * across, where(present, get(X, i * down + j * across), 0))
    return total


@inline
def _get_wide(array: Array, start: int, at: Places, step: int) -> Vector:
    return joined(get_four(array, start, at, step))


@inline
def _put_wide(array: Array, start: int, at: Places, step: int, wide: Vector) -> None:
    put_four(array, start, (at[0] * step, at[1] * step, at[2] * step, at[3] * step), parted(wide))


@inline
def _centre(
    values: Array,
    layout: Layout,
    design: LaneDesign,
    weight: Vector,
    intercept: bool,
    column: int,
    upcoming: Upcoming,
) -> None:
    """Centre and weigh four at a time, from this `column` on, and leave their squares in `factors`.

    `means` holds a row at first. Summing the differences from it makes a constant column exactly 0.
    """
    (n, p, down, across), means, squares = layout, design.means[column:], design.factors[column:]
    for first in range(0, p, 4):
        j = four(first, p)
        mean = shift = sums = zeros(values, 4)
        if intercept:
            mean = _get_wide(means, 0, j, 1)
            for i in range(n):
                shift += get(design.weights, i) * (_get_wide(values, i * down, j, across) - mean)
            mean += shift * (1 / weight)
        for i in range(n):
            fetch(upcoming, 1)
            centred = get(design.roots, i) * (_get_wide(values, i * down, j, across) - mean)
            _put_wide(values, i * down, j, across, centred)
            sums += centred * centred
        _put_wide(means, 0, j, 1, mean)
        _put_wide(squares, 0, j, 1, sums)


@inline
def _scale_columns(X: Array, layout: Layout, factors: Array) -> None:
    n, p, down, across = layout
    for first in range(0, p, 4):
        j = four(first, p)
        scale = _get_wide(factors, 0, j, 1)
        for i in range(n):
            _put_wide(X, i * down, j, across, scale * _get_wide(X, i * down, j, across))


@inline
def to_caller_lanes(design: LaneDesign, staging: Staging, w: Array, like: Array) -> Vector:
    """Bring w to the caller's units, and return its intercept. `like` has the result's dtype."""
    if staging.standardize:
        for j in range(len(w)):
            put(w, j, get(w, j) * get(design.factors, j))
    return lane_intercept(design.means, w, like) if staging.intercept else zeros(w)


@inline
def lane_intercept(means: Array, w: Array, like: Array) -> Vector:
    """From the coefficients as they will be stored, so that it makes up for their rounding."""
    intercept, stored = get(means, len(w)), stack(LANES, like)
    for j in range(len(w)):
        store(get(w, j), stored, 0)
        intercept -= get(means, j) * load(intercept, stored, 0)
    return intercept
