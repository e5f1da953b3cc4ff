"""XᵀX·w for a block of iterates, by whichever product is cheapest for each."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import copy, copy_matrix
from ..linalg.column_gram import gram_in_any_order
from ..linalg.lipschitz import LOOSE, eigenvalue_bound, squared_norm_bound
from ..linalg.products import matmul, matvec
from ..linalg.row_sums import combine
from ..simd import lanes, load, store, zeros
from ..simd.workspace import Arena, padded, take
from .leaps import leap_shape

# A Gram matrix wider than this and than X is tall is not worth its memory.
WIDEST_GRAM = 2048


class Curvature(NamedTuple):
    """The forms of X that products use, padded to whole registers. Unused ones are empty."""

    gram: Array
    X: Array
    XT: Array
    bound: Array  # one element: the bound on ‖X‖₂²


@inline
def take_curvature(scratch: Arena, n: int, p: int, products: float, like: Array) -> Curvature:
    """Room for the forms that pay off over that many products."""
    has_gram = p <= n or p <= min(WIDEST_GRAM, 4 * products)
    has_factors = p > 2 * n or not has_gram
    return Curvature(
        take(scratch, (p * has_gram, padded(p, like)), like),
        take(scratch, (n * has_factors, padded(p, like)), like),
        take(scratch, (p * has_factors, padded(n, like)), like),
        take(scratch, 1),
    )


@helper
def load_curvature(X: Array, curvature: Curvature, squares: Array) -> None:
    n, p = X.shape
    if len(curvature.X):
        copy_matrix(X, curvature.X)
        copy_matrix(X.T, curvature.XT)
    if len(curvature.gram):
        gram_in_any_order(X, curvature.gram)
    if p <= n:
        curvature.bound[0] = eigenvalue_bound(curvature.gram, squares, LOOSE)
    else:
        curvature.bound[0] = squared_norm_bound(X, squares, LOOSE)


class Supports(NamedTuple):
    """Where each iterate of a block is not zero, and room to gather those that are dense."""

    places: Array
    size: Array
    due: Array  # the step at which to try a leap
    leaps: Array
    dense: Array
    points: Array
    fits: Array
    products: Array


@inline
def take_supports(scratch: Arena, rows: int, n: int, p: int, like: Array) -> Supports:
    return Supports(
        take(scratch, (rows, p), np.uint32),
        take(scratch, rows, np.intp),
        take(scratch, rows, np.intp),
        take(scratch, leap_shape(p)),
        take(scratch, rows, np.uint32),
        take(scratch, (rows, padded(p, like)), like),
        take(scratch, (rows, padded(n, like)), like),
        take(scratch, (rows, padded(p, like)), like),
    )


@inline
def sparse_limit(curvature: Curvature, n: int, p: int, rows: int) -> int:
    """The largest support for which summing rows of the Gram matrix beats a dense product."""
    dense = 2 * n if len(curvature.X) else p
    # A matrix product does about twice the work for each load.
    return -1 if not len(curvature.gram) else dense if rows == 1 else dense // 2


@helper
def dense_products(
    curvature: Curvature, supports: Supports, count: int, points: Array, offset: Array, out: Array
) -> None:
    """offset + XᵀX·point, for the first `count` rows listed in `supports.dense`."""
    n, p = len(curvature.X), max(len(curvature.gram), len(curvature.XT))
    gathered, products = points, supports.products
    if count < len(points):
        gathered = supports.points[:count]
        for k in range(count):
            copy(points[supports.dense[k]], gathered[k])
    if len(points) == 1:
        combine(curvature.XT, points[0], supports.places[0, : supports.size[0]], supports.fits[0])
        matvec(curvature.X.T, supports.fits[0], products[0])
    elif n:
        matmul(gathered[:, :p], curvature.XT, supports.fits)
        matmul(supports.fits[:count, :n], curvature.X, products)
    else:
        matmul(gathered[:, :p], curvature.gram, products)
    for k in range(count):
        i, zero = supports.dense[k], zeros(out)
        for j in range(0, out.shape[1], lanes(out)):
            store(load(zero, offset, (i, j)) + load(zero, products, (k, j)), out, (i, j))
