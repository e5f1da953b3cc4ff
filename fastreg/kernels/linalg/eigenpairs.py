"""The largest eigenvalues of AᵀA and their vectors, for one small float64 matrix.

Bisection and inverse iteration treat every eigenvalue alike and apart, so each gets a vector lane,
and those below a threshold cost nothing. Eigenvalues are in units of what `reduce_gram` returns.
"""

import math
from typing import NamedTuple

from numba import uintp

from ..compiler.jit import Array, helper, inline
from ..simd import LANES, Vector, floor, iota, largest, load, sqrt, store, total, where, zeros
from ..simd.workspace import Arena, take
from .arrays import EPS
from .products import gram
from .tridiagonal import reflect_back, tridiagonalise

# Two registers of eigenvalues hide the latency of the recurrences.
STRIP = 2 * LANES


class Spectrum(NamedTuple):
    gram: Array
    diagonal: Array
    coupling: Array
    values: Array
    #: One eigenvector a column.
    vectors: Array
    scratch: Array
    #: The three diagonals of a triangular factor, a strip wide.
    factor: Array


@inline
def take_spectrum(arena: Arena, n: int) -> Spectrum:
    columns, strips = -(-n // LANES) * LANES, -(-n // STRIP) * STRIP
    return Spectrum(
        take(arena, (n, columns)),
        take(arena, n),
        take(arena, n + 1),
        take(arena, strips),
        take(arena, (n, strips)),
        take(arena, (2, strips)),
        take(arena, (n, 3 * STRIP)),
    )


@helper
def reduce_gram(A: Array, s: Spectrum) -> float:
    """Tridiagonalise AᵀA, for A with padded rows; returns a bound on its largest eigenvalue."""
    d, e = s.diagonal, s.coupling
    gram(A, s.gram)
    tridiagonalise(s.gram, d, e, s.scratch)
    unit = 1e-290
    for i in range(len(d)):
        unit = max(unit, d[i] + abs(e[i]) + abs(e[i + 1]))
    for i in range(len(d)):
        d[i] *= 1 / unit
        e[i] *= 1 / unit
    return unit


@inline
def _counts_above(d: Array, e: Array, x: Vector) -> Vector:
    """Sturm's count from the leading minors of T − x, which need no division."""
    before = agreements = 0 * x
    minor = sign = before + 1
    for i in range(len(d)):
        # A coupling of exactly 0 would let a minor of 0 silence all that follow.
        before, minor = minor, (d[i] - x) * minor - (e[i] * e[i] + 1e-36) * before
        following = where(minor < 0, -1.0, 0 * x + 1)
        agreements += sign * following
        sign = following
        if i % 16 == 11:
            scale = 1 / (abs(minor) + abs(before))
            before, minor = before * scale, minor * scale
    return 0.5 * (agreements + len(d))


@inline
def count_above(s: Spectrum, x: float) -> int:
    return int(largest(_counts_above(s.diagonal, s.coupling, zeros(s.values) + min(x, 2.0))))


@helper
def bisect(s: Spectrum, low: float, count: int, width: float) -> None:
    """The `count` eigenvalues above `low`, descending, each to within `width`."""
    like = zeros(s.values, 2)
    for j in range(0, count, STRIP):
        step = 0.5 * (1 + 4 * EPS - low)
        x, order = like + (low + step), iota(like) + j
        while step > width:
            step *= 0.5
            x += where(_counts_above(s.diagonal, s.coupling, x) > order, step, like - step)
        store(x, s.values, j)


@helper
def find_vectors(s: Spectrum, count: int, width: float) -> bool:
    """Eigenvectors for the values that `bisect` found, which become their Rayleigh quotients.

    Returns whether they proved to be orthonormal, with residuals of the order of `width`.
    """
    Z, like = s.vectors, zeros(s.vectors, 2)
    for j in range(0, count, STRIP):
        for i in range(len(Z)):
            seed = (iota(like) + (j + 1)) * 0.7548776662 + i * 0.5698402910
            noise = 97.3 * seed * seed
            store(noise - floor(noise) - 0.5, Z, (i, j))
    for attempt in range(4):
        for j in range(0, count, STRIP):
            for _ in range(1 if attempt else 2):
                _solve_shifted(s, load(like, s.values, j), j)
        independent = _orthogonalise(like, s, count, width)
        if _normalise(like, s, count) <= 4 * width + 16 * EPS and independent:
            for j in range(0, count, STRIP):
                store(load(like, s.scratch, (0, j)), s.values, j)
            reflect_back(s.gram, Z, count)
            return True
    return False


@inline
def _solve_shifted(s: Spectrum, shift: Vector, j: int) -> None:
    """Z = (T − shift)⁻¹·Z for one strip, by elimination with row exchanges."""
    d, e, Z, U = s.diagonal, s.coupling, s.vectors, s.factor
    n, zero = len(d), 0 * shift
    a, b, right = d[0] - shift, zero + e[1], load(shift, Z, (0, j))
    for i in range(n - 1):
        next_a, next_b, next_c = zero + e[i + 1], d[i + 1] - shift, zero + e[i + 2]
        next_right = load(shift, Z, (i + 1, j))
        swap = abs(next_a) > abs(a)
        inverse = _reciprocal(where(swap, next_a, a))
        pivot_b, pivot_c = where(swap, next_b, b), where(swap, next_c, zero)
        pivot_right = where(swap, next_right, right)
        store(inverse, U, (i, 0))
        store(pivot_b, U, (i, STRIP))
        store(pivot_c, U, (i, 2 * STRIP))
        store(pivot_right, Z, (i, j))
        multiple = where(swap, a, next_a) * inverse
        a = where(swap, b, next_b) - multiple * pivot_b
        b = where(swap, zero, next_c) - multiple * pivot_c
        right = where(swap, right, next_right) - multiple * pivot_right
    z, below = right * _reciprocal(a), zero
    store(z, Z, (n - 1, j))
    for i in range(n - 2, -1, -1):
        rest = load(z, Z, (i, j)) - load(z, U, (i, 2 * STRIP)) * below
        z, below = (rest - load(z, U, (i, STRIP)) * z) * load(z, U, (i, 0)), z
        store(z, Z, (i, j))


@inline
def _reciprocal(pivot: Vector) -> Vector:
    return 1 / where(abs(pivot) < EPS, EPS, pivot)


@inline
def _squared_lengths(like: Vector, Z: Array, j: int) -> Vector:
    squares = like
    for i in range(len(Z)):
        z = load(like, Z, (i, j))
        squares += z * z
    return squares


@inline
def _overlaps(like: Vector, u: Array, Z: Array, j: int) -> Vector:
    """uᵀZ for the strip of columns from j."""
    even = odd = like
    for pair in range(len(u) // 2):
        even += u[uintp(2 * pair)] * load(like, Z, (2 * pair, j))
        odd += u[uintp(2 * pair + 1)] * load(like, Z, (2 * pair + 1, j))
    if len(u) % 2:
        even += u[len(u) - 1] * load(like, Z, (len(u) - 1, j))
    return even + odd


@inline
def _orthogonalise(like: Vector, s: Spectrum, count: int, width: float) -> bool:
    """Modified Gram–Schmidt among close eigenvalues; False if a column was mostly cancelled.

    Vectors overlap by about (width/gap)² from the shifts and EPS/gap from rounding.
    """
    Z, before, after = s.vectors, s.scratch[0], s.scratch[1]
    for j in range(0, count, STRIP):
        store(_squared_lengths(like, Z, j), before, j)
    for column in range(count):
        u, value = Z[:, column], s.values[column]
        # An overlap matters in proportion to the singular value, √value.
        harmless = width / math.sqrt(s.values[count - 1] * value)
        cluster_gap = max(3 * width / math.sqrt(harmless), EPS / harmless, 100 * width)
        for j in range(column & -STRIP, count, STRIP):
            nearest = max(j, column + 1)
            if nearest < count and value - s.values[nearest] > cluster_gap:
                break
            products = _overlaps(like, u, Z, j)
            if j <= column:
                store(products, after, j)
            multiples = where(iota(like) > column - j, products, like) * (1 / after[column])
            for i in range(len(Z)):
                store(load(like, Z, (i, j)) - u[i] * multiples, Z, (i, j))
    lost = like
    for j in range(0, count, STRIP):
        cancelled = _squared_lengths(like, Z, j) < 1e-4 * load(like, before, j)
        lost += where(iota(like) < count - j, where(cancelled, 1.0, like), like)
    return largest(lost) == 0


@inline
def _normalise(like: Vector, s: Spectrum, count: int) -> float:
    """Unit columns, with their Rayleigh quotients in scratch[0]; returns the RMS residual."""
    d, e, Z = s.diagonal, s.coupling, s.vectors
    errors = like
    for j in range(0, count, STRIP):
        scale, value = 1 / sqrt(_squared_lengths(like, Z, j)), load(like, s.values, j)
        above, z = like, scale * load(like, Z, (0, j))
        correction = squares = like
        for i in range(len(d)):
            below = scale * load(like, Z, (min(i + 1, len(d) - 1), j))
            residual = e[i] * above + (d[i] - value) * z + e[i + 1] * below
            correction += residual * z
            squares += residual * residual
            store(z, Z, (i, j))
            above, z = z, below
        store(value + correction, s.scratch, (0, j))
        errors += where(iota(like) < count - j, squares, like)
    return math.sqrt(total(errors) / max(count, 1))


@inline
def spectral_norm(A: Array, s: Spectrum) -> float:
    """An upper bound on ‖A‖₂ that is tight to rounding."""
    unit = reduce_gram(A, s)
    bisect(s, 0.0, 1, EPS)
    return math.sqrt(unit * (s.values[0] + 4 * EPS))
