"""ISTA and FISTA steps for a block of least-squares problems.

A block has one of two layouts, which differ only in their product. *In rows*, each row is one
instance, all share X, and zeros are skipped. *In lanes*, for few columns, each row holds a
register's worth of instances, each with its own Gram matrix, coefficient j in register j.
"""

from typing import NamedTuple

import numpy as np

from ._jit import Array, helper, inline
from .gradients import Curvature, Supports, dense_products, find_support
from .products import combine
from .prox import momentum, shrink
from .simd import bits, lanes, load, store, zeros
from .workspace import Arena, shaped, take

#: Along the second axis of `Block.rates`: 1 − step·l2, the step size, and step·l1.
KEEP, STEP, THRESHOLD = range(3)


class Block(NamedTuple):
    w: Array
    point: Array  # where the gradient is taken; w itself without acceleration
    product: Array  # XᵀX·point
    correlation: Array  # Xᵀy
    rates: Array  # (rows, 3, lanes)


@inline
def take_block(scratch: Arena, rows: int, width: int, accelerate: bool, like: Array) -> Block:
    w, point = take(scratch, (rows, width), like), take(scratch, (rows, width), like)
    return Block(
        w,
        point if accelerate else w,
        take(scratch, (rows, width), like),
        take(scratch, (rows, width), like),
        take(scratch, (rows, 3, lanes(like)), like),
    )


@inline
def _advance(block: Block, i: int, accelerate: bool, repeat: float) -> bool:
    """One proximal step for row i, given its product. Returns whether the zeros moved."""
    zero, moved = zeros(block.w), 0
    keep, step = load(zero, block.rates, (i, KEEP, 0)), load(zero, block.rates, (i, STEP, 0))
    threshold = load(zero, block.rates, (i, THRESHOLD, 0))
    for j in range(0, block.w.shape[1], lanes(zero)):
        at = i, j
        point = load(zero, block.point, at)
        ahead = keep * point + step * load(zero, block.correlation, at)
        w = shrink(ahead - step * load(zero, block.product, at), -threshold, threshold)
        if accelerate:
            previous = load(zero, block.w, at)
            store(w, block.w, at)
            w += repeat * (w - previous)
        store(w, block.point, at)
        moved |= bits(w != 0) ^ bits(point != 0)
    return moved != 0


@helper
def steps_in_lanes(
    block: Block, rows: int, grams: Array, every: Array, steps: int, accelerate: bool, t: float
) -> float:
    """Take that many steps, and return FISTA's new t. `every` is 0, 1, ..., p − 1."""
    repeat = 0.0
    for _ in range(steps):
        if accelerate:
            t, repeat = momentum(t)
        for i in range(np.uintp(rows)):
            point = shaped(block.point[i], (len(every), lanes(grams)))
            combine(grams[i], point, every, block.product[i])
            _advance(block, i, accelerate, repeat)
    return t


@helper
def steps_in_rows(
    block: Block,
    rows: int,
    curvature: Curvature,
    supports: Supports,
    sparse_limit: int,
    steps: int,
    accelerate: bool,
    t: float,
) -> float:
    """As `steps_in_lanes`. Supports up to `sparse_limit` are multiplied one by one."""
    repeat, index, size = 0.0, supports.places, supports.size
    for i in range(np.uintp(rows)):
        size[i] = find_support(block.point[i], index[i])
    for _ in range(steps):
        if accelerate:
            t, repeat = momentum(t)
        dense = 0
        for i in range(np.uintp(rows)):
            if size[i] <= sparse_limit:
                support = shaped(index[i], (size[i],))
                combine(curvature.gram, block.point[i], support, block.product[i])
            else:
                supports.dense[dense] = i
                dense += 1
        if dense:
            dense_products(curvature, supports, dense, block.point[:rows], block.product)
        for i in range(np.uintp(rows)):
            if _advance(block, i, accelerate, repeat):
                size[i] = find_support(block.point[i], index[i])
    return t
