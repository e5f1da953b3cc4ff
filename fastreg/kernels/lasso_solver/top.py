"""l1_max without weights, scaling or free columns, where it is just the largest of Xᵀy."""

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, formula, inline, kernel
from ..linalg.arrays import copy, copy_matrix, fill
from ..linalg.products import correlate, matvec
from ..simd import LANES, largest, load, maximum, total, zeros
from ..simd.views import operand, shaped
from ..simd.workspace import arena, buffer, padded, take
from .problem import pull

#: Targets of one X that go into one product.
TARGETS = 48
# Up to this many columns would leave most of a product's lanes empty.
_FEW_COLUMNS = LANES // 2
# Up to this many elements, a product takes less time than calling one.
_TINY = 32


def top_workspace(n: int, p: int, targets: int) -> Array:
    return buffer((min(targets, TARGETS) + _FEW_COLUMNS) * (n + p + 2 * LANES))


@kernel
def top_chunk(X: Array, y: Array, low: float, out: Array, work: Array) -> bool:
    """Returns whether all is finite. Sums are in float64, as in the solver."""
    (_, n, p), count, memory, finite = X.shape, len(out), arena(work), True
    if n * p <= _TINY:
        for i in range(count):
            own = _tiny_top(X[row(X, i, count)], y[row(y, i, count)], low)
            out[i], finite = rounded_up(own, out), finite & (own == own)
        return finite
    run = count // len(X)
    products = take(memory, (min(run, TARGETS), padded(p, work)))
    copies = take(memory, (max(len(products), _FEW_COLUMNS), n))
    by_columns = p <= _FEW_COLUMNS < run and len(y) == count
    for d in range(len(X)):
        if by_columns:
            copy_matrix(X[d].T, copies)
        for first in range(d * run, (d + 1) * run, TARGETS):
            members = min(TARGETS, (d + 1) * run - first)
            if by_columns:
                fill(shaped(products, (products.size,)), 0.0)
                for j in range(p):
                    matvec(y[first : first + members], copies[j], products[:, j])
            elif run == 1:
                correlate(operand(X[d]), operand(y[row(y, d, count) :][:1]), products)
            else:
                for k in range(members):
                    copy(y[row(y, first + k, count)], copies[k])
                correlate(operand(X[d]), operand(copies[:members]), products)
            for k in range(members):
                out[first + k] = rounded_up(largest_pull(products[k], low), out)
                finite &= out[first + k] == out[first + k]
    return finite


@inline
def _tiny_top(X: Array, y: Array, low: float) -> float:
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
