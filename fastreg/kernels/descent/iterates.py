"""ISTA and FISTA steps for a block of least-squares problems.

A block has one of two layouts, which differ only in their product. *In rows*, each row is one
instance, all share X, and zeros are skipped. *In lanes*, for few columns, each row holds a
register's worth of instances, each with its own Gram matrix, coefficient j in register j.
"""

from typing import NamedTuple

import numpy as np

from ..base.jit import Array, helper, inline
from ..base.simd import Vector, bits, differ, lanes, load, prefetch, store, zeros
from ..base.workspace import Arena, shaped, take
from ..linalg.products import add_rows, by_strips, find_support
from .gradients import Curvature, Supports, dense_products
from .prox import momentum, shrink

#: Along the second axis of `Block.rates`: 1 − step·l2, the step size, and step·l1.
KEEP, STEP, THRESHOLD = range(3)


class Block(NamedTuple):
    w: Array  # kept up only with acceleration; without, the point is the iterate
    points: Array  # (2, rows, width): step k reads points[k % 2] and writes the other
    offset: Array  # −Xᵀy
    gradient: Array  # of rows whose product is dense
    rates: Array  # (rows, 3, lanes)


class Row(NamedTuple):
    """One row's part in one step. Its gradient is `start` plus `weights`·`gram` over `support`."""

    start: Array
    gram: Array
    weights: Array
    support: Array
    point: Array
    following: Array
    w: Array
    rates: Array


@inline
def take_block(scratch: Arena, rows: int, width: int, like: Array) -> Block:
    arrays = take(scratch, (5, rows, width), like)
    return Block(
        arrays[0], arrays[1:3], arrays[3], arrays[4], take(scratch, (rows, 3, lanes(like)), like)
    )


@inline
def _step_strip(like: Vector, j: int, row: Row, accelerate: bool, repeat: float) -> bool:
    """The whole step for one vector of a row, in registers. Returns whether its zeros moved."""
    gradient = add_rows(load(like, row.start, j), row.gram, row.weights, row.support, j)
    one, point = zeros(row.rates), load(like, row.point, j)
    keep, step = load(one, row.rates, (KEEP, 0)), load(one, row.rates, (STEP, 0))
    threshold = load(one, row.rates, (THRESHOLD, 0))
    w = shrink(keep * point - step * gradient, -threshold, threshold)
    if accelerate:
        previous = load(like, row.w, j)
        store(w, row.w, j)
        w += repeat * (w - previous)
    store(w, row.following, j)
    return differ(w != 0, point != 0)


_step = by_strips(_step_strip)


@inline
def _at_rest(block: Block, rows: int, k: int, accelerate: bool) -> bool:
    """Every few steps: whether the last one changed no bit, so that no later one can."""
    if k % 8 != 7:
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


@helper
def steps_in_lanes(
    block: Block,
    rows: int,
    grams: Array,
    every: Array,
    steps: range,
    accelerate: bool,
    t: float,
    upcoming: Array,
) -> float:
    """Take those steps, and return FISTA's new t. `every` is 0, 1, ..., p − 1.

    Meanwhile `upcoming`, the next block's data, is fetched from memory.
    """
    repeat = 0.0
    for k in steps:
        if accelerate:
            t, repeat = momentum(t)
        for i in range(np.uintp(rows)):
            point, following = block.points[k & 1, i], block.points[~k & 1, i]
            weights = shaped(point, (len(every), lanes(grams)))
            row = Row(
                block.offset[i],
                grams[i],
                weights,
                every,
                point,
                following,
                block.w[i],
                block.rates[i],
            )
            _step(point, (row, accelerate, repeat))
        if _at_rest(block, rows, k, accelerate):
            break
        for at in range(32 * k, min(32 * k + 32, len(upcoming)), 8):
            prefetch(upcoming, at)
    return t


@helper
def steps_in_rows(
    block: Block,
    rows: int,
    curvature: Curvature,
    supports: Supports,
    sparse_limit: int,
    steps: range,
    accelerate: bool,
    t: float,
) -> float:
    """As `steps_in_lanes`. Supports up to `sparse_limit` are multiplied one by one."""
    repeat, places, size, stale = 0.0, supports.places, supports.size, True
    for k in steps:
        if accelerate:
            t, repeat = momentum(t)
        points, dense = block.points[k & 1], 0
        for i in range(np.uintp(rows)):
            if stale:
                size[i] = find_support(points[i], places[i])
            if size[i] > sparse_limit:
                supports.dense[dense] = i
                dense += 1
        stale = False
        if dense:
            dense_products(curvature, supports, dense, points[:rows], block.offset, block.gradient)
        for i in range(np.uintp(rows)):
            start, count = (
                (block.gradient, 0) if size[i] > sparse_limit else (block.offset, size[i])
            )
            point, following, support = (
                points[i],
                block.points[~k & 1, i],
                shaped(places[i], (count,)),
            )
            row = Row(
                start[i],
                curvature.gram,
                point,
                support,
                point,
                following,
                block.w[i],
                block.rates[i],
            )
            if _step(point, (row, accelerate, repeat)):
                size[i] = find_support(following, places[i])
        if _at_rest(block, rows, k, accelerate):
            break
    return t
