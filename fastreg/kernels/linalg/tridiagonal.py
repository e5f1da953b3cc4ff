"""Householder reduction of a symmetric float64 matrix, G = Q·T·Qᵀ with T tridiagonal.

Rows go from last to first, so the part still to be reduced always starts on a whole register.
Row k of G ends up holding the vector u of the reflection I − uuᵀ on the first k coordinates.
"""

import math

from ..compiler.jit import Array, helper, inline
from ..simd import LANES, Vector, iota, lanes, load, store, total, where, zeros
from .arrays import fill


@helper
def tridiagonalise(G: Array, diagonal: Array, coupling: Array, scratch: Array) -> None:
    """`coupling[k]` joins k − 1 and k. The rows of G and the two of `scratch` are padded."""
    n, like = len(G), zeros(G)
    trace = 0.0
    for i in range(n):
        trace += G[i, i]
    negligible = (1e-20 * trace) ** 2
    # Each reflection's update G −= vwᵀ + wvᵀ waits for the pass that forms the next product Gu.
    v, w, product = G[n - 1], scratch[0], scratch[1]
    fill(w, 0.0)
    for k in range(n - 1, 0, -1):
        u = G[k]
        diagonal[k] = u[k] - 2 * v[k] * w[k]
        coupling[k] = _next_reflection(u, v, w, k, negligible)
        j = 0
        while j < k:
            if k - j > 3 * LANES:
                j += _update_strip(zeros(G, 4), G, u, v, w, product, k, j)
            elif k - j > LANES:
                j += _update_strip(zeros(G, 2), G, u, v, w, product, k, j)
            else:
                j += _update_strip(like, G, u, v, w, product, k, j)
        sums = like
        for j in range(0, k, LANES):
            sums += load(like, u, j) * load(like, product, j)
        half = 0.5 * total(sums)
        for j in range(0, k, LANES):
            store(load(like, product, j) - half * load(like, u, j), w, j)
        v = u
    diagonal[0] = G[0, 0] - 2 * v[0] * w[0]
    coupling[0] = coupling[n] = 0.0


@inline
def _next_reflection(u: Array, v: Array, w: Array, k: int, negligible: float) -> float:
    """Bring row k up to date, turn it into its reflection, and return what is left of it."""
    squares = last = like = zeros(u)
    vk, wk = v[k], w[k]
    for j in range(0, k, LANES):
        x = load(like, u, j) - vk * load(like, w, j) - wk * load(like, v, j)
        x = where(iota(like) < k - j, x, 0.0)
        store(x, u, j)
        squares += x * x
        last = where(iota(like) == k - 1 - j, x, 0.0)
    square, pivot = total(squares), total(last)
    length = math.sqrt(square)
    left = -math.copysign(length, pivot)
    scale = 1 / math.sqrt(square + length * abs(pivot)) if square > negligible else 0.0
    for j in range(0, k, LANES):
        store(scale * (load(like, u, j) - where(iota(like) == k - 1 - j, left, like)), u, j)
    return left


@inline
def _update_strip(
    sums: Vector, G: Array, u: Array, v: Array, w: Array, product: Array, k: int, j: int
) -> int:
    v_strip, w_strip = load(sums, v, j), load(sums, w, j)
    for i in range(k):
        g = load(sums, G, (i, j)) - v[i] * w_strip - w[i] * v_strip
        store(g, G, (i, j))
        sums += u[i] * g
    store(sums, product, j)
    return lanes(sums)


@inline
def reflect_back(G: Array, Z: Array, count: int) -> None:
    """Z = Q·Z in the first `count` columns. Z's rows hold whole pairs of registers."""
    j = 0
    while j < count:
        if count - j > 2 * LANES:
            j += _reflect_strip(zeros(Z, 4), G, Z, j)
        else:
            j += _reflect_strip(zeros(Z, 2), G, Z, j)


@inline
def _reflect_strip(zero: Vector, G: Array, Z: Array, j: int) -> int:
    """Each pass applies one reflection and forms uᵀZ for the next."""
    multiples = zero
    for k in range(len(G)):
        u, following, sums = G[k], G[min(k + 1, len(G) - 1)], zero
        for i in range(k):
            z = load(zero, Z, (i, j)) - u[i] * multiples
            store(z, Z, (i, j))
            sums += following[i] * z
        multiples = sums + following[k] * load(zero, Z, (k, j))
    return lanes(zero)
