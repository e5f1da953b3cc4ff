"""LANES problems, one in each lane."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..design.lanes import gather
from ..linalg.lane_algebra import Upcoming, get, layout_of, put
from ..simd import LANES, Vector, where, zeros
from ..simd.views import following, shaped
from ..simd.workspace import Arena, take
from .columns import Own, Shared, take_own

#: A column whose spread is below this share of its mean may vary by rounding alone.
FAINT = 1e-4


class Problems(NamedTuple):
    """Blocks of a chunk, empty where an option is absent. X is flattened."""

    X: Array
    y: Array
    weights: Array
    offset: Array
    l2: Array
    support: Array
    contrasts: Array


class Options(NamedTuple):
    transposed: bool  # X is stored by columns
    intercept: bool
    standardize: bool


class LaneGroup(NamedTuple):
    """Each array is (size, LANES). There are q unknowns: p, and then any intercept."""

    columns: Own | Shared
    # By row:
    y: Array
    weights: Array
    offset: Array
    eta: Array
    fit: Array  # Xw
    slopes: Array  # times minus the weights
    curvatures: Array  # times the weights
    # By unknown:
    used: Array  # 1 or 0
    means: Array
    ridge: Array  # its share of l2
    w: Array
    step: Array
    hessian: Array  # (q·q), and then its factors
    spare: Array  # (2·q)


_take_columns = by_class(
    {Shared: lambda shared, *_: shared, object: lambda _, *sizes: take_own(*sizes)}
)


@inline
def take_group(memory: Arena, shared: Shared | None, n: int, p: int, q: int) -> LaneGroup:
    columns = _take_columns(shared, memory, n, p, q)
    rows, unknowns = take(memory, (7, n, LANES)), take(memory, (5, q, LANES))
    by_row = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    by_unknown = unknowns[0], unknowns[1], unknowns[2], unknowns[3], unknowns[4]
    hessian, spare = take(memory, (q * q, LANES)), take(memory, (2 * q, LANES))
    return LaneGroup(columns, *by_row, *by_unknown, hessian, spare)


@inline
def upcoming_designs(problems: Problems, first: int, count: int, place: Array) -> Upcoming:
    ahead, place[0] = following(problems.X[first : first + LANES]), 0
    return shaped(ahead, (len(ahead) * (len(problems.X) == count),)), place


@inline
def load_group(
    problems: Problems,
    options: Options,
    first: int,
    count: int,
    group: LaneGroup,
    upcoming: Upcoming,
) -> None:
    gather(problems.y, 0.0, first, count, group.y, upcoming)
    gather(problems.weights, 1.0, first, count, group.weights, upcoming)
    gather(problems.offset, 0.0, first, count, group.offset, upcoming)
    p = len(group.w) - options.intercept
    gather(problems.support, 1.0, first, count, group.used[:p], upcoming)
    if options.intercept:
        put(group.used, p, zeros(group.w) + 1)
    _load_columns(group.columns, group, problems, options, first, count, upcoming)


@inline
def _load_own(
    own: Own,
    group: LaneGroup,
    problems: Problems,
    options: Options,
    first: int,
    count: int,
    upcoming: Upcoming,
) -> None:
    p = len(group.w) - options.intercept
    plain = not (options.transposed or options.intercept or options.standardize)
    plain = plain and not (problems.weights.size or problems.support.size)
    gather(problems.X, 0.0, first, count, own.X if plain else own.given, upcoming)
    if plain:
        for j in range(p):
            put(group.means, j, zeros(group.w))
            put(group.ridge, j, zeros(group.w) + 1)
    elif first == 0 or max(len(problems.X), len(problems.weights), len(problems.support)) > 1:
        _prepare_columns(own, group, len(group.y), p, options)


@inline
def _load_shared(shared: Shared, group: LaneGroup, *_: object) -> None:
    for j in range(len(group.w)):
        put(group.means, j, zeros(group.w) + shared.means[j])
        put(group.ridge, j, zeros(group.w) + shared.ridge[j])


_load_columns = by_class({Own: _load_own, Shared: _load_shared})


@helper
def _prepare_columns(columns: Own, group: LaneGroup, n: int, p: int, options: Options) -> None:
    (_, _, down, across), q = layout_of(n, p, options.transposed), len(group.w)
    weight = zero = zeros(group.w)
    for i in range(n):
        weight += get(group.weights, i)
    for j in range(p):
        mean, squares, used = zero, zero, get(group.used, j)
        if options.intercept:
            for i in range(n):
                own = get(group.weights, i)
                mean += where(own * used > 0, own * get(columns.given, i * down + j * across), 0)
            mean /= weight
        for i in range(n):
            own = get(group.weights, i)
            value = where(own * used > 0, get(columns.given, i * down + j * across) - mean, 0)
            put(columns.X, i * q + j, value)
            squares += own * value * value
        variance = squares / weight
        # NaN leaves the instance to a solver that can judge such a column.
        put(group.means, j, where(variance < (FAINT * mean) * (FAINT * mean), np.nan, mean))
        put(group.ridge, j, variance if options.standardize else zero + 1)
    if options.intercept:
        for i in range(n):
            put(columns.X, i * q + p, where(get(group.weights, i) > 0, 1, zero))
        put(group.means, p, zero)
        put(group.ridge, p, zero)


@inline
def present(group: LaneGroup, values: Array, i: int) -> Vector:
    """Row i of y or of the offset, which may hold anything if the row is absent."""
    return where(get(group.weights, i) > 0, get(values, i), 0)
