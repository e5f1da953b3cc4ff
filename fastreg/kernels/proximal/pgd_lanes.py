"""Proximal gradient descent on few columns, with an instance in each vector lane."""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..linalg.arrays import copy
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
from ..linalg.lipschitz import lane_bounds
from ..linalg.products import correlate
from ..simd import LANES, lanes, load, store, zeros
from ..simd.views import following, operand, oriented, shaped
from ..simd.workspace import Arena, arena, measuring_arena, stack, take, words_needed
from .pgd_blocks import Inputs, Outputs, Plan, Scratch, admit, clear, run_block, take_scratch

#: Up to this many columns, the Gram matrices of a block fit the first-level cache.
MOST_COLUMNS = 16
# Two rows, so that one's product runs while the other waits on its own result.
_ROWS = 2
# A larger X is not worth transposing into lanes: its Gram matrix goes there instead.
_MOST_ELEMENTS = 1024


class Group(NamedTuple):
    """LANES instances on their way into a block."""

    gram: Array  # (p·p, LANES), lower triangle
    offset: Array  # (p, LANES)
    squares: Array  # (2, p·p, LANES)
    bounds: Array
    X: Array  # (n·p, LANES)
    y: Array  # (n, LANES)
    staged: Array  # (LANES, p·p + p): each instance's Gram matrix and Xᵀy


@inline
def _take_all(memory: Arena, plan: Plan, like: Array) -> tuple[Scratch, Array, Group]:
    p, n = plan.p, plan.n * (plan.n * plan.p <= _MOST_ELEMENTS)
    system = take(memory, (p * p + p, LANES))
    group = Group(
        system[: p * p],
        system[p * p :],
        take(memory, (2, p * p, LANES)),
        take(memory, LANES),
        take(memory, (n * p, LANES)),
        take(memory, (n, LANES)),
        take(memory, (LANES, p * p + p), like),
    )
    grams = take(memory, (_ROWS, p, p * lanes(like)), like)
    return take_scratch(memory, plan, _ROWS, lanes(like), like), grams, group


@kernel
def lanes_words(plan: Plan, like: Array) -> int:
    memory = measuring_arena()
    _take_all(memory, plan, like)
    return words_needed(memory)


@kernel
def lanes_chunk(
    stored: Array,
    by_columns: bool,
    inputs: Inputs,
    plan: Plan,
    out: Outputs,
    work: Array,
    control: Array,
) -> None:
    """`stored` is a C-ordered stack of each X or, with `by_columns`, of its transpose."""
    scratch, grams, group = _take_all(arena(work), plan, out.iterates)
    count, p, stride, place = len(out.status), plan.p, lanes(grams), stack(1, np.intp)
    scratch.tight[0] = np.nan
    for first in range(0, count, _ROWS * stride):
        members = range(first, min(first + _ROWS * stride, count))
        clear(scratch)
        for start in range(first, members.stop, LANES):
            end, place[0] = min(start + LANES, count), 0
            upcoming = following(stored[start:end]), place
            _load_group(stored, by_columns, inputs.y, range(start, end), count, group, upcoming)
            lane_bounds(group.gram, p, group.squares, group.bounds, grams.itemsize)
            at, lane = divmod(start - first, stride)
            poison = zeros(group.gram)
            for j in range(p):
                store(-get(group.offset, j), scratch.block.offset, (at, j * stride + lane))
                poison += 0 * get(group.offset, j)
                for i in range(p):
                    entry = get(group.gram, min(i, j) * p + max(i, j))
                    store(entry, grams, (at, j, i * stride + lane))
            store(poison + load(poison, group.bounds, 0), group.bounds, 0)
            for i in range(start, end):
                own, bound = (
                    oriented(stored[row(stored, i, count)], by_columns),
                    group.bounds[i - start],
                )
                admit(own, bound, inputs, plan, out, i, scratch, i - first, stride)
        ahead = following(stored[first : members.stop])
        run_block(scratch, None, grams, plan, inputs, out, members, control, ahead)


@inline
def _load_group(
    X: Array,
    by_columns: bool,
    y: Array,
    members: range,
    count: int,
    group: Group,
    upcoming: Upcoming,
) -> None:
    n, p, first, end = y.shape[1], len(group.offset), members.start, members.stop
    layout = layout_of(n, p, by_columns)
    if len(group.X) and len(X) == len(y) == count:
        to_lanes(shaped(X[first:end], (end - first, n * p)), group.X, upcoming)
        to_lanes(y[first:end], group.y, upcoming)
        lane_gram(group.X, layout, group.gram, upcoming)
        for j in range(p):
            put(group.offset, j, zeros(group.gram))
        add_product(group.X, flipped(layout), group.y, 1.0, group.offset)
        return
    for lane, i in enumerate(members):
        own = oriented(X[row(X, i, count)], by_columns)
        staged = shaped(group.staged[lane], (p + 1, p))
        if i and row(X, i, count) == row(X, i - 1, count):
            copy(group.staged[(lane - 1) % LANES, : p * p], group.staged[lane])
        else:
            gram_in_any_order(own, staged[:p])
        correlate(own, operand(y[row(y, i, count)][None]), staged[p:])
    to_lanes(group.staged[: end - first], shaped(group.gram, (p * p + p, LANES)), upcoming)
