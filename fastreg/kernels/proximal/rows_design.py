"""The one design of a block in rows, and its products with the block's iterates."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import copy, copy_matrix, dot
from ..linalg.column_gram import gram_in_any_order
from ..linalg.lipschitz import LOOSE, eigenvalue_bound, squared_norm_bound
from ..linalg.products import matmul, matvec
from ..linalg.row_sums import combine, find_support
from ..simd import lanes, load, store, zeros
from ..simd.workspace import Arena, padded, take
from .block import Plan
from .leaps import leap_shape

# A Gram matrix wider than this and than X is tall is not worth its memory.
WIDEST_GRAM = 2048


class Forms(NamedTuple):
    """Of X with its rows times the roots of their weights. Unused ones are empty.

    They are padded to whole registers, and only read once loaded, so threads can share them.
    """

    gram: Array
    X: Array
    XT: Array
    squares: Array  # of each column's length
    bound: Array  # one element: the bound on ‖X‖₂²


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
    sums: Array  # (p, lanes)


class RowsDesign(NamedTuple):
    forms: Forms
    supports: Supports


@inline
def take_forms(memory: Arena, plan: Plan, like: Array) -> Forms:
    """Room for the forms that pay off."""
    n, p = plan.n, plan.p
    has_gram = plan.quadratic and (p <= n or p <= min(WIDEST_GRAM, 4 * plan.products))
    has_factors = p > 2 * n or not has_gram
    has_x = plan.weighted or (has_factors and (plan.quadratic or plan.per_design > 1))
    return Forms(
        take(memory, (p * has_gram, padded(p, like)), like),
        take(memory, (n * has_x, padded(p, like)), like),
        take(memory, (p * has_factors, padded(n, like)), like),
        take(memory, p, like),
        take(memory, 1),
    )


@helper
def load_forms(X: Array, forms: Forms, in_place: bool, scratch: Array) -> None:
    """X is `forms.X` already if `in_place`."""
    n, p = X.shape
    if len(forms.X) and not in_place:
        copy_matrix(X, forms.X)
    if len(forms.XT):
        copy_matrix(X.T, forms.XT)
    if len(forms.gram):
        gram_in_any_order(X, forms.gram)
    for j in range(p):
        forms.squares[j] = forms.gram[j, j] if len(forms.gram) else dot(forms.XT[j], forms.XT[j])
    if len(forms.gram) and p <= n:
        forms.bound[0] = eigenvalue_bound(forms.gram, scratch, LOOSE)
    else:
        forms.bound[0] = squared_norm_bound(X, scratch, LOOSE)


@inline
def take_supports(memory: Arena, rows: int, n: int, p: int, like: Array) -> Supports:
    return Supports(
        take(memory, (rows, p), np.uint32),
        take(memory, rows, np.intp),
        take(memory, rows, np.intp),
        take(memory, leap_shape(p)),
        take(memory, rows, np.uint32),
        take(memory, (rows, padded(p, like)), like),
        take(memory, (rows, padded(n, like)), like),
        take(memory, (rows, padded(p, like)), like),
        take(memory, (p, lanes(like)), like),
    )


@inline
def sparse_limit(dense: int, rows: int) -> int:
    """The largest support for which summing rows beats a product with so many `dense` ones."""
    # A matrix product does about twice the work for each load.
    return dense if rows == 1 else dense // 2


@helper
def times_x(design: RowsDesign, points: Array, fits: Array) -> None:
    """X·point for each."""
    XT, places, size = design.forms.XT, design.supports.places, design.supports.size
    limit, largest = sparse_limit(len(XT), len(points)), 0
    for i in range(len(points)):
        size[i] = find_support(points[i], places[i])
        largest = max(largest, size[i])
    if largest > limit:
        matmul(points[:, : len(XT)], XT, fits)
    for i in range(len(points)):
        if size[i] <= limit:
            combine(XT, points[i], places[i, : size[i]], fits[i])


@helper
def dense_gradients(
    design: RowsDesign, count: int, points: Array, origin: Array, out: Array
) -> None:
    """origin + XᵀX·point, for the first `count` rows listed in `supports.dense`."""
    forms, supports = design
    gathered, products = points, supports.products
    if count < len(points):
        gathered = supports.points[:count]
        for k in range(count):
            copy(points[supports.dense[k]], gathered[k])
    if len(points) == 1:
        combine(forms.XT, points[0], supports.places[0, : supports.size[0]], supports.fits[0])
        matvec(forms.X.T, supports.fits[0], products[0])
    elif len(forms.XT):
        matmul(gathered[:, : len(forms.XT)], forms.XT, supports.fits)
        matmul(supports.fits[:count, : len(forms.X)], forms.X, products)
    else:
        matmul(gathered[:, : len(forms.gram)], forms.gram, products)
    for k in range(count):
        i, zero = supports.dense[k], zeros(out)
        for j in range(0, out.shape[1], lanes(out)):
            store(load(zero, origin, (i, j)) + load(zero, products, (k, j)), out, (i, j))
