"""The SVD of small square matrices, one in each vector lane (Golub and Kahan, 1965).

A matrix of order r is (r·stride, LANES): entry i of column j is row j·stride + i. Every lane runs
the same instructions, and a lane with nothing to do rotates by 0, so none can affect another.
Entries must be finite, and the largest of order 1.
"""

from typing import NamedTuple

from ..compiler.jit import Array, helper, inline
from ..simd import LANES, Vector, bits, maximum, splat, sqrt, where, zeros
from ..simd.workspace import Arena, take
from .arrays import EPS
from .lane_algebra import get, put

_NEGLIGIBLE_SQUARE = 1e-280
# For each singular value; two or three usually find one.
_MAX_SWEEPS = 30


class Squares(NamedTuple):
    matrix: Array  # the input, then its reflectors
    left: Array  # singular vectors, as columns
    right: Array
    diagonal: Array  # of the bidiagonal form; in the end the singular values, signed and unsorted
    upper: Array
    weights: Array  # of each left reflector, then of each right one


@inline
def stride_of(order: int) -> int:
    """Odd, so that a row of the matrix spreads over the cache's sets."""
    return order | 1


@inline
def take_squares(arena: Arena, order: int, vectors: bool) -> Squares:
    size = order * stride_of(order)
    matrix = take(arena, (size, LANES))
    left, right = take(arena, (size * vectors, LANES)), take(arena, (size * vectors, LANES))
    diagonal, upper = take(arena, (order, LANES)), take(arena, (order + 1, LANES))
    return Squares(matrix, left, right, diagonal, upper, take(arena, (2 * order, LANES)))


@helper
def decompose_squares(squares: Squares) -> int:
    """Diagonalise each lane's matrix. Returns the lanes that did not converge, as bits."""
    _bidiagonalise(squares)
    if len(squares.left):
        _accumulate(squares, squares.left, 0)
        _accumulate(squares, squares.right, 1)
    d, e = squares.diagonal, squares.upper
    peak, last, failed = zeros(d), len(d) - 1, 0
    for k in range(len(d)):
        peak = maximum(peak, abs(get(d, k)) + abs(get(e, k)))
    tolerance = 2 * EPS * peak
    for _ in range(_MAX_SWEEPS * len(d)):
        shift = _deflate(d, e, last, tolerance)
        while last and not bits(get(e, last - 1) != 0):
            last -= 1
        if not last:
            break
        _sweep(squares, last, shift, tolerance)
    for k in range(last):
        failed |= bits(get(e, k) != 0)
    return failed


@helper
def _bidiagonalise(squares: Squares) -> None:
    A, order = squares.matrix, len(squares.diagonal)
    stride = stride_of(order)
    for k in range(order):
        corner, rest = k * stride + k, order - k - 1
        diagonal, weight = reflector(A, (corner, 1, rest + 1))
        put(squares.diagonal, k, diagonal)
        put(squares.weights, k, weight)
        _reflect(A, (corner, 1, rest + 1), weight, A, corner + stride, 1, stride, rest)
        upper = zeros(A)
        if rest:
            line = (corner + stride, stride, rest)
            upper, weight = reflector(A, line)
            put(squares.weights, order + k, weight)
            _reflect(A, line, weight, A, corner + stride + 1, stride, 1, rest)
        put(squares.upper, k, upper)
    put(squares.upper, order, zeros(A))


@inline
def reflector(A: Array, line: tuple[int, int, int]) -> tuple[Vector, Vector]:
    """Turn the entries at (start, step, length) into the reflector that clears all but the first.

    Returns what the first becomes, and the reflector's weight.
    """
    start, step, length = line
    squares = zeros(A)
    for i in range(length):
        squares += get(A, start + i * step) * get(A, start + i * step)
    pivot, present = get(A, start), squares > _NEGLIGIBLE_SQUARE
    image = where(pivot < 0, sqrt(squares), -sqrt(squares))
    factor = where(present, 1 / (pivot - image), 0)
    put(A, start, splat(pivot, 1.0))
    for i in range(1, length):
        put(A, start + i * step, factor * get(A, start + i * step))
    return image, where(present, 1 - pivot / image, 0)


@helper
def _reflect(
    A: Array,
    line: tuple[int, int, int],
    weight: Vector,
    M: Array,
    first: int,
    along: int,
    across: int,
    count: int,
) -> None:
    """Apply the reflector at `line` of A to `count` lines of M, four at a time."""
    start, step, length = line
    last = first + (count - 1) * across
    for a in range(first, last + 1, 4 * across):
        b, c, d = min(a + across, last), min(a + 2 * across, last), min(a + 3 * across, last)
        dot_a = dot_b = dot_c = dot_d = zeros(A)
        for i in range(length):
            v, at = weight * get(A, start + i * step), i * along
            dot_a += v * get(M, a + at)
            dot_b += v * get(M, b + at)
            dot_c += v * get(M, c + at)
            dot_d += v * get(M, d + at)
        for i in range(length):
            v, at = get(A, start + i * step), i * along
            new_a, new_b = get(M, a + at) - dot_a * v, get(M, b + at) - dot_b * v
            new_c, new_d = get(M, c + at) - dot_c * v, get(M, d + at) - dot_d * v
            put(M, a + at, new_a)
            put(M, b + at, new_b)
            put(M, c + at, new_c)
            put(M, d + at, new_d)


@helper
def _accumulate(squares: Squares, Q: Array, side: int) -> None:
    """Multiply out the left (side 0) or right (side 1) reflectors."""
    order = len(squares.diagonal)
    stride = stride_of(order)
    for i in range(len(Q)):
        put(Q, i, zeros(Q))
    for j in range(order):
        put(Q, j * stride + j, splat(zeros(Q), 1.0))
    for j in range(order - 1, side - 1, -1):
        corner, rest = j * stride + j, order - j
        line = (corner - side, stride if side else 1, rest)
        weight = get(squares.weights, side * (order - 1) + j)
        _reflect(squares.matrix, line, weight, Q, corner, 1, stride, rest)


@inline
def _deflate(d: Array, e: Array, last: int, tolerance: Vector) -> Vector:
    """Round what is negligible to 0, and return the shift for each lane's lowest unsolved block.

    The shift is 0 if a zero on the diagonal has yet to be split off (Demmel and Kahan, 1990).
    """
    singular = above = between = below = zeros(d)
    value = where(abs(get(d, 0)) > tolerance, get(d, 0), 0)
    put(d, 0, value)
    for k in range(last):
        following = where(abs(get(d, k + 1)) > tolerance, get(d, k + 1), 0)
        joined = abs(get(e, k)) > tolerance
        put(d, k + 1, following)
        put(e, k, where(joined, get(e, k), 0))
        above, below = where(joined, value, above), where(joined, following, below)
        between = where(joined, get(e, k), between)
        singular += where(value == 0, abs(get(e, k)), 0)
        value = following
    return where(
        singular > 0, 0, where(between == 0, 0, _smaller_singular_value(above, between, below))
    )


@inline
def rotation(f: Vector, g: Vector) -> tuple[Vector, Vector, Vector]:
    """The cosine, sine and length that take (f, g) to (length, 0); the identity if g is 0."""
    square = f * f + g * g
    turns, length = where(g != 0, square, 0) > _NEGLIGIBLE_SQUARE, sqrt(square)
    reciprocal = 1 / square  # found while the root is, rather than after it
    cos, sin = (f * reciprocal) * length, (g * reciprocal) * length
    return where(turns, cos, 1), where(turns, sin, 0), where(turns, length, f)


@inline
def _smaller_singular_value(a: Vector, b: Vector, c: Vector) -> Vector:
    """Of [[a, b], [0, c]]."""
    plus, minus = abs(a) + abs(c), abs(a) - abs(c)
    return 2 * abs(a * c) / (sqrt(plus * plus + b * b) + sqrt(minus * minus + b * b))


@helper
def _sweep(squares: Squares, last: int, shift: Vector, tolerance: Vector) -> None:
    """One implicit QR step on rows 0 to `last`, started afresh wherever the matrix splits."""
    d, e = squares.diagonal, squares.upper
    f = bulge = zeros(d)
    diagonal, upper = get(d, 0), get(e, 0)
    for k in range(last):
        split, size = abs(f) + abs(bulge) <= tolerance, abs(diagonal)
        first = where(shift == 0, diagonal, (size - shift) * (size + shift))
        second = where(shift == 0, upper, diagonal * upper)
        cos, sin, length = rotation(where(split, first, f), where(split, second, bulge))
        if k:
            put(e, k - 1, where(split, 0, length))
        _rotate(squares.right, len(d), k, cos, sin)
        f, bulge = cos * diagonal + sin * upper, sin * get(d, k + 1)
        upper, below = where(shift == 0, 0, cos * upper - sin * diagonal), cos * get(d, k + 1)

        cos, sin, length = rotation(f, bulge)
        put(d, k, length)
        _rotate(squares.left, len(d), k, cos, sin)
        f, bulge = cos * upper + sin * below, sin * get(e, k + 1)
        diagonal, upper = cos * below - sin * upper, cos * get(e, k + 1)
    put(e, last - 1, f)
    put(d, last, diagonal)


@inline
def _rotate(Q: Array, order: int, k: int, cos: Vector, sin: Vector) -> None:
    if not len(Q):
        return
    stride = stride_of(order)
    for i in range(k * stride, k * stride + order):
        x, y = get(Q, i), get(Q, i + stride)
        put(Q, i, cos * x + sin * y)
        put(Q, i + stride, cos * y - sin * x)
