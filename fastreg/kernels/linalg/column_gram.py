"""The Gram matrix of a few long, contiguous columns."""

from ..compiler.jit import Array, helper, inline
from ..simd import Vector, lanes, load_first, prefetch, total, zeros
from ..simd.views import operand, target
from .arrays import contiguous, fill
from .lane_algebra import Four, Places, add_four, four
from .products import gram

# Of each column: enough to outweigh the sums across lanes, and few enough to stay in cache.
_TERMS_AT_ONCE = 1024

# Columns must be this long to repay the sums across lanes, and this few to beat BLAS.
_LONG_COLUMN, _BLAS_ORDER = 192, 128


@helper
def column_gram(columns: Array, G: Array) -> None:
    """G = columns @ columnsᵀ, padded with zeros, for long contiguous rows of `columns`."""
    (order, length), zero = columns.shape, zeros(G)
    for i in range(order):
        fill(G[i], 0.0)
    for start in range(0, length, _TERMS_AT_ONCE):
        end = min(start + _TERMS_AT_ONCE, length)
        for first in range(0, order, 4):
            j = four(first, order)
            for second in range(first, order, 4):
                k = four(second, order)
                a = b = c = d = (zero, zero, zero, zero)
                for i in range(start, end, lanes(zero)):
                    x, v = _terms(zero, columns, j, i, end), _terms(zero, columns, k, i, end)
                    if first == second:  # the next terms, or the next matrix's
                        _look_ahead(
                            columns, j, i + (_TERMS_AT_ONCE if end < length else columns.size)
                        )
                    a, b = add_four(a, x[0], v), add_four(b, x[1], v)
                    c, d = add_four(c, x[2], v), add_four(d, x[3], v)
                _add_totals(G, first, second, a)
                _add_totals(G, first + 1, second, b)
                _add_totals(G, first + 2, second, c)
                _add_totals(G, first + 3, second, d)
    for i in range(order):
        for below in range(i + 1, order):
            G[below, i] = G[i, below]


@inline
def _terms(zero: Vector, columns: Array, at: Places, i: int, end: int) -> Four:
    return (
        load_first(zero, columns, (at[0], i), end - i),
        load_first(zero, columns, (at[1], i), end - i),
        load_first(zero, columns, (at[2], i), end - i),
        load_first(zero, columns, (at[3], i), end - i),
    )


@inline
def _look_ahead(columns: Array, at: Places, i: int) -> None:
    prefetch(columns, (at[0], i))
    prefetch(columns, (at[1], i))
    prefetch(columns, (at[2], i))
    prefetch(columns, (at[3], i))


@inline
def _add_totals(G: Array, i: int, j: int, sums: Four) -> None:
    totals = total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])
    if i < len(G):
        for k in range(min(4, len(G) - j)):
            G[i, j + k] += totals[k]


@inline
def gram_in_any_order(A: Array, out: Array) -> None:
    """As `gram`, but a few long columns are read where they lie if they are contiguous."""
    if contiguous(A.T) and len(A) >= _LONG_COLUMN and A.shape[1] < _BLAS_ORDER:
        column_gram(operand(A.T), target(out))
    else:
        gram(A, out)
