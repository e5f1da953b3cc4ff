"""A block of instances that step together, and the step for one of its rows.

A row holds one instance, or else one instance in each lane with coefficient j in register j.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, inline
from ..linalg.row_sums import add_rows
from ..penalties.base import Column, Columns, Penalty
from ..simd import Vector, bits, differ, entry, lanes, load, load_first, splat, store, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, padded, take
from .step import proximal_step

#: Along the second axis of `Block.rates`: the step size, l2, and l1 without penalty factors.
STEP, L2, STRENGTH = range(3)
#: Along the second axis of `Block.columns`: the fields of a `Column`.
SCALED_L1, SQUARES, LOW, HIGH = range(4)
# Steps between looks at whether a block has come to rest.
REST_CHECK = 8


class Plan(NamedTuple):
    """What is the same for all instances."""

    n: int
    p: int
    per_design: int  # instances that share an X and its weights
    products: float  # products that a Gram matrix would serve
    quadratic: bool  # the loss is squared
    accelerate: bool
    backtrack: bool
    weighted: bool
    positive: bool
    bounded: bool  # by `positive`, by bounds, or by penalty factors, which may be infinite


class Block(NamedTuple):
    w: Array  # kept up only with acceleration; without, the point is the iterate
    points: Array  # (2, rows, width): step k reads points[k % 2] and writes the other
    origin: Array  # the gradient of squared loss at w = 0
    gradients: Array  # like `points`, where they are not summed from a Gram matrix on the way
    rates: Array  # (rows, 3, lanes)
    columns: Array  # (rows, 4, width)
    spare: Array  # for `Penalty.prox_jointly`
    shape: tuple[int, ...]  # of a row's coefficients: (p,) or (p, lanes)
    bounded: bool


class Sum(NamedTuple):
    """A row's gradient: `start` plus `weights`·`gram` over `support`."""

    start: Array
    gram: Array
    weights: Array
    support: Array


@inline
def take_block(memory: Arena, rows: int, shape: tuple[int, ...], plan: Plan, like: Array) -> Block:
    width = padded(plan.p * (1 if len(shape) == 1 else lanes(like)), like)
    arrays, columns = take(memory, (6, rows, width), like), take(memory, (rows, 4, width), like)
    rates, spare = take(memory, (rows, 3, lanes(like)), like), take(memory, shape[::-1])
    return Block(
        arrays[0], arrays[1:3], arrays[3], arrays[4:], rates, columns, spare, shape, plan.bounded
    )


@inline
def per_row(block: Block) -> int:
    """Instances in a row."""
    return 1 if len(block.shape) == 1 else lanes(block.w)


class Row(NamedTuple):
    """One row's part in one step."""

    point: Array
    following: Array
    rates: Array
    columns: Array
    bounded: bool


@inline
def row_at(block: Block, i: int, k: int) -> Row:
    before, after = np.uintp(k & 1), np.uintp(~k & 1)
    points = block.points[before, i], block.points[after, i]
    return Row(*points, block.rates[i], block.columns[i], block.bounded)


@inline
def column_at(like: Vector, row: Row, j: int, count: int) -> Column:
    """For the vector at j, of which `count` lanes lie within the row."""
    table, l1 = row.columns, splat(like, load(zeros(row.rates), row.rates, (STRENGTH, 0)))
    return Column(
        load_first(like, table, (SCALED_L1, j), count) if row.bounded else l1,
        load_first(like, table, (SQUARES, j), count),
        load_first(like, table, (LOW, j), count),
        load_first(like, table, (HIGH, j), count),
        row.bounded,
    )


@inline
def step_vector(like: Vector, j: int, gradient: Vector, penalty: Penalty, row: Row) -> bool:
    """The step for the vector at j. Returns whether its zeros moved."""
    one, point = zeros(row.rates), load(like, row.point, j)
    step, l2 = load(one, row.rates, (STEP, 0)), load(one, row.rates, (L2, 0))
    w = proximal_step(penalty, point, gradient, step, l2, column_at(like, row, j, lanes(like)))
    store(w, row.following, j)
    return differ(w != 0, point != 0)


@inline
def sum_and_step(like: Vector, j: int, terms: Sum, penalty: Penalty, row: Row) -> bool:
    """`step_vector`, with a gradient that is summed in registers."""
    gradient = add_rows(load(like, terms.start, j), terms.gram, terms.weights, terms.support, j)
    return step_vector(like, j, gradient, penalty, row)


@inline
def step_jointly(penalty: Penalty, block: Block, i: int, k: int) -> None:
    """What is left of step k for row i, if the penalty ties coefficients together."""
    table, shape = block.columns[i], block.shape
    columns = Columns(
        shaped(table[SCALED_L1], shape),
        shaped(table[SQUARES], shape),
        shaped(table[LOW], shape),
        shaped(table[HIGH], shape),
        block.bounded,
    )
    w, step = shaped(block.points[~k & 1, i], shape), entry(shaped(block.rates[i, STEP], shape), 0)
    penalty.prox_jointly(w, step, columns, block.spare)


@inline
def extrapolate(block: Block, i: int, k: int, repeat: float) -> None:
    """Keep the iterate that step k gave, and move its point on by a share of the last move."""
    zero = zeros(block.w)
    for j in range(0, block.w.shape[1], lanes(zero)):
        w, previous = load(zero, block.points, (~k & 1, i, j)), load(zero, block.w, (i, j))
        store(w, block.w, (i, j))
        store(w + repeat * (w - previous), block.points, (~k & 1, i, j))


@inline
def at_rest(block: Block, rows: int, k: int, accelerate: bool) -> bool:
    """Every few steps: whether the last one changed no bit, so that no later one can."""
    if (k + 1) % REST_CHECK:
        return False
    zero = zeros(block.w)
    for i in range(rows):
        for j in range(0, block.w.shape[1], lanes(zero)):
            point = load(zero, block.points, (0, i, j))
            if bits(point != load(zero, block.points, (1, i, j))):
                return False
            if accelerate and bits(point != load(zero, block.w, (i, j))):
                return False
    return True
