"""A chunk of problems with few columns, whose blocks have an instance in each vector lane."""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..linalg.arrays import copy, fill
from ..linalg.column_gram import gram_in_any_order
from ..linalg.lane_algebra import (
    Upcoming,
    add_product,
    flipped,
    get,
    lane_gram,
    layout_of,
    put,
    to_lanes,
)
from ..linalg.lipschitz import LOOSE, TIGHT, lane_bounds
from ..linalg.products import correlate
from ..losses import Loss
from ..penalties import Penalty
from ..simd import LANES, lanes, load, store, zeros
from ..simd.views import following, operand, oriented, shaped
from ..simd.workspace import Arena, arena, measuring_arena, stack, take, words_needed
from .block import SQUARES, Block, Plan
from .instances import (
    Inputs,
    Outputs,
    Seat,
    admit,
    clear,
    clear_padding,
    is_close_call,
    observe,
    scale_by_roots,
    weigh_residual,
)
from .lane_steps import INTERLEAVED, LaneDesigns
from .recording import Scratch, run_block, take_scratch

# A larger X is not worth transposing into lanes: its Gram matrix goes there instead.
_MOST_ELEMENTS = 1024


class Arrivals(NamedTuple):
    """LANES instances on their way into a block."""

    gram: Array  # (p·p, LANES), lower triangle
    origin: Array  # (p, LANES), directly after `gram`
    powers: Array  # (2, p·p, LANES), for the bounds
    bounds: Array
    X: Array  # (n·p, LANES)
    y: Array  # (n, LANES)
    staged: Array  # (LANES, p·p + p): each instance's Gram matrix and origin
    weighted: Array  # one X
    residual: Array


@inline
def _take_all(memory: Arena, plan: Plan, like: Array) -> tuple[Scratch, LaneDesigns, Arrivals]:
    n, p, side = plan.n, plan.p, lanes(like)
    system, transposed = take(memory, (p * p + p, LANES)), n * (n * p <= _MOST_ELEMENTS)
    arrivals = Arrivals(
        system[: p * p],
        system[p * p :],
        take(memory, (2, p * p, LANES)),
        take(memory, LANES),
        take(memory, (transposed * p, LANES)),
        take(memory, (transposed, LANES)),
        take(memory, (LANES, p * p + p), like),
        take(memory, (n * plan.weighted, p), like),
        take(memory, (1, n), like),
    )
    # With a Gram matrix, one row's product runs while another's waits on its own result.
    # Lines of X have an odd number of registers, so that they do not evict each other.
    rows, length = (1 + (p <= INTERLEAVED), p) if plan.quadratic else (1, n | 1)
    matrices, every = take(memory, (rows, p, length * side), like), take(memory, p, np.uint32)
    designs = LaneDesigns(matrices, every, following(matrices))
    return take_scratch(memory, plan, rows, (p, side), like), designs, arrivals


@kernel
def lanes_words(plan: Plan, like: Array) -> int:
    memory = measuring_arena()
    _take_all(memory, plan, like)
    return words_needed(memory)


@kernel
def pgd_in_lanes(
    loss: Loss,
    penalty: Penalty,
    stored: Array,
    by_columns: bool,
    inputs: Inputs,
    plan: Plan,
    out: Outputs,
    work: Array,
    control: Array,
) -> None:
    """`stored` is a C-ordered stack of each X or, with `by_columns`, of its transpose."""
    scratch, (matrices, every, _), arrivals = _take_all(arena(work), plan, out.iterates)
    count, block, side, place = len(out.status), scratch.block, lanes(matrices), stack(1, np.intp)
    clear_padding(block, scratch.observed)
    fill(shaped(matrices, (matrices.size,)), 0)
    for j in range(len(every)):
        every[j] = j
    for first in range(0, count, len(matrices) * side):
        members = range(first, min(first + len(matrices) * side, count))
        clear(block)
        for start in range(first, members.stop, LANES):
            group, place[0] = range(start, min(start + LANES, count)), 0
            upcoming = following(stored[start : group.stop]), place
            _load_grams(stored, by_columns, inputs, group, count, arrivals, upcoming)
            _bound_grams(loss.max_curvature(), inputs, plan, group, count, arrivals)
            at, lane = divmod(start - first, side)
            _seat_grams(arrivals, plan, block, matrices[at], at, lane)
            for k, i in enumerate(group):
                seat = Seat(i, count, at, lane + k)
                if not plan.quadratic:
                    X = oriented(stored[row(stored, i, count)], by_columns)
                    _seat_x(X, inputs, seat, arrivals.weighted, matrices[at])
                curvature = observe(loss, inputs, plan, seat, side, scratch.observed)
                admit(arrivals.bounds[k], curvature, inputs, plan, seat, block, out)
        designs = LaneDesigns(matrices, every, following(stored[first : members.stop]))
        run_block(loss, penalty, designs, scratch, plan, inputs, out, members, control)


@inline
def _load_grams(
    X: Array,
    by_columns: bool,
    inputs: Inputs,
    group: range,
    count: int,
    arrivals: Arrivals,
    upcoming: Upcoming,
) -> None:
    """Fill in `gram` and `origin`."""
    (y, weights), p, first, end = inputs[:2], len(arrivals.origin), group.start, group.stop
    n, weighted = y.shape[1], len(arrivals.weighted) > 0
    if len(arrivals.X) and len(X) == len(y) == count and not (weighted or inputs.offset.size):
        layout = layout_of(n, p, by_columns)
        to_lanes(shaped(X[first:end], (end - first, n * p)), arrivals.X, upcoming)
        to_lanes(y[first:end], arrivals.y, upcoming)
        lane_gram(arrivals.X, layout, arrivals.gram, upcoming)
        for j in range(p):
            put(arrivals.origin, j, zeros(arrivals.gram))
        add_product(arrivals.X, flipped(layout), arrivals.y, -1.0, arrivals.origin)
        return
    run = count // max(len(X), len(weights))
    for lane, i in enumerate(group):
        given, staged = oriented(X[row(X, i, count)], by_columns), arrivals.staged[lane]
        own = operand(arrivals.weighted) if weighted else given
        if i % run:
            copy(arrivals.staged[(lane - 1) % LANES, : p * p], staged)
        else:
            if weighted:
                scale_by_roots(given, weights[row(weights, i, count)], arrivals.weighted)
            gram_in_any_order(own, shaped(staged, (p, p)))
        weigh_residual(inputs, i, count, arrivals.residual[0])
        correlate(own, operand(arrivals.residual), shaped(staged[p * p :], (1, p)))
    to_lanes(arrivals.staged[: end - first], shaped(arrivals.gram, (p * p + p, LANES)), upcoming)


@inline
def _bound_grams(
    curvature: float, inputs: Inputs, plan: Plan, group: range, count: int, arrivals: Arrivals
) -> None:
    """Fill in `bounds`, with NaN where y is not finite."""
    for slack in LOOSE, TIGHT:
        itemsize, settled = arrivals.staged.itemsize, True
        lane_bounds(arrivals.gram, plan.p, slack, arrivals.powers, arrivals.bounds, itemsize)
        for k, i in enumerate(group):
            settled &= not is_close_call(arrivals.bounds[k] * curvature, inputs, plan, i, count)
        if settled:
            break
    bounds = load(zeros(arrivals.bounds), arrivals.bounds, 0)
    for j in range(plan.p):
        bounds += 0 * get(arrivals.origin, j)
    store(bounds, arrivals.bounds, 0)


@inline
def _seat_grams(
    arrivals: Arrivals, plan: Plan, block: Block, gram: Array, at: int, lane: int
) -> None:
    p, side = plan.p, lanes(gram)
    for j in range(p):
        store(get(arrivals.origin, j), block.origin, (at, j * side + lane))
        store(get(arrivals.gram, j * p + j), block.columns, (at, SQUARES, j * side + lane))
        if plan.quadratic:
            for i in range(p):
                store(get(arrivals.gram, min(i, j) * p + max(i, j)), gram, (j, i * side + lane))


@inline
def _seat_x(X: Array, inputs: Inputs, seat: Seat, weighted: Array, out: Array) -> None:
    if len(weighted):
        scale_by_roots(X, inputs.weights[row(inputs.weights, seat.i, seat.of)], weighted)
        X = operand(weighted)
    for j in range(X.shape[1]):
        for i in range(len(X)):
            out[j, np.uintp(i * lanes(out) + seat.lane)] = X[i, j]
