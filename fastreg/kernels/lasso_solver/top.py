"""l1_max without weights, scaling or free columns, where it is just the largest of Xᵀy."""

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, formula, inline, kernel
from ..linalg.arrays import copy, copy_matrix
from ..linalg.products import correlate, matvec
from ..simd import LANES, largest, load, load_first, maximum, store_first, total, zeros
from ..simd.views import operand
from ..simd.workspace import arena, buffer, padded, take
from .problem import pull

#: Targets of one X that go into one product.
TARGETS = 48
# Up to this many columns would leave most of a product's lanes empty.
_FEW_COLUMNS = LANES // 2
#: Up to this many elements, a product takes less time than calling one.
TINY = 64


def top_workspace(n: int, p: int, targets: int) -> Array:
    return buffer((min(targets, TARGETS) + _FEW_COLUMNS) * (n + p + 2 * LANES))


@kernel
def top_chunk(X: Array, y: Array, low: float, out: Array, work: Array) -> bool:
    """Returns whether all is finite. Sums are in float64, as in the solver."""
    (_, n, p), count = X.shape, len(out)
    run = count // len(X)
    if p <= _FEW_COLUMNS and run >= LANES and len(y) == count:
        for d in range(len(X)):
            _by_columns(X[d], y[d * run : (d + 1) * run], low, out[d * run :], work)
    elif n * p <= TINY:
        for i in range(count):
            out[i] = rounded_up(tiny_top(X[row(X, i, count)], y[row(y, i, count)], low), out)
    else:
        _by_products(X, y, low, out, work)
    finite = True
    for i in range(count):
        finite &= out[i] == out[i]
    return finite


@inline
def _by_columns(X: Array, y: Array, low: float, out: Array, work: Array) -> None:
    """For many targets of few columns, with a target in each lane."""
    memory, zero = arena(work), zeros(work)
    columns = take(memory, (X.shape[1], len(X)))
    products = take(memory, (X.shape[1], padded(min(len(y), TARGETS), work)))
    copy_matrix(X.T, columns)
    for first in range(0, len(y), TARGETS):
        members = min(TARGETS, len(y) - first)
        for j in range(len(columns)):
            matvec(y[first : first + members], columns[j], products[j])
        for k in range(0, members, LANES):
            top = nans = zero
            for j in range(len(columns)):
                product = load_first(zero, products, (j, k), members - k)
                top, nans = maximum(pull(product, low), top), nans + 0 * product
            store_first(rounded_up(top + nans, out), out, first + k, members - k)


@inline
def _by_products(X: Array, y: Array, low: float, out: Array, work: Array) -> None:
    (_, n, p), count, memory = X.shape, len(out), arena(work)
    run = count // len(X)
    products = take(memory, (min(run, TARGETS), padded(p, work)))
    copies = take(memory, (len(products), n))
    for d in range(len(X)):
        for first in range(d * run, (d + 1) * run, TARGETS):
            members = min(TARGETS, (d + 1) * run - first)
            if run == 1:
                correlate(operand(X[d]), operand(y[row(y, d, count) :][:1]), products)
            else:
                for k in range(members):
                    copy(y[row(y, first + k, count)], copies[k])
                correlate(operand(X[d]), operand(copies[:members]), products)
            for k in range(members):
                out[first + k] = rounded_up(largest_pull(products[k], low), out)


@inline
def tiny_top(X: Array, y: Array, low: float) -> float:
    top = nans = 0.0
    for j in range(X.shape[1]):
        product = 0.0
        for i in range(len(y)):
            product += np.float64(y[i]) * X[i, j]
        top, nans = maximum(pull(product, low), top), nans + 0 * product
    return top + nans


@inline
def largest_pull(products: Array, low: float) -> float:
    top = nans = zeros(products)
    for j in range(0, len(products), LANES):
        product = load(top, products, j)
        top, nans = maximum(pull(product, low), top), nans + 0 * product
    return largest(top) + total(nans)


@formula
def rounded_up(top: float, like: Array) -> float:
    """So that a float32 result still gives exact zeros."""
    return top * (1 + 2.0**-23) if like.itemsize == 4 else top
