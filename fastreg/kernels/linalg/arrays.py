"""Copies, fills and sums over arrays of any layout and either precision."""

import math

from ..compiler.jit import Array, helper, inline
from ..simd import lanes, load, load_first, store_first, total, transpose_tile, zeros
from ..simd.views import operand, target

EPS = 2.0**-52
#: Sums of squares between this and its reciprocal have lost nothing to underflow or overflow.
SAFE_SQUARE = 1e-280


@inline
def contiguous(a: Array) -> bool:
    """Whether vectors can be loaded along the last axis."""
    return a.strides[-1] == a.itemsize or a.shape[-1] == 1


@inline
def fill(a: Array, value: float) -> None:
    for i in range(len(a)):
        a[i] = value


@inline
def copy(source: Array, out: Array) -> None:
    """out[:len(source)] = source"""
    for i in range(len(source)):
        out[i] = source[i]


@inline
def dot(a: Array, b: Array) -> float:
    """The dot product over len(a) contiguous elements."""
    sums, wide = zeros(a), zeros(a, 4)  # four sums, since one would wait on itself
    bulk = len(a) & -lanes(wide)
    for i in range(0, bulk, lanes(wide)):
        wide += load(wide, a, i) * load(wide, b, i)
    for i in range(bulk, len(a), lanes(a)):
        sums += load_first(sums, a, i, len(a) - i) * load_first(sums, b, i, len(a) - i)
    return total(sums) + total(wide) if bulk else total(sums)


@helper
def careful_norm(a: Array) -> float:
    """The 2-norm without overflow or underflow; NaN unless all is finite."""
    peak = squares = 0.0
    for i in range(len(a)):
        peak = max(peak, abs(a[i]))
        squares += 0.0 * a[i]  # NaN unless a[i] is finite
    if peak:
        for i in range(len(a)):
            squares += (a[i] / peak) * (a[i] / peak)
    return peak * math.sqrt(squares)


@inline
def norm(a: Array) -> float:
    """As `careful_norm`, and fast, for contiguous float64."""
    squares = dot(a, a)
    return (
        math.sqrt(squares) if SAFE_SQUARE < squares < 1 / SAFE_SQUARE else careful_norm(operand(a))
    )


@inline
def copy_matrix(source: Array, out: Array) -> None:
    """Copy to the top left of `out`, whose rows are contiguous, and zero the rest of those rows."""
    _copy_matrix(operand(source), target(out))


@helper
def _copy_matrix(source: Array, out: Array) -> None:
    rows, columns = source.shape
    like, width = zeros(out), out.shape[1]
    direct = columns if contiguous(source) else 0
    first = 0 if direct else columns & -lanes(out)
    for i in range(rows):
        for j in range(first, width, lanes(out)):
            store_first(load_first(like, source, (i, j), direct - j), out, (i, j), width - j)
    if direct:
        return
    if contiguous(source.T):
        for j in range(0, columns, lanes(out)):
            for i in range(0, rows, lanes(out)):
                transpose_tile(like, source.T, out, j, i)
    else:
        for i in range(rows):
            for j in range(columns):
                out[i, j] = source[i, j]
