"""A guaranteed upper bound on ‖X‖₂², the Lipschitz constant of the least-squares gradient."""

import math

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..simd import bits, lanes, load, sqrt, store, where, zeros
from ..simd.views import oriented, shaped
from ..simd.workspace import arena, measuring_arena, padded, take, words_needed
from .arrays import dot
from .column_gram import gram_in_any_order
from .lane_algebra import get, lane_gram, put
from .products import gram

#: How far above the truth the bound may be, by default and on request.
LOOSE, TIGHT = 1.09, 1.00001


@inline
def squares_shape(n: int, p: int, like: Array) -> tuple[int, int, int]:
    """The shape of the scratch array `squares`."""
    return 2, min(n, p), padded(min(n, p), like)


@inline
def squared_norm_bound(X: Array, squares: Array, slack: float) -> float:
    """A value from ‖X‖₂² to `slack` times that; NaN if X is not finite."""
    gram_in_any_order(oriented(X, len(X) < X.shape[1]), squares[0])
    return eigenvalue_bound(squares[0], squares, slack)


@helper
def eigenvalue_bound(G: Array, squares: Array, slack: float) -> float:
    """The same for the largest eigenvalue of a Gram matrix, which may be squares[0].

    For M = Gᵐ / trace(Gᵐ), that of M lies between ‖M‖²_F and ‖M‖_F. Each squaring doubles m and
    so tightens both ends. Unlike power iteration, this cannot miss a direction.
    """
    side, zero, size = len(G), zeros(G), 0.0
    for j in range(side):
        size += G[j, j]
    if not 0 < size < np.inf:
        return 0.0 if size == 0 else np.nan
    bound, enough, source, level = size, 1 / (slack * slack), G, 0
    flat = shaped(squares, (G.size,))
    while True:
        for i in range(side):
            for j in range(0, G.shape[1], lanes(G)):
                store((1 / size) * load(zero, source, (i, j)), squares, (0, i, j))
        size = root = dot(flat, flat)
        for _ in range(level + 1):
            root = math.sqrt(root)
        bound *= root
        if not size < enough:
            return bound * _margin(G.itemsize)
        gram(squares[0], squares[1])
        enough, source, level = enough**2, squares[1], level + 1


@inline
def _margin(itemsize: int) -> float:
    """Covers the rounding errors of the Gram matrix."""
    return 1 + (1e-12 if itemsize == 8 else 1e-4)


@helper
def lane_bounds(G: Array, p: int, slack: float, squares: Array, out: Array, itemsize: int) -> None:
    """`eigenvalue_bound` for a Gram matrix in each lane, laid out as `lane_gram` leaves it."""
    size = zeros(G)
    for j in range(p):
        size += get(G, j * p + j)
    bound, going = size, where(size > 0, 1, 0)
    enough, source, level = 1 / (slack * slack), G, 0
    while True:
        factor, size = 1 / size, zeros(G)
        for j in range(p):
            column = zeros(G)
            for i in range(j, p):
                value = factor * get(source, j * p + i)
                put(squares[0], j * p + i, value)
                put(squares[0], i * p + j, value)
                column += (1 + (i > j)) * value * value
            size += column
        root = size
        for _ in range(level + 1):
            root = sqrt(root)
        bound, going = where(going > 0, bound * root, bound), where(size < enough, going, 0)
        if not bits(going > 0):
            store(bound * _margin(itemsize), out, 0)
            return
        lane_gram(squares[0], (p, p, p, 1), squares[1], None)
        enough, source, level = enough**2, squares[1], level + 1


@kernel
def lipschitz_words(n: int, p: int, like: Array) -> int:
    scratch = measuring_arena()
    take(scratch, squares_shape(n, p, like), like)
    return words_needed(scratch)


@kernel
def lipschitz_chunk(X: Array, out: Array, work: Array) -> None:
    squares = take(arena(work), squares_shape(X.shape[1], X.shape[2], out), out)
    for d in range(len(X)):
        out[d] = squared_norm_bound(X[d], squares, LOOSE)


@kernel
def add_penalties(bounds: Array, l2: Array, out: Array) -> bool:
    """Returns whether all sums are finite; those that are not become NaN."""
    finite, count = True, len(out)
    for i in range(count):
        out[i] = bounds[row(bounds, i, count)] + l2[row(l2, i, count)]
        out[i] += 0 * out[i]
        finite &= out[i] == out[i]
    return finite
