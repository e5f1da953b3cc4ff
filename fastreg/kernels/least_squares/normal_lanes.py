"""The normal equations of small problems, one instance in each vector lane.

A small factorisation is one long chain of dependent steps, so it pays to run a register's worth
of them at once. The method and its safeguards are those of `normal_equations`.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..design.lanes import LaneDesign, Staging, load_lane_design, take_lane_design, to_caller_lanes
from ..linalg.arrays import dot
from ..linalg.lane_algebra import (
    Layout,
    Upcoming,
    add_product,
    flipped,
    get,
    lane_factorise,
    lane_gram,
    lane_solve,
    layout_of,
    put,
    to_lanes,
)
from ..linalg.products import gram, matvec
from ..simd import (
    LANES,
    Vector,
    bits,
    lanes,
    largest,
    load,
    prefetch,
    store_first,
    total,
    where,
    zeros,
)
from ..simd.views import shaped
from ..simd.workspace import Arena, arena, buffer, stack, take
from ..status import PENDING, Status
from .normal_equations import HOPELESS, refinements, safe_square


class Systems(NamedTuple):
    """Each array is (size, LANES)."""

    design: LaneDesign
    system: Array  # the Gram matrix, and then its factors
    step: Array  # a right-hand side, and then its solution
    spare: Array
    l2: Array
    rounding: Array
    dual: Array
    residual: Array
    coef: Array


def lanes_workspace(n: int, p: int) -> Array:
    """Scratch for `solve_matrices`; with n = p, for `solve_systems`."""
    return buffer((n * p + 2 * min(n, p) ** 2 + 4 * n + 9 * p + 18) * LANES)


@inline
def _take_systems(scratch: Arena, n: int, p: int) -> Systems:
    order = min(n, p)
    return Systems(
        take_lane_design(scratch, n, p),
        take(scratch, (order * order, LANES)),
        take(scratch, (order, LANES)),
        take(scratch, (2 * order, LANES)),
        take(scratch, (1, LANES)),
        take(scratch, (1, LANES)),
        take(scratch, (order, LANES)),
        take(scratch, (n, LANES)),
        take(scratch, (p, LANES)),
    )


@kernel
def solve_matrices(
    X: Array,
    transposed: bool,
    y: Array,
    options: tuple[Array, bool, bool],
    l2: Array,
    rounding: Array,
    coef: Array,
    intercept: Array,
    status: Array,
    work: Array,
) -> bool:
    """As `normal_chunk`, in float64, where X and y have a row for every instance.

    The data and the fits are in the caller's units. `options` are the fields of `Staging`: a plain
    tuple takes microseconds less to pass.
    """
    (count, p), n = coef.shape, y.shape[1]
    group, flat = _take_systems(arena(work), n, p), shaped(X, (count, n * p))
    staging = Staging(*options)
    layout, design, safe = layout_of(n, p, transposed), group.design, safe_square(work)
    place, left = stack(1, np.intp), False
    for first in range(0, count, LANES):
        end, place[0] = min(first + LANES, count), 0
        upcoming = shaped(flat[end:], (min(LANES, count - end) * n * p,)), place
        _load_settings(l2, rounding, first, count, group)
        growth = load_lane_design(flat, y, staging, layout, first, design, upcoming)
        lane_gram(design.X, layout if n >= p else flipped(layout), group.system, upcoming)
        if staging.intercept and n < p:
            _add_constant(design.roots, group.system)
        for j in range(0, min(n, 64) * LANES, LANES):
            prefetch(y, (end, j))
            prefetch(staging.weights, (end, j))
        solved = _solve_refining(group, layout, growth, upcoming) & bits(growth > 0)
        sized = lanes_in_range(group.coef, safe, work)
        if solved & ~sized:
            solved &= sized | bits(_sum_of_sizes(design.y) == 0)
        level = to_caller_lanes(design, staging, group.coef, coef)
        store_first(level, intercept, first, end - first)
        solved &= bits(_sum_of_sizes(group.coef) + abs(level) < np.finfo(coef.dtype).max)
        left |= deliver(group.coef, solved, coef[first:end], status[first:end])
    return left


@helper
def _add_constant(roots: Array, system: Array) -> None:
    """As `operators.with_ones`, to the XXᵀ of wide, centred designs."""
    n, trace, weight = len(roots), zeros(roots), zeros(roots)
    for i in range(n):
        trace, weight = trace + get(system, i * n + i), weight + get(roots, i) * get(roots, i)
    for j in range(n):
        scaled = trace / (n * weight) * get(roots, j)
        for i in range(j, n):
            put(system, j * n + i, get(system, j * n + i) + scaled * get(roots, i))


@kernel
def solve_systems(
    X: Array,
    y: Array,
    l2: Array,
    rounding: Array,
    coef: Array,
    status: Array,
    work: Array,
) -> bool:
    """As `solve_matrices`, for a plain, tall X too large to transpose: its system enters a lane.

    Instances that need refining stay PENDING.
    """
    (count, p), n, scratch = coef.shape, y.shape[1], arena(work)
    group, safe, left = _take_systems(scratch, p, p), safe_square(coef), False
    systems, sides = take(scratch, (LANES, p, p), coef), take(scratch, (LANES, p), coef)
    for first in range(0, count, LANES):
        members = min(LANES, count - first)
        for lane in range(members):
            A, b = X[first + lane], y[first + lane]
            if p == 1:  # a tile would leave all lanes but one empty
                systems[lane, 0, 0], sides[lane, 0] = _two_dots(shaped(A, (n,)), b)
                continue
            for j in range(0, min(n, 256), LANES):
                prefetch(b, j)
            gram(A, systems[lane])
            matvec(A.T, b, sides[lane])
        _load_settings(l2, rounding, first, count, group)
        to_lanes(shaped(systems, (members, p * p)), group.system, None)
        to_lanes(sides[:members], group.step, None)
        penalty, roundings = get(group.l2, 0), get(group.rounding, 0)
        magnification = lane_factorise(group.system, penalty, safe, group.spare, None)
        lane_solve(group.system, group.step, None)
        solved = bits(refinements(magnification, p, n * p, penalty, roundings, coef) == 0)
        solved &= lanes_in_range(group.step, safe, coef)
        left |= deliver(group.step, solved, coef[first:], status[first : first + members])
    return left


@inline
def _two_dots(x: Array, y: Array) -> tuple[float, float]:
    squares = products = zero = zeros(x, 4)
    bulk = len(x) & -lanes(zero)
    for i in range(0, bulk, lanes(zero)):
        squares += load(zero, x, i) * load(zero, x, i)
        products += load(zero, x, i) * load(zero, y, i)
    return total(squares) + dot(x[bulk:], x[bulk:]), total(products) + dot(x[bulk:], y[bulk:])


@inline
def _load_settings(l2: Array, rounding: Array, first: int, count: int, group: Systems) -> None:
    if len(l2) == len(rounding) == 1 and first:
        return
    for lane in range(LANES):
        i = min(first + lane, count - 1)
        group.l2[0, lane], group.rounding[0, lane] = (
            l2[row(l2, i, count)],
            rounding[row(rounding, i, count)],
        )


@helper
def _solve_refining(group: Systems, layout: Layout, growth: Vector, upcoming: Upcoming) -> int:
    """Fill `group.coef`, and return the lanes whose system allows that, as bits."""
    (n, p), X, y = layout[:2], group.design.X, group.design.y
    step, dual, coef, l2 = group.step, group.dual, group.coef, get(group.l2, 0)
    magnification = lane_factorise(group.system, l2, safe_square(X), group.spare, upcoming)
    needed = refinements(magnification, min(n, p), n * p, l2, growth * get(group.rounding, 0), coef)
    solution = coef if n >= p else dual
    for j in range(p):
        put(coef, j, zeros(coef))
        put(solution, min(j, len(solution) - 1), zeros(coef))
    for done in range(1 + int(largest(where(needed < HOPELESS, needed, 0)))):
        left = y
        if done:
            left = group.residual
            for i in range(n):
                put(left, i, get(y, i))
            add_product(X, layout, coef, -1.0, left)
        for k in range(len(step)):
            put(step, k, -l2 * get(coef, k) if n >= p else get(left, k) - l2 * get(dual, k))
        if n >= p:
            add_product(X, flipped(layout), left, 1.0, step)
        lane_solve(group.system, step, upcoming)
        for k in range(len(step)):
            # A lane that is done stays as it is, whatever its neighbours need.
            put(step, k, where(needed >= done, get(step, k), 0))
            put(solution, k, get(solution, k) + get(step, k))
        if n < p:
            add_product(X, flipped(layout), step, 1.0, coef)
    return bits(needed < HOPELESS)


@inline
def _sum_of_sizes(values: Array) -> Vector:
    size = zeros(values)
    for i in range(len(values)):
        size += abs(get(values, i))
    return size


@inline
def lanes_in_range(solution: Array, safe: float, out: Array) -> int:
    """The lanes that have escaped underflow, and fit the dtype of `out`."""
    size = _sum_of_sizes(solution)
    return bits(size > safe**1.5) & bits(size < np.finfo(out.dtype).max)


@inline
def deliver(solution: Array, solved: int, coef: Array, status: Array) -> bool:
    """Hand over the lanes that are solved and awaited. Returns whether any is still awaited."""
    left = False
    for lane in range(len(status)):
        if status[lane] == PENDING and solved >> lane & 1:
            status[lane] = Status.CONVERGED
            for j in range(len(solution)):
                coef[lane, j] = solution[j, lane]
        left |= status[lane] == PENDING
    return left
