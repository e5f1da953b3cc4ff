"""A guaranteed upper bound on ‖X‖₂², the Lipschitz constant of the least-squares gradient."""

import math

import numpy as np

from ._jit import Array, helper, inline, kernel
from .chunks import row
from .products import gram
from .simd import lanes, load, store, total, zeros
from .status import Status
from .workspace import arena, measuring_arena, operand, padded, take, words_needed

#: How far above the truth the bound may be, by default and on request.
LOOSE, TIGHT = 1.09, 1.00001


@inline
def squares_shape(n: int, p: int, like: Array) -> tuple[int, int, int]:
    """The shape of the scratch array `squares`."""
    return 2, min(n, p), padded(min(n, p), like)


@inline
def squared_norm_bound(X: Array, squares: Array, slack: float) -> float:
    """A value from ‖X‖₂² to `slack` times that; NaN if X is not finite."""
    gram(operand(X) if len(X) >= X.shape[1] else operand(X.T), squares[0])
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
    while True:
        sums, factor = zero, 1 / size
        for i in range(side):
            for j in range(0, G.shape[1], lanes(G)):
                value = factor * load(zero, source, (i, j))
                store(value, squares, (0, i, j))
                sums += value * value
        size = root = total(sums)
        for _ in range(level):
            root = math.sqrt(root)
        if not size < enough:
            rounding = 1e-12 if G.itemsize == 8 else 1e-4
            return bound * math.sqrt(root) * (1 + rounding)
        gram(squares[0], squares[1])
        bound, enough, source, level = bound * math.sqrt(root), enough**2, squares[1], level + 1


@kernel
def lipschitz_words(n: int, p: int, like: Array) -> int:
    scratch = measuring_arena()
    take(scratch, squares_shape(n, p, like), like)
    return words_needed(scratch)


@kernel
def lipschitz_chunk(X: Array, l2: Array, status: Array, out: Array, work: Array) -> None:
    squares, count = take(arena(work), squares_shape(X.shape[1], X.shape[2], out), out), len(out)
    for d in range(len(X)):
        bound = squared_norm_bound(X[d], squares, LOOSE)
        for i in range(d * count // len(X), (d + 1) * count // len(X)):
            out[i] = bound + l2[row(l2, i, count)]
            status[i] = Status.CONVERGED if out[i] < np.inf else Status.NOT_FINITE
